import shutil

import pytest

from kernward.formats.sources import current_source, read_source


@pytest.fixture
def kernel(tmp_path):
    folder = tmp_path / "kernels"
    (folder / "sub").mkdir(parents=True)
    (folder / "k.cl").write_text('#include "sub/a.h"\n#if __has_include("maybe.h")\n#endif\n', "utf-16")
    (folder / "sub/a.h").write_text('#  include "b.h"\n#include "../sub/a.h"\n')
    (folder / "sub/b.h").write_text("#define B 1\n")
    return folder / "k.cl"


@pytest.mark.parametrize("header", ["sub/b.h", "maybe.h"])
def test_the_digest_follows_headers(kernel, header):
    before = current_source(kernel, ())
    (kernel.parent / header).write_text("#define B 22\n")
    assert before.complete
    assert current_source(kernel, ()).digest != before.digest


def test_the_digest_follows_options_and_not_places(kernel, tmp_path):
    moved = shutil.copytree(kernel.parent, tmp_path / "moved") / kernel.name
    assert (
        read_source(moved, ()).digest == read_source(kernel, ()).digest != read_source(kernel, ["-DX"]).digest
    )


def test_headers_that_cannot_be_followed_are_known_to_be(kernel):
    assert not read_source(kernel, ["-include", "x.h"]).complete
    kernel.write_text("#include HEADER\n")
    assert not read_source(kernel, ()).complete


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("#include HEADER", ['-DHEADER="sub/a.h"']),
        ("#define HEADER <sub/a.h>\n#include HEADER", []),
        ("", ["-include", "sub/a.h"]),
    ],
)
def test_the_digest_follows_a_header_that_a_macro_or_an_option_names(kernel, text, options):
    kernel.write_text(text)
    before = current_source(kernel, options)
    (kernel.parent / "sub/b.h").write_text("#define B 22\n")
    assert current_source(kernel, options).digest != before.digest
