"""kernward.check"""

import numpy as np
import pytest

import kernward

CONV = "conv -n 2 -c 3 -H 5 -W 5 -k 4 -y 1 -x 1"


def test_every_direction_is_checked_on_seeded_inputs(plugin):
    outputs = kernward.check(CONV, solver="Direct", device="cpu")
    assert {name: one.shape for name, one in outputs.items()} == {
        "y": (2, 4, 5, 5),
        "dx": (2, 3, 5, 5),
        "dw": (4, 3, 1, 1),
    }


def test_the_callers_arrays_are_the_inputs(plugin):
    x = np.arange(16, dtype=">f4")[::2]
    outputs = kernward.check("twice -n 8", {"x": x}, solver="Quick", device="cpu")
    np.testing.assert_array_equal(outputs["y"], 2 * x)
    with pytest.raises(kernward.KernwardError, match="x holds float64"):
        kernward.check("twice -n 8", {"x": np.zeros(8)}, device="cpu")


def test_a_wrong_solver_raises_with_its_arrays(plugin):
    x = np.arange(1, 9, dtype="f4")
    line = "KERNWARD_FIND_ONLY_SOLVER=Quick,Wrong,Extra,Exiting twice -n 8"
    with pytest.raises(kernward.CheckError, match=r"\[mismatch\]") as raised:
        kernward.check(line, {"x": x}, device="cpu")
    codes = {one.name: one.code for one in raised.value.failures}
    assert codes == {"Wrong": "mismatch", "Extra": "arg-count", "Exiting": "crash"}
    arrays = raised.value.arrays
    np.testing.assert_array_equal(arrays["x"], x)
    np.testing.assert_array_equal(arrays["y.want"], 2 * x)
    assert not np.array_equal(arrays["y.got"], 2 * x)


def test_a_check_that_runs_nothing_is_an_error(plugin):
    with pytest.raises(kernward.KernwardError, match="Direct"):
        kernward.check("twice -n 8", solver="Direct", device="cpu")
