import pytest

from kernward.formats.lint import lint
from kernward.model.findings import Code


def added(fields):
    return "...", f"    - {{ {fields} }}"


def test_sound_metadata_is_clean(read, scale):
    assert lint(read(scale)[0]) == ()
    assert lint(read(scale.replace("size: 24", "size: 64").replace("offset: 20", "offset: 60"))[0]) == ()


@pytest.mark.parametrize(
    ("change", "message", "warning"),
    [
        (("offset: 16", "offset: 12"), "argument 2 (n) at offset 12 overlaps argument 1 (x)", False),
        (("size: 24", "size: 20"), "has 20 bytes, but the arguments take 24: argument 3 (on)", False),
        (("n, .size: 4, .offset: 16", "n, .size: 0, .offset: 16"), "(n) has 0 bytes", False),
        (("x, .size: 8", "x, .size: 4"), "(x) is a pointer of 4 bytes", False),
        (("offset: 0", "offset: -8"), "negative offset", False),
        (("align: 8", "align: 12"), "not a power of two", False),
        (("scale.kd", "scales.kd"), "symbol scales.kd", False),
        (("[ 64, 1, 1 ]", "[ 64, 8, 1 ]"), "64x8x1 is above its own maximum of 256", False),
        (("[ 64, 1, 1 ]", "[ 64, 0, 1 ]"), "64x0x1 is impossible", False),
        (added(".size: 8, .offset: 16, .value_kind: hidden_global_offset_x"), "overlaps", False),
        (added(".name: __pack_0, .size: 4, .offset: 24, .value_kind: by_value"), "take 28", True),
        ((".name: on", ".name: n"), "2 arguments are named n", True),
        (("on, .size: 4", "on, .size: 2"), "its type i32 has 4", True),
    ],
)
def test_flaws(read, scale, change, message, warning):
    findings = lint(read(scale.replace(*change))[0])
    assert message in findings[0].message
    assert {(each.code, each.warning, each.kernel) for each in findings} == {
        (Code.METADATA, warning, "scale")
    }
    assert findings[0].place.endswith("kernel.s:21")


@pytest.mark.parametrize(("kind", "count"), [("global_buffer", 1), ("by_value", 0)])
def test_alignment_is_asked_only_where_the_type_is_known(read, scale, kind, count):
    text = scale.replace(*added(f".size: 8, .offset: 28, .value_kind: {kind}")).replace(
        "size: 24", "size: 40"
    )
    messages = [finding.message for finding in lint(read(text)[0])]
    assert messages == ["scale: argument 4 at offset 28 is not aligned to 8 bytes"] * count


@pytest.mark.parametrize(("offset", "warning"), [(28, True), (26, False)])
def test_a_pointer_may_be_packed_at_a_multiple_of_four(read, scale, offset, warning):
    text = scale.replace(*added(f".size: 8, .offset: {offset}, .value_kind: global_buffer"))
    assert [finding.warning for finding in lint(read(text.replace("size: 24", "size: 40"))[0])] == [warning]
