import re

from hypothesis import given, settings
from hypothesis import strategies as st

from kernward.commands.process import KEPT, Output


def fed(data, patterns=(), step=4096):
    output = Output(patterns)
    for start in range(0, len(data), step):
        output.feed(data[start : start + step])
    output.finish()
    return output


def test_the_start_and_end_are_kept_and_the_middle_is_searched():
    filler = b"." * 99 + b"\n"
    data = b"first\n" + filler * 9000 + b"case 7 FAILED: 3 wrong\n" + filler * 9000 + b"last"
    output = fed(data, ["FAILED"])
    assert output.matches == {"FAILED": "case 7 FAILED: 3 wrong"}
    assert output.text.startswith("first\n")
    assert output.text.endswith("\nlast")
    assert f"[... {len(data) - 2 * KEPT} bytes left out ...]" in output.text
    assert len(output.text) < 2 * KEPT + 100


def test_short_output_is_whole_and_any_bytes_will_do():
    output = fed("é ok\r\n".encode() + b"\xff\0", ["^é ok$"], step=1)
    assert (output.text, list(output.matches)) == ("é ok\r\n\ufffd\0", ["^é ok$"])


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    st.sampled_from([49152, 65536, 98304]).flatmap(lambda cut: st.integers(cut - 12, cut + 12)),
    st.sampled_from(["\nFAILED\n", "FAILED\n", "\nFAILED", "\nFAILED\nagain", "0 FAILED"]),
    st.sampled_from([4096, 65536]),
)
def test_a_match_does_not_depend_on_where_the_stream_is_cut(position, planted, step):
    patterns = ["FAILED", "^FAILED", "FAILED$", r"FAILED\nagain", r"(?<!0 )FAILED", r"\AFAILED", r"D\Z"]
    text = "." * position + planted + "." * 70_000
    expected = {pattern for pattern in patterns if re.search(pattern, text, re.MULTILINE)}
    assert set(fed(text.encode(), patterns, step).matches) == expected
