"""Bytes become the text that their author saw, or an error that says where they cannot."""

import codecs
import subprocess
import sys

import pytest

from kernward.formats.options import anchor_includes, split_includes
from kernward.formats.sources import included_names, read_source
from kernward.formats.text import decode, decode_exactly
from kernward.model.errors import KernwardError

ENTRIES = '[[entry]]\nname = "scale"\ncommand = "run --size 64"\n'
KERNEL = '#include "a.h"\nkernel void k(global int *x) { printf("größe"); }\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("entries", [1, 2000])
def test_each_encoding_gives_the_same_text(encoding, entries):
    text = ENTRIES * entries + "# größe \u2013 5 µs\n" + ENTRIES
    assert decode_exactly(text.encode(encoding), "a.toml") == decode(text.encode(encoding)) == text


@pytest.mark.parametrize("start", ["# größe\n".encode(), codecs.BOM_UTF8 + b"#\n"])
@pytest.mark.parametrize("stray", [b"\xe9", b"\xe9 ", b"\x81"])
@pytest.mark.parametrize("entries", [0, 2000])
def test_a_mixed_file_is_refused_at_its_stray_byte(start, stray, entries):
    with pytest.raises(KernwardError, match=r"^a\.toml:2: mixes encodings.*save it as UTF-8"):
        decode_exactly(start + b"# caf" + stray + b"\n" + ENTRIES.encode() * entries, "a.toml")


@pytest.mark.parametrize("stray", [b"\xe9", b"\xe9 ", b"\x81", b"\xff\xfe"])
def test_a_stray_byte_in_a_kernels_comment_changes_nothing_else(tmp_path, stray):
    (tmp_path / "k.cl").write_bytes(b"// " + stray + b"\n" + KERNEL.encode())
    assert read_source(tmp_path / "k.cl", ()).text.partition("\n")[2] == KERNEL


def test_ascii_needs_no_library():
    code = "import sys, kernward.formats.text as t; t.decode(b'a'); print(*sys.modules)"
    assert b"charset_normalizer" not in subprocess.check_output([sys.executable, "-c", code])


def test_include_folders_in_both_spellings(tmp_path):
    words = ["-Ia", "-DN=1", "-I", "b", "-O2"]
    assert split_includes(words) == (["a", "b"], ["-DN=1", "-O2"])
    assert anchor_includes(words, tmp_path.joinpath) == [
        f"-I{tmp_path}/a",
        "-DN=1",
        "-I",
        f"{tmp_path}/b",
        "-O2",
    ]


def test_includes_of_source_and_of_assembly():
    text = '#include <a.h>\n# include NAME\n.INCLUDE "b.inc"\n.incbin "c.bin"\n# Include nothing\n'
    assert included_names(text) == ["a.h", "", "b.inc", "c.bin"]


@pytest.mark.parametrize(
    ("text", "encoding"), [("# ✓ ✗ →日本語\u200b\n", "utf-8"), ("# ±÷§¶ °µ\n", "cp1252")]
)
def test_a_short_file_full_of_symbols_is_still_text(text, encoding):
    assert decode_exactly(text.encode(encoding), "a.toml") == text
