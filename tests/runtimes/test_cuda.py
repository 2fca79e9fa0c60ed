"""What only an NVIDIA GPU can show. The planted faults are entries, in regressions/cuda."""

import json
import re
import subprocess

import psutil
import pytest

from kernward.runner.runner import Runner

pytestmark = pytest.mark.gpu

KERNEL = """
template <class T> __global__ void ramp(T* y) {
    extern __shared__ char room[];
    y[threadIdx.x] = threadIdx.x;
}
template __global__ void ramp<int>(int*);
"""
ENTRY = """
[[entry]]
name = "{name}"
{more}
[entry.kernel]
source = "k.{suffix}"
name = "ramp<int>"
grid = [1]
block = [4]
shared = {shared}
args = [{{ type = "int*", access = "out", want = [0, 1, 2, 3] }}]
"""
VISIBLE = {"CUDA_VISIBLE_DEVICES": "0"}


def test_the_format_chooses_the_runtime(cuda, gpu, tool, registry, run_entries, tmp_path):
    (tmp_path / "k.cu").write_text(KERNEL)
    for suffix in ("ptx", "cubin", "fatbin"):
        command = [tool("nvcc"), f"-{suffix}", f"-arch={cuda.arch}", "k.cu", "-o", f"k.{suffix}"]
        subprocess.run(command, cwd=tmp_path, check=True)
    ptx = (tmp_path / "k.ptx").read_text()
    (tmp_path / "k.bad.ptx").write_text(ptx.replace("ret;", "retire;"))
    marked = re.sub(r"\.param \.u64( \.ptr \.align \d+)?", ".param .u64 .ptr .global .align 4", ptx, count=1)
    (tmp_path / "k.marked.ptx").write_text(marked)
    asked = 'requires = { runtime = "cuda" }'
    rows = {
        "cu": ("cu", "", 0),
        "cubin": ("cubin", "", 0),
        "fatbin": ("fatbin", "", 100_000),
        "ptx": ("marked.ptx", "", 0),
        "ptx-of-nvcc": ("ptx", "", 0),
        "ptx-asked": ("marked.ptx", asked, 0),
        "ptx-shared": ("marked.ptx", "", 64),
        "ptx-broken": ("bad.ptx", asked, 0),
    }
    text = "".join(
        ENTRY.format(name=name, suffix=suffix, more=more, shared=shared).replace("shared = 0\n", "")
        for name, (suffix, more, shared) in rows.items()
    )
    with Runner([gpu], registry) as runner:
        results = run_entries(text.replace('"k.', f'"{tmp_path}/k.'), runner=runner)
    broken = results.pop("ptx-broken").primary
    assert [one.primary for one in results.values() if one.primary] == []
    assert {name: (one.outcome, one.runtime) for name, one in results.items()} == {
        name: ("passed", "opencl" if name == "ptx" else "cuda") for name in results
    }
    assert broken.code == "build-failed"
    assert "retire" in broken.output


def test_one_run_has_both_runtimes_and_the_workers_of_one_card(cuda, project):
    lines = json.dumps([f"-n 2 -c {c} -H 9 -W 9 -k 4 -y 3 -x 3 -F 1" for c in range(1, 25)])
    solvers = '["Direct", "ImplicitGemmCxx"]'
    project.write(
        "regressions/c.toml", f'[[entry]]\nname = "c"\nop = "conv"\nsolvers = {solvers}\ncases = {lines}'
    )
    done = project.pytest("-n", "auto", "--kw-results=results.json", env=VISIBLE)
    record = json.loads((project.root / "results.json").read_text())
    assert (done.status, len(record["devices"])) == (0, 1)
    ran = {(one["solver"], one["runtime"], one["verified"]) for one in record["results"]}
    assert ran == {("Direct", "opencl", True), ("ImplicitGemmCxx", "cuda", True)}
    workers = next(int(line.split()[0]) for line in done.out.splitlines() if " workers [" in line)
    assert workers <= min(8, psutil.cpu_count())


def test_find_ranks_both_runtimes_and_remembers_them(cuda, project):
    line = "conv -n 2 -c 8 -H 9 -W 9 -k 8 -y 3 -x 3 -F 1"
    env = {**VISIBLE, "KERNWARD_FIND_ONLY_SOLVER": "Direct;ImplicitGemmCxx"}
    for source in ("timed", "find-db"):
        printed = project.kernward("find", line, env=env).out
        rows = {row.split()[0]: row.split()[3] for row in printed.splitlines()[2:4]}
        assert rows == {"Direct": source, "ImplicitGemmCxx": source}
