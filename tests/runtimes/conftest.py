import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

STAND_IN = Path(__file__).with_name("hip_stand_in")


@pytest.fixture(scope="session")
def hip_env(tool, tmp_path_factory):
    """The variables under which this machine has a gfx90a: the stand-in library, and its hipcc."""
    folder, hipcc = tmp_path_factory.mktemp("hip"), tool("hipcc")
    tool("clang++-15")
    library = ["-shared", "-fPIC", "-O1", "-D__HIP_PLATFORM_AMD__", "-o", folder / "libamdhip64.so"]
    subprocess.run([tool("g++"), STAND_IN / "library.cpp", *library], check=True)
    words = shlex.join(map(str, (sys.executable, STAND_IN / "hipcc.py", hipcc, folder)))
    (folder / "hipcc").write_text(f'#!/bin/sh\nexec {words} "$@"\n')
    (folder / "hipcc").chmod(0o755)
    return {"LD_LIBRARY_PATH": str(folder), "PATH": f"{folder}:{os.environ['PATH']}"}


@pytest.fixture(scope="module")
def hip(hip_env, own_state):
    """The stand-in's device. The rest of the module runs with its variables."""
    from kernward.runner.discovery import discover, select

    with pytest.MonkeyPatch.context() as patch:
        for name, value in hip_env.items():
            patch.setenv(name, value)
        yield select(discover(), ["gfx90a"])[0]


@pytest.fixture(scope="session")
def cuda(gpu):
    if "cuda" not in gpu.runtimes:
        pytest.skip("the GPU has no CUDA")
    return gpu.under("cuda")
