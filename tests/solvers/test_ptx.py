"""The code that only NVIDIA's GPUs run, taken as far as a machine without one can."""

import shutil
import subprocess

import pytest

from kernward_kernels import FOLDER


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas, from NVIDIA's CUDA toolkit")
def test_the_hand_written_kernel_assembles(tmp_path):
    command = [
        "ptxas",
        "-arch=sm_90",
        "--warning-as-error",
        FOLDER / "pointwise_fwd.ptx",
        "-o",
        tmp_path / "out",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
