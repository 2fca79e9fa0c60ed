"""The code that CUDA and HIP share, from an entry to its result, on the stand-in for HIP's library."""

import json
from dataclasses import replace

import pytest

from kernward.model.devices import Limits
from kernward.runner.discovery import survey
from kernward.runner.runner import Runner
from kernward.suite.cases import collect

KERNELS = """
struct Light { int steps; float3 direction; };
extern "C" __global__ void run(float* y, const float* x, Light light, float3 by, long at) {
    extern __shared__ float staged[];
    staged[threadIdx.x] = x[threadIdx.x] * light.direction.z + by.z * light.steps;
    __syncthreads();
    y[threadIdx.x] = staged[3 - threadIdx.x];
    if (at) y[at] = 0;
}
"""
ENTRY = """
[[entry]]
name = "{name}"
[entry.kernel]
source = "k.hip"
name = "run"
grid = [1]
block = [4]
shared = 16
args = [
  {{ name = "y", type = "float*", access = "out", want = [18, 16, 14, 12] }},
  {{ name = "x", type = "float*", access = "in", data = [1, 2, 3, 4] }},
  {{ name = "light", type = "struct", fields = [
    {{ type = "int", value = 2 }}, {{ type = "float3", value = [0, 0, 2] }} ] }},
  {{ name = "by", type = "float3", value = [0, 0, 5] }},
  {{ name = "at", type = "long", value = {at} }},
]
"""
STRAYS = {"right": 0, "near": 4, "far": 1 << 20, "before": -(1 << 20), "wild": 200 << 20, "again": 0}


@pytest.fixture(scope="module")
def runner(hip, registry):
    with Runner([hip], registry) as runner:
        yield runner


@pytest.fixture(scope="module")
def results(runner, run_entries):
    text = "".join(ENTRY.format(name=name, at=at) for name, at in STRAYS.items())
    return run_entries(text, {"k.hip": KERNELS}, runner)


def test_the_device_is_described_by_the_numbers_of_hips_header(hip):
    assert (hip.vendor, hip.target_id, hip.runtimes) == ("amd", "gfx90a:sramecc+:xnack-", ("hip",))
    assert hip.slot == "0000:c1:00"
    assert hip.limits == Limits(
        work_group=1024, local_memory=65536, work_items=(1024, 512, 256), groups=(1 << 30, 1 << 20, 1 << 10)
    )


@pytest.mark.parametrize("name", ["right", "again"])
def test_a_right_kernel_passes_also_after_a_fault(results, name):
    assert (results[name].outcome, results[name].verified, results[name].runtime) == ("passed", True, "hip")


@pytest.mark.parametrize(
    ("name", "where"), [("near", "y"), ("far", "past the end"), ("before", "before the")]
)
def test_a_stray_store_names_its_kernel_and_buffer(results, name, where):
    found = results[name].primary
    assert (found.code, found.kernel, found.subject) == ("out-of-bounds", "run", "y")
    assert where in found.message


def test_a_store_far_from_every_buffer_is_a_crash(results):
    assert (results["wild"].primary.code, results["wild"].primary.kernel) == ("crash", "run")


def test_the_cxx_solver_is_verified_by_the_opencl_reference_built_as_hip(runner, run_entries):
    line = "-n 2 -c 6 -H 9 -W 7 -k 4 -y 3 -x 2 -p 1 -u 2 -l 2 -g 2 -O NHWC -F 2"
    text = f'[[entry]]\nname = "c"\nop = "conv"\nrequires = {{ runtime = "hip" }}\ncases = ["{line}"]'
    by_solver = {one.solver: one for one in run_entries(text, runner=runner).values()}
    ours = by_solver.pop("ImplicitGemmCxx")
    assert (ours.outcome, ours.verified, ours.runtime) == ("passed", True, "hip")
    assert {one.outcome for one in by_solver.values()} == {"not-run"}
    assert "runs under opencl, not hip" in by_solver["Direct"].reason


def test_one_card_runs_each_format_under_its_own_runtime(hip, cpu, registry, project, checkout):
    card = replace(cpu, slot=hip.slot, vendor="amd", arch=hip.arch).joined(hip)
    assert (card.runtimes, card.under("hip").model) == (("opencl", "hip"), cpu.model)
    assert card.under("hip").limits == hip.limits
    assert card.under("hip").under("opencl") == card
    project.write("k.hip", KERNELS)
    (case,) = collect(project.write("k.toml", ENTRY.format(name="right", at=0)), registry)
    with Runner([card], registry) as runner:
        result = runner.run(case)
    assert (result.outcome, result.runtime, result.driver) == ("passed", "hip", cpu.driver)


def test_a_driver_that_fails_is_named_and_spoils_nothing_else(hip, project):
    devices, troubles = survey({"STAND_IN_BROKEN": "1"})
    assert {one.type for one in devices} == {"cpu"}
    assert "hipGetDeviceCount failed" in troubles["hip"]
    done = project.kernward("doctor", "--json", "--device=default", env={"STAND_IN_BROKEN": "1"})
    (check,) = (one for one in json.loads(done.out)["checks"] if one["name"] == "runtime hip")
    assert (check["status"], done.status) == ("warning", 0)


def test_devices_shows_the_runtimes(hip, project):
    listed = json.loads(project.kernward("devices", "--json").out)["devices"]
    assert [one["runtimes"] for one in listed[:2]] == [["hip"], ["opencl"]]
