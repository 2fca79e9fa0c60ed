"""No entry file is dropped in silence or stops a run, wherever it lies and however it is named."""

import os
import sys

import pytest

from kernward.reports.results_file import read_results

ENTRY = '[[entry]]\nname = "{}"\ncommand = ["{}"]\nstage = "nightly"\n'
LATIN_1 = os.fsdecode(b"caf\xe9")


@pytest.fixture(scope="module")
def odd_run(module_project):
    write = module_project.write
    for folder in ("build", "dist/deep", "ignored/build", "cmake/build", LATIN_1):
        write(f"regressions/{folder}/a.toml", ENTRY.format("a", "true"))
    write("regressions/cmake/build/CMakeCache.txt", "")
    write("build/regressions/copy.toml", ENTRY.format("a", "true"))
    write(f"regressions/{LATIN_1}.toml", ENTRY.format("latin", "false"))
    write("regressions/v[2]/b[1].toml", ENTRY.format("bracket", "false") + ENTRY.format("bracket2", "true"))
    write("regressions/test_plain.py", "def test_plain(): pass")
    (module_project.root / "regressions/._a.toml").write_bytes(b"\0\5\x16\7\0\2\0\0Mac OS X\0\xff")
    for name in (".#a.toml", "libunbuilt.so.1"):
        (module_project.root / "regressions" / name).symlink_to("nowhere")
    module_project.pytest(
        "-n1", "--kw-stage=nightly", "--kw-results=r.json", "--ignore=regressions/ignored/build"
    )
    return read_results(module_project.root / "r.json")


def test_each_entry_file_is_run_and_nothing_else(odd_run):
    assert odd_run.errors == ()
    assert {one.id.removeprefix("regressions/"): one.outcome for one in odd_run.results} == {
        "build/a.toml::a": "passed",
        "dist/deep/a.toml::a": "passed",
        "caf\\xe9/a.toml::a": "passed",
        "caf\\xe9.toml::latin": "failed",
        "v[2]/b[1].toml::bracket": "failed",
        "v[2]/b[1].toml::bracket2": "passed",
    }


@pytest.mark.parametrize("entry", ["latin", "bracket"])
def test_the_reproducing_command_takes_any_path(odd_run, module_project, entry):
    (command,) = (one.reproduce for one in odd_run.results if one.entry == entry)
    again = module_project.run("sh", "-c", f"PATH={sys.prefix}/bin:$PATH; {command} -ra")
    assert again.status == 1
    assert f"toml::{entry}" in again.out.partition("short test summary")[2]
    assert " 1 failed, 7 deselected " in again.out


def test_shrink_takes_that_command(odd_run, module_project):
    (command,) = (one.reproduce for one in odd_run.results if one.entry == "bracket")
    done = module_project.kernward("shrink", command, "--device=cpu")
    assert done.status == 0
    assert "fails with [command-failed]" in done.out


@pytest.mark.parametrize("words", [(), ("-n1",)])
def test_a_dangling_link_fails_the_run(project, words):
    project.write("regressions/a.toml", ENTRY.format("a", "true"))
    project.write(f"regressions/{LATIN_1}.toml", "[[entry]")
    links = ("regressions/gone.toml", "regressions/rocm-6.2", "other/regressions")
    (project.root / "other").mkdir()
    for name in (*links, "regressions/optional", "other/unrelated"):
        (project.root / name).symlink_to("unmounted")
    done = project.pytest("--kw-check-only", "--kw-results=r.json", "--ignore=regressions/optional", *words)
    assert done.status in (1, 2)
    errors = read_results(project.root / "r.json").errors
    assert {error.split()[0] for error in errors} == {*links, "regressions/caf\\xe9.toml"}
    assert "rocm-6.2 is a link to unmounted, which is not there" in done.out
