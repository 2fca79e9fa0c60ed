import pytest

from kernward.formats.errors import PastLimit, ReadError
from kernward.formats.files import format_of, loadable, read_bytes, read_modules
from kernward.formats.lint import lint
from kernward.model.signatures import Format, Kind

HEAD = ".version 7.0\n.target sm_52\n"


def test_clangs_output_even_under_the_suffix_of_assembly(compiled):
    path = compiled("k.s", "-S", cpu="sm_70")
    (module,) = read_modules(path)
    kernel, bare = module.kernels
    assert (format_of(path), module.arch, bare.params) == (Format.PTX, "sm_70", ())
    assert [(p.kind, p.size, p.const) for p in kernel.params] == [
        *[(Kind.BUFFER, 8, False)] * 2,
        (Kind.BUFFER, 8, True),
        (Kind.LOCAL, 8, False),
        *[(Kind.SCALAR, 4, False)] * 2,
        (Kind.BYTES, 16, False),
        (Kind.BYTES, 8, False),
        (Kind.SCALAR, 1, False),
        (Kind.SCALAR, 8, False),
    ]
    assert {parameter.name for parameter in kernel.params} == {""}
    assert (kernel.local_memory, bare.local_memory, lint(kernel)) == (64, 0, ())


def test_handwritten(samples):
    first, second = read_modules(samples / "handwritten.ptx")[0].kernels
    assert [(p.name, p.kind, p.scalar, p.signless, p.maybe_pointer, p.offset) for p in first.params] == [
        ("y", Kind.SCALAR, "ulong", True, True, 0),
        ("x", Kind.BUFFER, None, False, False, 8),
        ("scratch", Kind.LOCAL, None, False, False, 16),
        ("pair", Kind.BYTES, None, False, False, 32),
        ("n", Kind.SCALAR, "int", False, False, 48),
        ("bits", Kind.BYTES, None, True, False, 52),
        ("wide", Kind.SCALAR, None, True, True, 56),
        ("", Kind.SCALAR, "float", False, False, 64),
    ]
    assert (first.arch, first.line, first.max_work_group, first.required_local) == ("sm_80", 21, 256, None)
    assert first.local_memory == 2 * (10 + 2) + 4 * 4 * 8
    assert (second.name, second.params, second.required_local) == ("second", (), (32, 2, 1))


def test_a_drivers_binary_ends_in_nul(samples):
    path = samples / "handwritten.ptx"
    assert read_bytes(path.read_bytes() + b"\0", path) == read_modules(path)


def test_loadable_is_plain_ascii_however_it_was_saved(write):
    text = HEAD + ".entry k() { ret; } // \N{MICRO SIGN}s\n"
    path = write(text.replace("\n", "\r\n").encode("utf-16"), "k.ptx")
    assert loadable(path, "sm_90") == text.replace("\N{MICRO SIGN}", "?").encode()


def test_a_library_of_functions_has_no_kernels(read):
    assert read(HEAD + ".func f() { ret; }", name="k.ptx") == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hello", r"k\.ptx:1: expected PTX's \.version, found 'hello'"),
        (HEAD, r"defines no \.entry"),
        (HEAD + ".entry k(.param .u32 a,\n", r"k\.ptx:3: expected '\.param', found the end of the file"),
        (HEAD + ".entry k(.param .u33 a) {}", "expected a type, found '.u33'"),
        (HEAD + ".entry k(.param .u32 a .param .u32 b) {}", r"expected '\)'"),
        (HEAD + ".entry k()\n{ ret;", r"k\.ptx:4: this '{' is never closed"),
        (HEAD + ".entry k() .reqntid {}", "expected a whole number"),
    ],
)
def test_errors(read, text, message):
    with pytest.raises(ReadError, match=message):
        read(text, name="k.ptx")


def test_deep_nesting_is_refused(read):
    with pytest.raises(PastLimit, match="deeper than 64"):
        read(HEAD + ".entry k()" + "{" * 1_000_000, name="k.ptx")
