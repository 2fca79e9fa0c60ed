from pathlib import Path

import pytest

from kernward import Problem, Requires
from kernward.model.devices import Device
from kernward.model.entries import Case, Entry, Expectation, OpSpec
from kernward.model.findings import Code, Finding
from kernward.model.results import Observation, Reach
from kernward.runner.verdict import verdict

GPU = Device(name="g", type="gpu", vendor="amd", arch="gfx908", platform="", driver="")


def expect(*codes, **filters):
    return Expectation(codes=tuple(map(Code, codes)), **filters)


@pytest.mark.parametrize(
    ("expected", "device", "reach", "found", "outcome"),
    [
        (None, GPU, "ran", [], "passed"),
        (None, GPU, "checked", [], "checked"),
        (None, None, "skipped", [], "not-run"),
        (None, None, "checked", ["arg-count"], "failed"),
        (expect("mismatch"), GPU, "ran", ["mismatch"], "expected"),
        (expect("mismatch"), GPU, "ran", [], "failed"),
        (expect("mismatch"), GPU, "ran", ["mismatch", "unwritten"], "failed"),
        (expect("mismatch", "unwritten"), GPU, "ran", ["unwritten"], "expected"),
        (expect("mismatch"), GPU, "checked", [], "checked"),
        (expect("mismatch"), GPU, "checked", ["geometry"], "failed"),
        (expect("arg-count"), GPU, "checked", [], "failed"),
        (expect("arg-count"), None, "skipped", [], "failed"),
        (expect("arg-count"), None, "nothing", [], "not-run"),
        (expect("crash"), GPU, "nothing", ["crash"], "failed"),
        (expect("race"), GPU, "ran", [], "passed"),
        (expect("flaky"), GPU, "ran", [], "passed"),
        (expect("crash", solvers=("Other",)), GPU, "ran", [], "passed"),
        (expect("crash", dtypes=("half",)), GPU, "ran", ["crash"], "failed"),
        (expect("crash", directions=("fwd",)), GPU, "ran", ["crash"], "expected"),
        (expect("crash", device=Requires(arch="gfx9*")), GPU, "ran", [], "failed"),
        (expect("crash", device=Requires(vendor="nvidia")), GPU, "ran", ["crash"], "failed"),
        (expect("geometry", device=Requires(arch="gfx908")), None, "checked", ["geometry"], "expected"),
        (expect("geometry", device=Requires(arch="gfx908")), None, "skipped", [], "not-run"),
    ],
)
def test_verdicts(expected, device, reach, found, outcome):
    entry = Entry(name="e", file=Path("e.toml"), spec=OpSpec("conv"), expect=(expected,) if expected else ())
    case = Case(name="e", entry=entry, problem=Problem(), solver="Direct")
    seen = Observation(
        reach=Reach(reach), findings=tuple(Finding(code=Code(code), message="") for code in found)
    )
    assert verdict(case, device, seen)[0] == outcome
