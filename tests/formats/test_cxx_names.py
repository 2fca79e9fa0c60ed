import pytest

from kernward.formats.cxx_names import cxx_name, names_kernel

BLUR = "_ZN5image4blurIfLj4EEEvPT_PKS1_i"


@pytest.mark.parametrize(
    ("wanted", "symbol", "same"),
    [
        (BLUR, BLUR, True),
        ("image::blur<float, 4>", BLUR, True),
        ("::image::blur< float,4u >", BLUR, True),
        ("image::blur<float, 4>(float*, const float*, int)", BLUR, True),
        ("image::blur<float, 4>(float*, int)", BLUR, False),
        ("image::blur<float, 41>", BLUR, False),
        ("image::blur", BLUR, False),
        ("blur<float, 4>", BLUR, False),
        ("scale", "_ZN12_GLOBAL__N_15scaleEPf", True),
        ("scale", "scale", True),
        ("scale", "scale2", False),
        ("scale", "_Zscale", False),
    ],
)
def test_a_spelling_means_a_symbol(wanted, symbol, same):
    assert names_kernel(wanted, symbol) is same


def test_the_name_leaves_out_the_result_and_the_parameters():
    assert [cxx_name(BLUR), cxx_name("plain")] == ["image::blur<float, 4u>", "plain"]
