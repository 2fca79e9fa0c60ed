"""The code that only NVIDIA's GPUs run, taken as far as a machine without one can."""

import itertools
import math
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest

from kernward import Pointer, Request, Settings, Target
from kernward_kernels import FOLDER

Interpreter = runpy.run_path(str(Path(__file__).with_name("ptx_interpreter.py")))["Interpreter"]


@pytest.mark.parametrize(
    "shape", ["-n 2 -c 3 -H 9 -W 8 -k 5", "-n 1 -c 1 -H 1 -W 1 -k 3", "-n 3 -c 2 -H 2 -W 2 -k 8"]
)
def test_the_hand_written_kernel_computes_the_convolution(registry, shape):
    conv = registry.operation("conv")
    (problem,) = conv.parse(f"conv {shape} -y 1 -x 1 -F 1".split(), "float")
    request = Request(problem=problem, target=Target(vendor="nvidia", arch="sm_90"), settings=Settings())
    (launch,) = registry.solver("PointwisePtx").plan(request).steps
    random = np.random.default_rng(0)
    arrays = {
        one.name: random.uniform(-1, 1, one.shape) if one.access == "in" else np.full(one.shape, math.nan)
        for one in conv.tensors(problem)
    }
    starts = {name: number << 40 for number, name in enumerate(arrays, 1)}
    memory = {starts[name] + 4 * i: value for name in arrays for i, value in enumerate(arrays[name].flat)}

    kernel = Interpreter(launch.kernel.files[0].read_text())
    passed = [starts[one.buffer] if isinstance(one, Pointer) else one.value for one in launch.args]
    parameters = dict(zip(kernel.parameters, passed, strict=True))
    for x, y in itertools.product(*map(range, launch.global_size)):
        group, thread = divmod(x, launch.local_size[0])
        kernel.run_thread({**parameters, "%ctaid.x": group, "%tid.x": thread, "%ctaid.y": y}, memory)

    want = np.einsum("nchw,kcij->nkhw", arrays["x"], arrays["w"])
    assert [memory[starts["y"] + 4 * i] for i in range(want.size)] == pytest.approx(list(want.flat))


def test_the_hand_written_kernel_assembles(tool, tmp_path):
    command = [tool("ptxas"), "-arch=sm_90", "--warning-as-error", FOLDER / "pointwise_fwd.ptx"]
    done = subprocess.run([*command, "-o", tmp_path / "out"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert b".text.pointwise_fwd" in (tmp_path / "out").read_bytes()
