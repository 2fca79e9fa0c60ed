"""HIP hosts from the real toolchain, with the stand-in for a runtime."""

import importlib
import json
import os
import struct
import subprocess
import sys
import zlib

import pytest

from kernward.cli.main import main
from kernward.tracing.judge import TraceReport, with_ending
from kernward.tracing.launches import compare, describe_sizes
from kernward.tracing.library import Tracing, recording

zstd = importlib.import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
DRY = Tracing(dry_run="gfx908")


@pytest.fixture
def scene(trace, hip_host):
    return lambda *words, **options: trace(hip_host, "wrw.co", *words, **({"tracing": DRY} | options))


def test_issue_1012_fails_and_its_twin_that_appends_zeros_is_checked(hip_host, capfd, monkeypatch):
    monkeypatch.chdir(hip_host.parent)
    words = ["--dry-run", "gfx908", "--", str(hip_host), "wrw.co"]
    assert main(["trace", *words, "extra"]) == 1
    out = capfd.readouterr().out
    assert "[arg-count] igemm_wrw declares 19 arguments, the launch passes 21" in out
    assert out.count("<- not declared") == 2
    assert main(["trace", "--json", *words, "zeros"]) == 0
    report = json.loads(capfd.readouterr().out)
    assert (report["outcome"], report["status"], report["kernels"]) == ("checked", 1, {"igemm_wrw": 1})
    assert "exited with status 1" in report["notes"][0]


def test_right_launches_are_decoded_and_silent(scene, capfd):
    shown = {}

    def watch(launched, signature):
        passed = compare(launched.kernel, signature, launched.packed).passed
        shown[launched.kernel.name] = [one.type_name for one in passed], describe_sizes(launched)

    report = scene(
        "zeros", "in-items", "padding", "embedded", "device", "searched", "other.co", watcher=watch
    )
    assert (report.findings, report.notes) == ((), ())
    assert report.launches == {"igemm_wrw": 2, "clear": 1, "scale<float>": 1, "elsewhere": 1}
    values = ["buffer 2 (400 bytes from 4)", "buffer 1 (400 bytes)", "2.5", "50"]
    assert shown["scale<float>"] == (values, "grid [2], block [64]")
    assert shown["igemm_wrw"][1] == "grid [2], block [64]"
    assert capfd.readouterr().out == "gfx908, 120 units, warps of 64 and 64, 4, hipSuccess\n"


@pytest.mark.parametrize(
    ("name", "headline"),
    [
        ("short", "[arg-count] igemm_wrw declares 19 arguments, the launch passes 18"),
        ("extra-in-items", "[arg-count] igemm_wrw declares 19 arguments, the launch passes 21"),
        ("large-block", "[geometry] scale<float>: a group has 512 work-items, the kernel allows 256"),
        ("much-shared", "[local-memory] scale<float> needs 70000 bytes of local memory, the limit is 65536"),
        ("freed", "[arg-pointer] scale<float>, argument 1: it points into buffer 1 (400 bytes), which the"),
        ("copy-past", "[buffer-size] a copy to buffer 2 (400 bytes) covers bytes 4 to 404"),
        ("fill-past", "[buffer-size] a fill of buffer 2 (400 bytes) covers bytes 0 to 404"),
        ("misspelt", "[kernel-missing] igemm_wr is not in the program"),
        ("graph", "[command-failed] the dry run saw no launch"),
    ],
)
def test_a_wrong_host(scene, headlines, name, headline):
    assert headlines(scene(name))[0].startswith(headline)


def test_a_call_that_is_not_served_is_named(scene, headlines):
    (headline,) = headlines(scene("graph", "zeros"))
    assert headline.startswith("warning [command-failed] the program called hipGraphCreate")


def test_code_for_another_gpu(scene, headlines):
    embedded = scene("embedded", "zeros", tracing=Tracing(dry_run="gfx90a:xnack-"))
    assert headlines(embedded) == [
        "[kernel-missing] scale<float> has no code for gfx90a:xnack-, only for gfx908"
    ]
    (loaded,) = scene("zeros", tracing=Tracing(dry_run="gfx1030")).findings
    assert loaded.message.endswith("does not load: hipErrorNoBinaryForGpu")
    assert loaded.hint == "it has code only for gfx908, gfx90a"


@pytest.mark.parametrize("method", ["zlib", "zstd"])
def test_a_compressed_bundle_is_searched_and_read(trace, hip_host, headlines, method):
    plain = (hip_host.parent / "wrw.co").read_bytes()
    packed = (zlib if method == "zlib" else zstd).compress(plain)
    header = struct.pack("<4sHHII8x", b"CCOB", 2, method == "zstd", 24 + len(packed), len(plain))
    (hip_host.parent / method).write_bytes(header + packed)
    report = trace(hip_host, method, "extra", "misspelt", tracing=DRY)
    assert [one.code for one in report.findings][:2] == ["arg-count", "kernel-missing"]


def test_the_guard_works_under_hip(scene, headlines):
    """The stand-in is the only HIP runtime without a GPU. It runs no kernel, so the output stays poison."""
    found = headlines(scene("as-if-past", tracing=Tracing(dry_run="gfx908", guard=True)))
    stray, unset = (one for one in found if "hipMemGetAllocationGranularity" not in one)
    assert stray.startswith("[out-of-bounds] scale<float>, launch 1, argument 0: a store past the end of")
    assert unset.startswith("warning [uninitialised]")


def test_a_host_starts_where_its_hip_is_not_installed(trace, build, tmp_path):
    """It is linked against a HIP 6 of two functions, which is then deleted."""
    (tmp_path / "hip.c").write_text("int hipGetDevicePropertiesR0600() { return 1; }")
    (tmp_path / "hip.map").write_text("hip_6.0 { *; };")
    flags = "-shared", f"-Wl,-soname=libamdhip64.so.6,--version-script={tmp_path}/hip.map"
    library = build(tmp_path / "hip.c", *flags)
    (tmp_path / "six.c").write_text("""
        #include <stdio.h>
        int hipGetDevicePropertiesR0600(void *, int);
        int main(void) {
            union { char text[1472]; int words[368]; } it;
            hipGetDevicePropertiesR0600(&it, 0);
            printf("%s %d %d", it.text + 1160, it.words[308 / 4], it.words[388 / 4]);
        }
    """)
    host = build(tmp_path / "six.c", library)
    library.unlink()
    with recording(os.environ, Tracing(dry_run="gfx1030")) as record:
        done = subprocess.run([host], env=record.env, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("gfx1030 32 40", "")


def test_a_client_of_rocsparse(trace, build, system_library):
    system_library("librocsparse.so")
    report = trace(build("sparse.c", "-D__HIP_PLATFORM_AMD__", "-lrocsparse", "-lamdhip64"), tracing=DRY)
    assert (report.findings, report.notes) == ((), ())
    assert sum(report.launches.values()) >= 3
    assert any(name.startswith("csrmvn_general_kernel<") for name in report.launches)


def test_entries_need_no_device(project, hip_host):
    command = (
        f'command = "{hip_host} {hip_host.parent}/wrw.co"\ndry_run = "gfx908"\ncases = ["zeros", "extra"]'
    )
    project.write(
        "regressions/dry.toml", f'[[entry]]\nname = "wrw"\nrequires = {{ arch = "gfx908" }}\n{command}'
    )
    run = project.pytest("--kw-check-only", "--kw-results", "results.json")
    assert run.texts["wrw[extra]"].startswith("[arg-count] igemm_wrw declares 19 arguments")
    results = json.loads((project.root / "results.json").read_text())["results"]
    right = next(one for one in results if "zeros" in one["id"])
    assert (right["outcome"], right["launches"], right.get("verified", False)) == ("checked", 1, False)


@pytest.mark.parametrize("words", [["--dry-run", "sm_90"], ["--dry-run", "gfx908", "--capture", "here"]])
def test_bad_usage(capsys, words):
    assert main(["trace", *words, "true"]) == 2
    assert "dry" in capsys.readouterr().err


@pytest.mark.parametrize("launches", [{}, {"scale": 1}])
def test_launches_are_said_to_be_checked_only_if_there_were_some(launches):
    report = TraceReport(findings=(), notes=(), launches=launches, devices=(), sources={})
    notes = with_ending(report, [], Tracing(dry_run="gfx908")).notes
    assert any("launches were checked" in note for note in notes) == bool(launches)
