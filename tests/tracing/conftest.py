import os
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from kernward.model.devices import Limits
from kernward.runner.discovery import discover
from kernward.runner.supervisor import Pool
from kernward.tracing.judge import judge
from kernward.tracing.library import PLAIN, recording
from kernward.tracing.signatures import Signatures


@pytest.fixture(scope="session")
def build(tool, system_pocl, tmp_path_factory):
    """Compile one of the C files beside the tests, into a folder of its own."""

    def compiled(source, *flags, name=None):
        program = tmp_path_factory.mktemp("host") / (name or Path(source).stem)
        words = [tool("gcc"), Path(__file__).parent / source, "-o", program, *flags, "-pthread", "-ldl"]
        subprocess.run(words, check=True)
        return program

    return compiled


@pytest.fixture(scope="session")
def scenes(build):
    program = build("scenes.c", "-l:libOpenCL.so.1")
    (program.parent / "include").mkdir()
    (program.parent / "include/real.h").write_text("typedef float real;\n")
    return program


@pytest.fixture(scope="session")
def lenient(build):
    """The environment for a stand-in driver that accepts every call."""
    return {"LD_LIBRARY_PATH": str(build("lenient.c", "-shared", "-fPIC", name="libOpenCL.so.1").parent)}


@pytest.fixture(scope="session")
def guarded(build):
    return build("guarded.c", "-l:libOpenCL.so.1")


@pytest.fixture(scope="session")
def hip_host(tool, tmp_path_factory):
    """With its code objects beside it."""
    folder, sources = tmp_path_factory.mktemp("hip"), Path(__file__).parent
    (folder / "other.hip").write_text('extern "C" __attribute__((global)) void elsewhere() {}')
    builds = {
        "hip_host": [sources / "hip_host.hip"],
        "wrw.co": [sources / "wrw.hip", "--genco", "--offload-arch=gfx90a"],
        "other.co": ["other.hip", "--genco"],
    }
    hipcc = [tool("hipcc"), "-w", "--offload-arch=gfx908"]
    started = [subprocess.Popen([*hipcc, *words, "-o", name], cwd=folder) for name, words in builds.items()]
    assert not any([one.wait() for one in started])  # noqa: C419 (each must end)
    return folder / "hip_host"


@pytest.fixture(scope="session")
def planted(gpu, tool, tmp_path_factory):
    if "cuda" not in gpu.runtimes:
        pytest.skip("the GPU has no CUDA")
    program = tmp_path_factory.mktemp("cuda") / "planted"
    subprocess.run(
        [tool("nvcc"), f"-arch={gpu.arch}", Path(__file__).parent / "planted.cu", "-o", program, "-lcuda"],
        check=True,
    )
    return program


@pytest.fixture(scope="session")
def pool(own_state):
    with closing(Pool()) as pool:
        yield pool


@pytest.fixture(scope="session")
def signatures(pool):
    return Signatures(discover, pool.child, 300)


@pytest.fixture(scope="session")
def trace(signatures, pool):
    """Run a program in its own folder, and judge its record in this process."""

    def traced(*words, env=None, limits=None, watcher=None, tracing=PLAIN, collector=None):
        known = Signatures(discover, pool.child, 300, tracing.dry_run) if tracing.dry_run else signatures
        with recording({**os.environ, "DEVICE": "cpu", **(env or {})}, tracing) as record:
            status = subprocess.run(words, env=record.env, cwd=Path(words[0]).parent, timeout=600).returncode
            return judge(record.folder, known, limits or Limits(), status, watcher, tracing, collector)

    return traced


@pytest.fixture(scope="session")
def headlines():
    return lambda report: [f"{'warning ' * one.warning}[{one.code}] {one.message}" for one in report.findings]
