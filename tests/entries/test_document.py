import codecs
import os

import pytest
import tomli
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kernward import KernwardError
from kernward.suite.document import MAX_BYTES, offsets, read_document

PLAIN = '# note\n[[entry]]\nname = "caf\xe9"\ncommand = "run"\n'

AWKWARD = """\
# [[entry]] in a comment, with a " quote
[defaults]
env.'A.B' = "x # y"
when = 1979-05-27 07:32:00Z

[[ entry ]]
args = '''
[[entry]]
'''
cases = [ "a]", [
   "b", 2, # a comment
], \"\"\"c\"\"\"\", "d\\"" ]

[["entry"]]
[entry.kernel]
args = [
  { value = [[1], [2,
     3]] },
]
[[entry.expect]]
[[entry.expect]]
on . solver = "s"
"""

VALID = """\
[defaults]
env = { MIOPEN_FIND_MODE = "normal" }
[[entry]]
name = "a"
op = "conv"
dtypes = ["half"]
solvers = "Direct"
args = ["-n", 2]
cases = ["-c 4", "-k '8'"]
expect = [{ finding = "crash", on = { direction = "fwd", memory = "1 GiB" } }]
[[entry]]
name = "b"
limits = { work_group = 64 }
[entry.kernel]
source = "k.cl"
name = "k"
global = [8]
args = [
  { name = "y", type = "float2*", access = "out", size = 1, want = [[1, 2]] },
  { same_as = "y", access = "in" },
  { type = "struct", fields = [{ type = "int", value = 1 }] },
  { type = "local", bytes = 4 },
]
[[entry]]
name = "c"
command = "x"
fail_on = "a+"
"""


@pytest.mark.parametrize(
    "saved",
    [
        PLAIN.encode("utf-8-sig"),
        PLAIN.replace("\n", "\r\n").encode(),
        PLAIN.replace("\n", "\r").encode(),
        PLAIN.replace("\n", "\r\n").encode("utf-16"),
        codecs.BOM_UTF16_BE + PLAIN.encode("utf-16-be"),
        PLAIN.encode("utf-16-le"),
        PLAIN.encode("utf-32"),
        PLAIN.encode("cp1252"),
        PLAIN.replace("[[", "\ufeff[[").encode() + b"\x1a",
    ],
    ids=["bom", "crlf", "cr", "utf-16", "utf-16-be", "unmarked", "utf-32", "cp1252", "joined"],
)
def test_a_file_loads_however_it_was_saved(load, saved):
    [entry] = load(saved)
    assert (entry.name, entry.line, entry.command.words) == ("caf\xe9", 2, ("run",))


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("op = \u201cconv\u201d", "curly quotes"),
        ('op = "conv\u201d', "curly quotes"),
        ('op = "conv', "a quote is not closed"),
        ("op = 'conv", "a quote is not closed"),
        ("op = conv", "put text in quotes"),
        ("check_only = True", "lower case"),
        ('command = "C:\\work\\x.exe"', "backslash"),
        ('name = "b"', "already set"),
        ('cases = ["a" "b"]', "a comma"),
        ("[entry]", "two brackets"),
        ("<<<<<<< HEAD", "merge conflict"),
    ],
)
def test_a_syntax_error_has_its_line_entry_and_a_hint(refusal, line, hint):
    message = refusal(f'[[entry]]\nname = "a"\n{line}\n# the end\n')
    assert message.startswith("entries.toml:3: entry 'a': not valid TOML")
    assert hint in message


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a = " + b"[" * 100_000, "nest more than 32"),
        (b"a = " + b"[" * 40 + b"]" * 40, "nest more than 32"),
        (b"a" + b".a" * 100_000 + b" = 1", "nest more than 32"),
        (b"a = " + b"9" * 5000, "digits"),
        (b"a = 0x" + b"f" * 5000, "digits"),
        (b"#" * (MAX_BYTES + 1), "limit of 16 MiB"),
        (b"[[entry]]\ncases = [" + b'"",' * 200_001 + b"]", "more than 200,000"),
        (b"\x7fELF\x02\x01\x01\0\0\0x", "is this a text file"),
    ],
    ids=["brackets", "nesting", "dots", "decimal", "hex", "size", "cases", "binary"],
)
def test_input_past_a_limit_is_refused(refusal, content, message):
    assert message in refusal(content)


def test_what_is_not_a_file_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, message in (("pipe", "is not a file"), (".", "is not a file"), ("absent", "No such file")):
        with pytest.raises(KernwardError, match=message):
            read_document(tmp_path / name)


def test_every_key_and_item_is_found_on_its_line():
    assert len(tomli.loads(AWKWARD)["entry"]) == 2
    lines = {
        ("defaults", "env", "A.B"): 3,
        ("entry", 0): 6,
        ("entry", 0, "cases", 0): 10,
        ("entry", 0, "cases", 1, 1): 11,
        ("entry", 0, "cases", 3): 12,
        ("entry", 1): 14,
        ("entry", 1, "absent"): 14,
        ("entry", 1, "kernel", "args", 0, "value", 1, 1): 18,
        ("entry", 1, "expect", 1, "on", "solver"): 22,
    }
    found = offsets(AWKWARD, lines)
    assert {path: AWKWARD.count("\n", 0, start) + 1 for path, start in found.items()} == lines


def test_entries_keep_their_lines_where_a_string_holds_a_header(load):
    entries = load(PLAIN + "issue = '''\n[[entry]]\n'''\n[[entry]]\nname = 'b'\ncommand = 'x'")
    assert [entry.line for entry in entries] == [2, 8]


def spelled(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {spelled(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(spelled, value))}]" if isinstance(value, list) else repr(value)


def slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def test_no_value_in_any_place_gives_a_traceback(load, tmp_path):
    (tmp_path / "k.cl").touch()
    assert len(load(VALID)) == 3
    content = tomli.loads(VALID)
    for parent, key in list(slots(content)):
        original = parent[key]
        for odd in ("", "x" * 300, -1, 2**70, 0.5, float("nan"), [], [[]], [{}], {}, {"a": 1}):
            parent[key] = odd
            assert_loads_or_is_refused(load, "\n".join(f"{k} = {spelled(v)}" for k, v in content.items()))
        parent[key] = original


@settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=300,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.integers(0, len(VALID)), st.integers(0, 20), st.text("[]{}\"'=,.#\\\n a1\0\u201c", max_size=4))
def test_no_damage_to_the_text_gives_a_traceback(load, tmp_path, start, removed, inserted):
    (tmp_path / "k.cl").touch()
    assert_loads_or_is_refused(load, VALID[:start] + inserted + VALID[start + removed :])


def assert_loads_or_is_refused(load, text):
    try:
        load(text.encode())
    except KernwardError as error:
        message = str(error)
    else:
        return
    assert "entries.toml:" in message
    assert " raised " not in message
