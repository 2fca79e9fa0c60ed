"""Checking CUDA and HIP kernels with no GPU."""

import json
from dataclasses import replace

import pytest

from kernward.model.devices import Limits
from kernward.model.plans import Scalar, Struct
from kernward.runner.runner import Runner, RunOptions
from kernward.suite.cases import collect

KERNELS = """
#include <cstdint>
struct Wide { char c; double4 v; };
__global__ void scale(float* y, const float* x, uint32_t n) { y[n] = x[n]; }
__global__ void wide(float* y, Wide w) { y[0] = w.c; }
__global__ void twice(float* y) { y[0] = 1; }
__global__ void twice(int* y) { y[0] = 1; }
#if __CUDA_ARCH__ == 800 || defined(__gfx908__)
__global__ void only_there(float* y) { y[0] = 1; }
#endif
"""
Y = '{ name = "y", type = "float*", access = "out", size = 1 }'
X = '{ name = "x", type = "float*", access = "in", size = 1 }'
N = '{ name = "n", type = "uint", value = 0 }'
WIDE = (
    '{ type = "struct", fields = [{ type = "char", value = 1 }, { type = "double4", value = [1, 2, 3, 4] }] }'
)
ARCHS = {"cu": "sm_80+", "hip": "gfx908"}


def entry(name, source, kernel, *args, more=""):
    launch = f'source = "{source}"\nname = "{kernel}"\ngrid = [1]\nblock = [1]\nargs = [{", ".join(args)}]'
    return f'[[entry]]\nname = "{name}"\n{more}\n[entry.kernel]\n{launch}\n'


@pytest.fixture(scope="module")
def checker(registry):
    with Runner([], registry, RunOptions(check_only=True)) as runner:
        yield runner


@pytest.fixture(scope="module", params=["cu", "hip"])
def results(request, tool, run_entries, checker):
    tool("hipcc")
    file = f"k.{request.param}"
    entries = [
        entry("right", file, "scale", Y, X, N),
        entry("extra", file, "scale", Y, X, N, '{ name = "more", type = "int", value = 0 }'),
        entry("aligned", file, "wide", Y, WIDE),
        entry("overloaded", file, "twice", Y),
        entry("told-apart", file, "twice(float*)", Y),
        entry("usual-arch", file, "only_there", Y),
        entry("own-arch", file, "only_there", Y, more=f'requires = {{ arch = "{ARCHS[request.param]}" }}'),
    ]
    return run_entries("".join(entries), {file: KERNELS}, checker)


def test_one_argument_too_many_fails_and_the_rest_is_judged(results):
    assert {name: one.primary.code if one.primary else one.outcome for name, one in results.items()} == {
        "right": "checked",
        "extra": "arg-count",
        "aligned": "checked",
        "overloaded": "kernel-missing",
        "told-apart": "checked",
        "usual-arch": "kernel-missing",
        "own-arch": "checked",
    }
    assert results["extra"].primary.place.endswith(":4")
    assert results["extra"].primary.table.rows[1][1] == "const float* x"


def test_each_language_lays_a_struct_out_in_its_own_way():
    fields = [
        Scalar(type="char", value=1),
        Scalar(type="float3", value=(1, 2, 3)),
        Scalar(type="long4", value=(0,) * 4),
    ]
    offsets = {language: Struct(fields=fields).offsets_in(language) for language in ("opencl", "cuda", "hip")}
    assert offsets == {"opencl": (0, 16, 32, 64), "cuda": (0, 4, 16, 48), "hip": (0, 4, 32, 64)}


def test_a_tighter_limit_on_local_memory_binds_under_cuda_too():
    card = Limits(local_memory=48, shared_memory=227)
    assert card.tightened(Limits(work_group=1)).under("cuda").local_memory == 227
    assert card.tightened(Limits(local_memory=100)).under("cuda").local_memory == 100
    assert card.under("opencl").local_memory == 48


def test_a_file_with_host_code_goes_to_nvcc(tool, run_entries, registry, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", tool("nvcc").removesuffix("/bin/nvcc"))
    text = "#include <vector>\n__global__ void k(float* y) {}\nint main() { k<<<1, 1>>>(nullptr); }"
    with Runner([], registry, RunOptions(check_only=True)) as runner:
        assert run_entries(entry("k", "k.cu", "k", Y), {"k.cu": text}, runner)["k"].outcome == "checked"


def test_a_missing_toolchain_is_one_line_and_a_case_that_is_not_run(project):
    project.write("regressions/k.toml", "".join(entry(one, f"k.{one}", "scale", Y, X, N) for one in ARCHS))
    for suffix in ARCHS:
        project.write(f"regressions/k.{suffix}", KERNELS)
    project.write("hidden/cuda.py", "raise ImportError")
    env = {"PYTHONPATH": str(project.root / "hidden"), "PATH": "/nowhere", "ROCM_PATH": "/nowhere"}
    project.pytest("--kw-check-only", "--kw-results=results.json", env=env)
    cuda, hip = json.loads((project.root / "results.json").read_text())["results"]
    assert (cuda["outcome"], hip["outcome"]) == ("not-run", "not-run")
    assert "`cuda` extra" in cuda["reason"]
    assert "install hipcc" in hip["reason"]
    assert "\n" not in cuda["reason"] + hip["reason"]


def test_inspect_lists_the_kernels_of_source(project):
    project.write("k.cu", KERNELS)
    done = project.kernward("inspect", "k.cu")
    assert done.status == 0
    assert "uint32_t" in done.out


@pytest.mark.parametrize(("suffix", "floats"), [("cl", 8), ("cu", 6), ("hip", 6)])
def test_a_buffer_of_three_lanes_is_packed_in_cxx(project, registry, suffix, floats):
    project.write(f"k.{suffix}", "// Collection asks no compiler.")
    text = entry("k", f"k.{suffix}", "k", '{ type = "float3*", access = "out", size = 2 }')
    (case,) = collect(project.write("k.toml", text), registry)
    assert case.entry.kernel.tensors[0].size == floats


@pytest.mark.parametrize(
    ("wanted", "more", "present"),
    [
        ((), "", False),
        (("cuda",), "", True),
        (("ImplicitGemmCxx",), "", True),
        ((), 'requires = { runtime = "hip" }', True),
        ((), 'solvers = ["ImplicitGemmCxx"]', True),
    ],
)
def test_without_the_extra_the_cxx_solver_has_cases_only_if_asked(project, registry, wanted, more, present):
    file = project.write("c.toml", f'[[entry]]\nname = "c"\nop = "conv"\nargs = "conv -n 1"\n{more}')
    cases = collect(file, replace(registry, wanted=frozenset(wanted)))
    assert any(case.solver == "ImplicitGemmCxx" for case in cases) is present


def test_a_runtime_that_no_device_has_is_an_error(project):
    project.write("regressions/c.toml", '[[entry]]\nname = "c"\nop = "conv"\nargs = "conv -n 1"')
    done = project.pytest("--kw-runtime=hip")
    assert (done.status, "no device has the runtime hip" in done.out) == (4, True)


def test_devices_names_a_registered_driver_that_does_not_load(project):
    project.write("vendors/gone.icd", "libgone.so.1\n")
    assert (
        "gone.icd names a driver that does not load"
        in project.kernward("devices", env={"OCL_ICD_VENDORS": "vendors"}).out
    )


def test_ptx_stays_on_opencl_unless_opencl_cannot_pass_its_pointers(run_entries, checker):
    ptx = ".version 7.0\n.target sm_52\n.address_size 64\n.visible .entry k(.param .u64 {} y) {{ ret; }}"
    files = {"marked.ptx": ptx.format(".ptr .global .align 4"), "plain.ptx": ptx.format("")}
    results = run_entries("".join(entry(name[:-4], name, "k", Y) for name in files), files, checker)
    assert [(one.outcome, one.runtime) for one in results.values()] == [
        ("checked", "opencl"),
        ("checked", "cuda"),
    ]
