"""A workload: the tensors of a case and the plan that computes them."""

from collections import Counter
from dataclasses import dataclass

from kernward.model.cases import Case
from kernward.model.devices import Target
from kernward.model.errors import KernwardError
from kernward.model.operations import Tensor
from kernward.model.plans import Plan
from kernward.model.settings import Settings
from kernward.model.solvers import Request
from kernward.planning.blame import blame
from kernward.plugins.registry import Registry


@dataclass(frozen=True)
class Workload:
    tensors: tuple[Tensor, ...]
    plan: Plan


def plan_case(case: Case, registry: Registry, target: Target, settings: Settings) -> Workload:
    """Raises FindingError if a plugin raises, or returns something that cannot be run."""
    if case.entry.kernel:
        return Workload(case.entry.kernel.tensors, Plan(steps=[case.entry.kernel.launch]))
    solver = registry.solver(case.solver)
    assert case.problem is not None
    with blame(f"{solver.op}.tensors"):
        tensors = tuple(registry.operation(solver.op).tensors(case.problem))
        if all(tensor.access == "in" for tensor in tensors):
            raise KernwardError("the problem has no output")
    with blame(f"{solver.name}.plan"):
        plan = solver.plan(
            Request(problem=case.problem, target=target, params=case.params, settings=settings)
        )
        _require_usable(plan, tensors)
    return Workload(tensors, plan)


def _require_usable(plan: object, tensors: tuple[Tensor, ...]) -> None:
    if not isinstance(plan, Plan):
        raise KernwardError(f"it returned {plan!r:.100}, not a Plan")
    if not plan.steps:
        raise KernwardError("the plan has no steps")
    for buffer in plan.scratch:
        if buffer.size < 1 or buffer.size % 1:
            raise KernwardError(f"the size of {buffer.name} is {buffer.size}")
    names = Counter([*(tensor.name for tensor in tensors), *(buffer.name for buffer in plan.scratch)])
    if repeated := [name for name, count in names.items() if count > 1]:
        raise KernwardError(f"two buffers are named {repeated[0]}")
