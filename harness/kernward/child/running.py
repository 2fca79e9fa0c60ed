"""Running a checked case: where to verify it, and whether it fits the device."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from kernward.child.checking import CannotRun, CheckedPlan, check
from kernward.child.launching import LoadedPlan
from kernward.child.memory import zone_size
from kernward.child.protocol import Job, Phase
from kernward.child.session import Session
from kernward.child.verify.inputs import seed_for
from kernward.child.verify.on_device import answer_buffers, verify_on_device
from kernward.child.verify.on_host import verify_on_host
from kernward.child.verify.oracles import EntryOracle, OperationOracle, oracle_for
from kernward.child.verify.outputs import Judgement
from kernward.messages import in_units
from kernward.model.devices import SIMULATOR, Device, Limits
from kernward.model.findings import Code, Finding, FindingError, errors
from kernward.model.operations import Operation
from kernward.model.plans import Plan
from kernward.runtimes.base import DriverError
from kernward.suite.blame import blame

SIMULATOR_OPERATIONS = 2_000_000
SIMULATOR_WORK_ITEMS = 1 << 17
_HOST_BYTES = 32
"""For each element verified on the host: its images, and float64 copies for reference and magnitude."""


def run(session: Session, job: Job, checked: CheckedPlan) -> Judgement:
    """Raises CannotRun where the case is too large, or its code is for another architecture."""
    case = job.case
    if session.context.device.type == SIMULATOR:
        _require_small(case.cost, checked.plan)
    loaded = LoadedPlan(session, checked, seed_for(job.settings.seed, case.name))
    return judge(job, loaded, oracle_for(case, session.registry))


def judge(job: Job, loaded: LoadedPlan, oracle: OperationOracle | EntryOracle) -> Judgement:
    session, device = loaded.session, loaded.session.context.device
    sizes = [layout.bytes for layout in loaded.layouts]
    if isinstance(oracle, OperationOracle) and _stays_on_device(device, job, loaded):
        plan = _reference_plan(oracle, loaded) if oracle.validate else None
        if plan or not oracle.validate:
            answers = [one.nbytes for one in plan.scratch] if plan else []
            # The reference's answers take three times a float output. NumPy may manage where they do not fit.
            if not _shortfall(session, sizes + answers, 0):
                reference = _checked_reference(session, job, loaded, plan) if plan else None
                with reserve(session, sizes + answers):
                    return verify_on_device(
                        loaded, oracle, LoadedPlan(session, reference) if reference else None
                    )
    on_host = _HOST_BYTES * sum(tensor.size for tensor in loaded.tensors) if device.type == "cpu" else 0
    with reserve(session, sizes, on_host):
        return verify_on_host(loaded, oracle)


@contextmanager
def reserve(session: Session, sizes: Sequence[int], extra: int = 0, *, alone: bool = False) -> Iterator[None]:
    """Hold a share of the device for buffers of these sizes; with `alone`, all of it."""
    if reason := _shortfall(session, sizes, extra):
        raise CannotRun(reason)
    reservations = session.reservations
    needed = reservations.capacity if alone else sum(_with_zones(sizes, session.context.device)) + extra
    try:
        with reservations.hold(needed, lambda: session.announce(Phase.WAIT, "")):
            yield
    except DriverError as error:
        message = f"the driver failed during verification on {session.context.device.model}: {error}"
        raise FindingError(Finding(code=Code.CRASH, message=message, hint=error.hint)) from None


def _shortfall(session: Session, sizes: Sequence[int], extra: int) -> str | None:
    device = session.context.device
    allocations = _with_zones(sizes, device)
    if max(allocations, default=0) > device.max_allocation:
        largest, most = in_units(max(allocations)), in_units(device.max_allocation)
        return f"too large: one buffer takes {largest}, and {device.name} allocates at most {most}"
    if sum(allocations) + extra > session.reservations.capacity:
        total, most = in_units(sum(allocations) + extra), in_units(session.reservations.capacity)
        return f"too large: it takes {total} of memory, and {device.name} has {most} for cases"
    return None


def _with_zones(sizes: Sequence[int], device: Device) -> list[int]:
    return [size + 2 * zone_size(size, device) for size in sizes]


def _require_small(cost: float, plan: Plan) -> None:
    items = sum(math.prod(launch.global_size) for launch in plan.launches)
    if cost > SIMULATOR_OPERATIONS or items > SIMULATOR_WORK_ITEMS:
        limit = f"{SIMULATOR_OPERATIONS:,} operations and {SIMULATOR_WORK_ITEMS:,} work-items"
        raise CannotRun(f"too large for Oclgrind, which is given up to {limit}")


def _stays_on_device(device: Device, job: Job, loaded: LoadedPlan) -> bool:
    where = job.settings.verify_on
    wanted = device.type == "gpu" if where == "auto" else where == "device"
    able = device.fp64 and device.type != SIMULATOR
    return wanted and able and all(tensor.dense for tensor in loaded.tensors)


def _reference_plan(oracle: OperationOracle, loaded: LoadedPlan) -> Plan | None:
    if type(oracle.operation).reference_at is Operation.reference_at:
        return None
    with blame(f"{oracle.operation.name}.device_reference"):
        plan = oracle.operation.device_reference(oracle.problem)
        return replace(plan, buffers=(*answer_buffers(loaded.tensors), *plan.buffers)) if plan else None


def _checked_reference(session: Session, job: Job, loaded: LoadedPlan, plan: Plan) -> CheckedPlan:
    """A reference is held to its contract like a solver, but not to the entry's limits."""
    unwritable = tuple(replace(tensor, access="in") for tensor in loaded.tensors)
    checked = check(session, replace(job, limits=Limits()), unwritable, plan)
    if faults := errors(checked.findings):
        raise FindingError(replace(faults[0], message=f"in the device reference: {faults[0].message}"))
    return checked
