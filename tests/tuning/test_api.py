import numpy as np
import pytest

import kernward

CPU = {"device": "cpu"}
CONV = "conv -n 2 -c 3 -H 5 -W 5 -k 4 -y 1 -x 1"


def test_run_needs_no_find_and_takes_its_direction_from_the_inputs(plugin):
    random = np.random.default_rng(0)
    x, w = (random.integers(-4, 5, shape).astype("f4") for shape in ((2, 3, 5, 5), (4, 3, 1, 1)))
    y = kernward.run(CONV, {"x": np.asfortranarray(x), "w": w.astype(">f4")}, **CPU)["y"]
    np.testing.assert_array_equal(y, np.einsum("nchw,kc->nkhw", x, w[:, :, 0, 0]))
    dw = kernward.run(CONV, {"x": x, "dy": y}, solver="Direct", **CPU)["dw"]
    np.testing.assert_array_equal(dw[:, :, 0, 0], np.einsum("nchw,nkhw->kc", x, y))


@pytest.mark.parametrize(
    ("inputs", "complaint"),
    [
        ({"x": np.zeros(7, "f4")}, r"x has the shape \(7,\); the line needs \(8,\)"),
        ({"x": np.zeros(8)}, "x holds float64; the line needs float32"),
        ({"x": [0.0] * 8}, "x is a list, not a NumPy array"),
        ({"z": np.zeros(8, "f4")}, "the inputs are z, but fwd takes x"),
        (np.zeros(8, "f4"), "pass a dict"),
    ],
)
def test_run_refuses_arrays_that_do_not_fit(plugin, inputs, complaint):
    with pytest.raises(kernward.KernwardError, match=complaint):
        kernward.run("twice -n 8", inputs, **CPU)


def test_a_batch_of_one_may_be_left_out_and_names_are_strings(plugin):
    x, w = np.arange(75, dtype="f4").reshape(3, 5, 5), np.ones((4, 3, 1, 1), "f4")
    y = kernward.run(CONV.replace("-n 2", "-n 1"), {"x": x, "w": w}, solver="Direct", **CPU)["y"]
    np.testing.assert_array_equal(y, np.broadcast_to(x.sum(0), (1, 4, 5, 5)))
    with pytest.raises(kernward.KernwardError, match=r"solver is \['Direct'\]"):
        kernward.workspace_size(CONV, solver=["Direct"], **CPU)
    with pytest.raises(kernward.KernwardError, match="direction is 1"):
        kernward.find(CONV, direction=1, **CPU)


def test_run_raises_findings_and_goes_on_working(plugin):
    inputs = {"x": np.arange(8, dtype="f4")}
    broken = {"Extra": "arg-count", "Gappy": "unwritten", "Overrun": "out-of-bounds", "Exiting": "crash"}
    for solver, code in broken.items():
        with pytest.raises(kernward.KernwardError, match=rf"\[{code}\]"):
            kernward.run("twice -n 8", inputs, solver=solver, **CPU)
    with pytest.warns(RuntimeWarning, match="no plan today"):
        outputs = kernward.run("KERNWARD_FIND_ONLY_SOLVER=Raising,Quick twice -n 8", inputs, **CPU)
    np.testing.assert_array_equal(outputs["y"], 2 * inputs["x"])


def test_run_uses_what_find_tuned_and_each_call_is_logged(plugin, monkeypatch, capsys):
    monkeypatch.setenv("KERNWARD_FIND_ONLY_SOLVER", "Tunable")
    found = kernward.find("twice -n 9", search=True, **CPU)
    assert isinstance(found, kernward.FindResult)
    assert found.solvers[0].params == {"spin": 0}
    monkeypatch.setenv("MIOPEN_ENABLE_LOGGING", "1")
    kernward.run("twice -n 9", {"x": np.ones(9, "f4")}, **CPU)
    log = capsys.readouterr().err
    assert "call run(line = 'twice -n 9', inputs = {'x': (9,)}" in log
    assert "3: spin = 0\n" in log


def test_workspace_size(plugin):
    line = "conv -n 100 -c 3 -H 256 -W 256 -k 32 -y 5 -x 5 -p 2 -q 2 -F 1"
    assert kernward.workspace_size(line, solver="Im2colGemm", **CPU) == 19_660_800
    assert kernward.workspace_size(line, solver="Direct", **CPU) == 0
    assert kernward.workspace_size(line, **CPU) >= 19_660_800
    with pytest.raises(kernward.KernwardError, match="half values only"):
        kernward.workspace_size(line, solver="ImplicitGemmMma", **CPU)
    with pytest.raises(kernward.KernwardError, match="no plan today"):
        kernward.workspace_size("twice -n 8", solver="Raising", **CPU)


def test_find_takes_one_direction(plugin, monkeypatch):
    monkeypatch.setenv("KERNWARD_FIND_MODE", "fast")
    with pytest.raises(kernward.KernwardError, match="fwd, bwd, wrw; choose one"):
        kernward.find(CONV, **CPU)
    assert kernward.find(CONV, direction="wrw", **CPU).key.endswith("-W")
