"""`--kw-sanitize` on commands and on CUDA, and the device that a traced command is credited to."""

import json

import pytest

from kernward.model.results import Observation, Reach
from kernward.runner.compute_sanitizer import with_reports
from kernward.runner.sanitizer import oclgrind_only

MEMCHECK = """\
========= COMPUTE-SANITIZER
========= Invalid __global__ write of size 4 bytes
=========     at axpby(float *, const float *, float, float, int, int)+0x170
=========     by thread (0,0,0) in block (0,0,0)
=========     Access to 0x7f8fbe801fa0 is out of bounds
=========
========= Target application returned an error
========= ERROR SUMMARY: 1 error
"""
RACECHECK = """\
========= Error: Race reported between Write access at void tile<2>(float *, int)+0x110 in tile.cu:7
=========     and Read access at void tile<2>(float *, int)+0x130 in tile.cu:9 [256 hazards]
=========
========= RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)
"""


def results_of(project, *words, env=None):
    project.pytest("--kw-results", "results.json", *words, env=env)
    results = json.loads((project.root / "results.json").read_text())["results"]
    return {one["id"].rpartition("::")[2]: one for one in results}


def test_a_command_really_runs_under_oclgrind(project, guarded, tool):
    tool("oclgrind")
    project.write(
        "regressions/commands.toml",
        f"""
        [[entry]]
        name = "host"
        command = "{guarded}"
        env = {{ DEVICE = "any" }}
        cases = ["none", "load-past"]
        [[entry]]
        name = "twice"
        command = "sh -c '{guarded} store-past 2>/dev/null; {guarded} none'"
        env = {{ DEVICE = "any" }}
        [[entry]]
        name = "escapes"
        command = "env OCL_ICD_VENDORS=/etc/OpenCL/vendors {guarded}"
        [[entry]]
        name = "idle"
        command = "true"
        """,
    )
    results = results_of(project, "--kw-sanitize")
    right = results["host[none]"]
    assert (right["outcome"], right["device"], right["launches"]) == ("passed", "Oclgrind Simulator", 3)
    (stray,) = results["host[load_past]"]["findings"]
    assert stray["message"].startswith("axpby: invalid read of size 4")
    assert results["twice"]["findings"][0]["place"].endswith("program.cl:3")
    assert (results["escapes"]["outcome"], results["idle"]["outcome"]) == ("not-run", "not-run")
    assert "outside Oclgrind" in results["escapes"]["reason"]


def test_a_guarded_entry_and_the_device_that_it_is_credited_to(project, guarded, tool):
    project.write(
        "regressions/commands.toml",
        f"""
        [defaults]
        guard = true
        [[entry]]
        name = "host"
        command = "{guarded}"
        cases = ["none", "store-past"]
        [[entry]]
        name = "elsewhere"
        command = "env DEVICE=any OCL_ICD_VENDORS={oclgrind_only()["OCL_ICD_VENDORS"]} {guarded}"
        """,
    )
    results = results_of(project)
    assert results["host[none]"]["outcome"] == "passed"
    assert results["host[store_past]"]["findings"][0]["code"] == "out-of-bounds"
    assert (results["elsewhere"]["outcome"], results["elsewhere"]["device"]) == (
        "passed",
        "Oclgrind Simulator",
    )


@pytest.mark.parametrize(
    ("printed", "wanted"),
    [
        (MEMCHECK, ("out-of-bounds", "axpby: invalid __global__ write of size 4 bytes", "")),
        (RACECHECK, ("race", "tile<2>: a race in shared memory", "tile.cu:7")),
    ],
)
def test_compute_sanitizers_reports(printed, wanted):
    (finding,) = with_reports(Observation(reach=Reach.RAN), printed).findings
    assert (finding.code, finding.message, finding.place) == wanted


@pytest.mark.parametrize(
    ("printed", "reach"),
    [
        ("========= ERROR SUMMARY: 0 errors\n", Reach.RAN),
        ("========= Error: Device not supported.\n========= ERROR SUMMARY: 1 error\n", Reach.NOTHING),
        ("", Reach.NOTHING),
    ],
)
def test_a_run_that_compute_sanitizer_did_not_finish_is_no_pass(printed, reach):
    assert with_reports(Observation(reach=Reach.RAN), printed).reach is reach


@pytest.mark.gpu
def test_cuda_programs_and_entries_run_under_compute_sanitizer(project, planted, tool):
    tool("compute-sanitizer")
    project.write(
        "regressions/copy.cu",
        "__global__ void copy(float *y, const volatile float *x, int last) { *y = x[0] + 0 * x[last]; }",
    )
    arguments = (
        '{ type = "float*", access = "out", want = [1] }, { type = "float*", access = "in", data = [1] }'
    )
    entries = [
        f'[[entry]]\nname = "copy-{last}"\n[entry.kernel]\nsource = "copy.cu"\nname = "copy"\n'
        "grid = [1]\nblock = [1]\n"
        f'args = [{arguments}, {{ type = "int", value = {last} }}]\n'
        for last in (0, 1)
    ]
    command = f'[[entry]]\nname = "host"\ncommand = "{planted}"\ncases = ["none", "load-just-past", "race"]\n'
    project.write("regressions/cuda.toml", "".join([*entries, command]))
    results = results_of(project, "--kw-sanitize", "-n", "5", env={"CUDA_VISIBLE_DEVICES": "0"})
    assert {
        name: (one.get("findings") or [{"code": one["outcome"]}])[0]["code"] for name, one in results.items()
    } == {
        "copy-0": "passed",
        "copy-1": "out-of-bounds",
        "host[none]": "passed",
        "host[load_just_past]": "out-of-bounds",
        "host[race]": "race",
    }
    assert all("compute-sanitizer" in one["driver"] for one in results.values())
