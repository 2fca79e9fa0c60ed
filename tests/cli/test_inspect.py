import json
from pathlib import Path

import pytest

from kernward.cli.main import main

SAMPLES = Path(__file__).parents[1] / "formats" / "samples"
SCALE = (SAMPLES / "scale.s").read_text()


@pytest.fixture
def inspect(tmp_path, monkeypatch, capsys):
    """Save some files and run the command among them. Gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KERNWARD_HOME", str(tmp_path / ".home"))

    def run(words, files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        return main(["inspect", *words.split()]), *capsys.readouterr()

    return run


def test_listing(inspect):
    assert inspect("k.s", {"k.s": SCALE}) == (
        0,
        "scale  gfx908 k.s:21\n"
        "  4 arguments, a segment of 24 bytes, work-group 64x1x1, 512 bytes of local memory\n"
        "    #  offset  size  argument\n"
        "    0       0     8  f32* y\n"
        "    1       8     8  const f32* x\n"
        "    2      16     4  i32 n\n"
        "    3      20     4  i32 on\n"
        "\n"
        "1 kernel, 0 errors, 0 warnings\n",
        "",
    )


def test_json_leaves_hidden_arguments_out_of_args(inspect):
    hidden = SCALE.replace("24", "32").replace(
        "...", "    - {.size: 8, .offset: 24, .value_kind: hidden_none}"
    )
    status, output, _ = inspect("k.s --json", {"k.s": hidden})
    data = json.loads(output)
    (kernel,) = data["kernels"]
    assert (status, data["version"], kernel["name"], len(kernel["hidden_args"])) == (0, 1, "scale", 1)
    assert [(each["name"], each["size"], each["const"]) for each in kernel["args"]] == [
        ("y", 8, False),
        ("x", 8, True),
        ("n", 4, False),
        ("on", 4, False),
    ]


def test_a_lint_error_fails_and_a_warning_does_not(inspect):
    status, output, _ = inspect("k.s", {"k.s": SCALE.replace("size: 24", "size: 16")})
    assert (status, "[metadata] scale: the kernarg segment has 16 bytes" in output) == (1, True)
    status, output, _ = inspect("k.s", {"k.s": SCALE.replace("name: on", "name: n")})
    assert (status, "warning: [metadata]" in output) == (0, True)


@pytest.mark.parametrize("words", ["--options -DLDS=96 k.s", "k.s --options=-DLDS=96 --options -Iinclude"])
@pytest.mark.usefixtures("llvm")
def test_options(inspect, words):
    assert "96 bytes of local memory" in inspect(words, {"k.s": SCALE.replace("512", "LDS")})[1]


@pytest.mark.parametrize(
    "words",
    [
        *("empty.s", "cut.s --json", "absent.co", "notes.txt", "folder"),
        *("--diff k.s", "--diff k.s cut.s", "--diff absent k.s", "k.s --options '"),
    ],
)
def test_bad_input_is_one_line(inspect, words):
    files = {"k.s": SCALE, "empty.s": "", "cut.s": SCALE[:900], "notes.txt": "hi", "folder/notes.txt": "hi"}
    status, output, errors = inspect(words, files)
    assert (status, output, errors.count("\n"), errors[:10]) == (2, "", 1, "kernward: ")


def test_one_bad_file_does_not_hide_the_others(inspect):
    status, output, errors = inspect("bad.ptx k.s --json", {"k.s": SCALE, "bad.ptx": "?"})
    data = json.loads(output)
    assert (status, len(data["kernels"]), data["unreadable"][0]["file"]) == (2, 1, "bad.ptx")
    assert "bad.ptx:1" in errors


def test_a_fix_lost_in_a_split(inspect):
    other = SCALE.replace("scale", "other")
    lost = SCALE.replace("const: false", "const: true")
    files = {"old/all.s": SCALE + other, "new/a/scale.s": lost, "new/b/other.s": other}
    assert inspect("--diff old new", files)[:2] == (
        1,
        "other  gfx908 old/all.s:59 -> new/b/other.s:21\n"
        "  ok      moved from all.s to b/other.s\n"
        "\n"
        "scale  gfx908 old/all.s:21 -> new/a/scale.s:21\n"
        "  breaks  argument 0 (y) is now const: it cannot be an output\n"
        "  ok      moved from all.s to a/scale.s\n"
        "\n"
        "2 kernels before, 2 after: 2 changed, 1 could break a host\n",
    )
    data = json.loads(inspect("--diff old new --json", {})[1])
    assert (data["version"], data["breaking"], data["kernels"][1]["changes"][0]["what"]) == (1, True, "const")


def test_a_rename_and_a_new_kernel_are_harmless(inspect):
    new = SCALE.replace("name: on", "name: enabled") + SCALE.replace("scale", "other")
    status, output, _ = inspect("--diff a.s b.s", {"a.s": SCALE, "b.s": new})
    assert (status, "was named on" in output, "a new kernel" in output, "moved" in output) == (
        0,
        True,
        True,
        False,
    )


def test_no_file_in_a_folder_is_skipped_silently(inspect):
    files = {"old/k.s": SCALE, "new/k.s": SCALE, "new/macros.s": ".set a, 1\n", "new/.git/k.s": ""}
    status, _, errors = inspect("--diff old new", files)
    assert (status, errors.count("\n"), "left out new/macros.s" in errors) == (0, 1, True)
    status, output, errors = inspect("--diff old new", {"new/cut.s": SCALE[:900]})
    assert (status, "1 file could not be read" in output, "new/cut.s:17" in errors) == (2, True, True)


def test_a_folder_that_lost_all_its_kernels(inspect):
    status, output, _ = inspect("--diff old new", {"old/k.s": SCALE, "new/notes.txt": ""})
    assert (status, "the kernel was removed" in output) == (1, True)


def test_opencl_goes_through_the_compiler(inspect):
    source = "typedef REAL real;\nkernel void k(global const real *x, real a) {}\n"
    status, output, _ = inspect("k.cl --json --options -DREAL=float", {"k.cl": source})
    arguments = json.loads(output)["kernels"][0]["args"]
    assert (status, [(each["name"], each["scalar"], each["const"]) for each in arguments]) == (
        0,
        [("x", "float", True), ("a", "float", False)],
    )
    files = {"a.cl": source.replace("REAL", "float"), "b.cl": source.replace("REAL", "int")}
    status, output, _ = inspect("--diff a.cl b.cl", files)
    assert (status, "argument 1 (a) is int, was float" in output, "moved" in output) == (1, True, False)
    status, _, errors = inspect("k.cl", {})
    assert (status, errors.count("\n"), "REAL" in errors) == (2, 1, True)
