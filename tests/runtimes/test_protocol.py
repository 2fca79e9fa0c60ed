"""Every runtime passes the checks of protocol_checks.py."""

import re
from pathlib import Path

import pytest

from kernward.child.service import Call
from kernward.runner.supervisor import Child

FOLDER = Path(__file__).parent
CHECKS = re.findall(r"def (check_\w+)", (FOLDER / "protocol_checks.py").read_text())
ON_A_GPU = [pytest.param(name, marks=pytest.mark.gpu) for name in ("gpu", "cuda")]
KERNELS = {"opencl": FOLDER / "protocol.cl", "cuda": FOLDER / "protocol.cu", "hip": FOLDER / "protocol.cu"}


@pytest.fixture(scope="module", params=["cpu", "hip", *ON_A_GPU])
def run(request):
    device = request.getfixturevalue(request.param)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(FOLDER)
        from protocol_checks import run_check

        with Child(device) as child:
            yield lambda check: child.call(Call(run_check, check, KERNELS[device.runtime]))


@pytest.mark.parametrize("check", CHECKS)
def test_a_runtime_keeps_the_protocol(run, check):
    run(check)
