"""The self-test's case: a kernel with planted faults, sent the way that every case goes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernward.child.checking import check
from kernward.child.launching import LoadedPlan
from kernward.child.protocol import Job
from kernward.child.running import judge
from kernward.child.session import Session
from kernward.child.verify.oracles import OperationOracle
from kernward.model.entries import Case, Entry, OpSpec, Tolerance
from kernward.model.findings import raise_first
from kernward.model.operations import Operation, Problem, Sampler, Tensor
from kernward.model.plans import Kernel, Launch, Plan, Pointer, Value, scalars
from kernward.model.results import Observation, Reach
from kernward.model.settings import Settings

_SOURCE = Path(__file__).with_name("planted.cl")
_SIZE, _ITEMS = 61, 64


def _launch(kernel: str, outputs: Sequence[str], fault: int, group: int) -> Plan:
    pointers = [*(Pointer(buffer=name, access="out") for name in outputs), Pointer(buffer="x", access="in")]
    args: list[Value] = [*pointers, *scalars("int", n=_SIZE, fault=fault)]
    return Plan(
        steps=[
            Launch(
                kernel=Kernel(source=_SOURCE, name=kernel),
                args=args,
                global_size=[_ITEMS],
                local_size=[group],
            )
        ]
    )


class _Doubling(Operation[Problem]):
    name = "the self-test"

    def __init__(self, group: int) -> None:
        self._group = group

    def parse(self, words: Sequence[str], dtype: str | None) -> Sequence[Problem]:
        return [Problem()]

    def format(self, problem: Problem) -> str:
        return ""

    def tensors(self, problem: Problem) -> tuple[Tensor, ...]:
        return (
            Tensor(name="y", shape=(_SIZE,), dtype="float", access="out"),
            Tensor(name="x", shape=(_SIZE,), dtype="float", access="in"),
        )

    def reference(self, problem: Problem, inputs: Mapping[str, NDArray[Any]]) -> Mapping[str, NDArray[Any]]:
        return {"y": 2 * inputs["x"]}

    def magnitude(self, problem: Problem, inputs: Mapping[str, NDArray[Any]]) -> Mapping[str, NDArray[Any]]:
        return {"y": np.abs(2 * inputs["x"])}

    def reference_at(
        self, problem: Problem, inputs: Mapping[str, Sampler], output: str, positions: NDArray[Any]
    ) -> NDArray[Any]:
        return np.asarray(2 * inputs["x"].take(positions))

    def device_reference(self, problem: Problem) -> Plan:
        return _launch("twice_reference", ["y.want", "y.magnitude"], 0, self._group)

    def cost(self, problem: Problem) -> float:
        # So dear that NumPy samples next to nothing, and the device's comparison must find the wrong value.
        return 1e12


def _group(session: Session) -> int:
    """The largest that divides the launch and is allowed: Mesa's rusticl may give a kernel only 32."""
    limits = [one.max_work_group for one in session.programs.own(_SOURCE).signatures.values()]
    most = min(filter(None, [_ITEMS, session.context.device.limits.work_group, *limits]))
    return 1 << most.bit_length() - 1


def plant(session: Session, fault: int, settings: Settings) -> Observation:
    group = _group(session)
    operation, problem = _Doubling(group), Problem()
    job = Job(
        case=Case(name="self-test", entry=Entry(name="self-test", file=_SOURCE, spec=OpSpec(operation.name))),
        settings=settings,
    )
    checked = check(session, job, operation.tensors(problem), _launch("twice", ["y"], fault, group))
    raise_first(checked.findings)
    judgement = judge(job, LoadedPlan(session, checked), OperationOracle(operation, problem, Tolerance()))
    return Observation(reach=Reach.RAN, findings=judgement.findings)
