"""Running a checked case: where to verify it, and whether it fits the device."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import pyopencl as cl

from kernward.child.checking import CannotRun, Checked, Workload, check
from kernward.child.launching import Judgement, Trial
from kernward.child.memory import zone_size
from kernward.child.protocol import Job, Phase
from kernward.child.session import Session
from kernward.child.verify.inputs import seed_for
from kernward.child.verify.on_device import answer_buffers, verify_on_device
from kernward.child.verify.on_host import verify_on_host
from kernward.child.verify.oracles import EntryOracle, OperationOracle
from kernward.messages import in_units
from kernward.model.devices import SIMULATOR, Device, Limits
from kernward.model.findings import Code, Finding, FindingError, errors
from kernward.model.operations import Operation
from kernward.model.plans import Plan
from kernward.model.types import element_type
from kernward.suite.blame import blame

SIMULATOR_OPERATIONS = 2_000_000
SIMULATOR_WORK_ITEMS = 1 << 17
_HOST_BYTES = 32
"""For each element verified on the host: its images, and float64 copies for reference and magnitude."""


def run(session: Session, job: Job, checked: Checked) -> Judgement:
    """Raises CannotRun where the case is too large, or its code is for another architecture."""
    case, workload = job.case, checked.workload
    if session.context.device.type == SIMULATOR:
        _require_small(case.cost, workload.plan)
    trial = checked.trial(session, seed_for(job.settings.seed, case.name))
    if case.entry.kernel:
        return judge(session, job, trial, EntryOracle(case.entry.kernel, case.entry.tolerance))
    assert case.entry.op
    assert case.problem
    oracle = OperationOracle(session.registry.operation(case.entry.op), case.problem, case.entry.tolerance)
    return judge(session, job, trial, oracle)


def judge(session: Session, job: Job, trial: Trial, oracle: OperationOracle | EntryOracle) -> Judgement:
    context = session.context
    sizes = [slot.bytes for slot in trial.slots()]
    if isinstance(oracle, OperationOracle) and _stays_on_device(context.device, job, trial):
        plan = _reference_plan(oracle, trial) if oracle.validate else None
        if plan or not oracle.validate:
            answers = [one.size * element_type(one.dtype).size for one in plan.scratch] if plan else []
            # The reference's answers take three times a float output. NumPy may manage where they do not fit.
            if not _shortfall(session, sizes + answers, 0):
                reference = _checked_reference(session, job, trial, plan) if plan else None
                with reserve(session, sizes + answers):
                    return verify_on_device(
                        context, trial, oracle, reference.load(session) if reference else None
                    )
    on_host = (
        _HOST_BYTES * sum(tensor.size for tensor in trial.tensors) if context.device.type == "cpu" else 0
    )
    with reserve(session, sizes, on_host):
        return verify_on_host(context, trial, oracle)


@contextmanager
def reserve(session: Session, sizes: Sequence[int], extra: int = 0, *, alone: bool = False) -> Iterator[None]:
    """Hold a share of the device for buffers of these sizes; with `alone`, all of it."""
    if reason := _shortfall(session, sizes, extra):
        raise CannotRun(reason)
    ledger = session.ledger
    needed = ledger.capacity if alone else sum(_with_zones(sizes, session.context.device)) + extra
    try:
        with ledger.hold(needed, lambda: session.announce(Phase.WAIT, "")):
            yield
    except cl.Error as error:
        full = error.code in (cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE, cl.status_code.OUT_OF_HOST_MEMORY)
        raise FindingError(
            Finding(
                code=Code.CRASH,
                message=f"the driver failed during verification on {session.context.device.model}: {error}",
                hint="another program may be using the device's memory" if full else "",
            )
        ) from None


def _shortfall(session: Session, sizes: Sequence[int], extra: int) -> str | None:
    device = session.context.device
    allocations = _with_zones(sizes, device)
    if max(allocations, default=0) > device.max_allocation:
        largest, most = in_units(max(allocations)), in_units(device.max_allocation)
        return f"too large: one buffer takes {largest}, and {device.name} allocates at most {most}"
    if sum(allocations) + extra > session.ledger.capacity:
        total, most = in_units(sum(allocations) + extra), in_units(session.ledger.capacity)
        return f"too large: it takes {total} of memory, and {device.name} has {most} for cases"
    return None


def _with_zones(sizes: Sequence[int], device: Device) -> list[int]:
    return [size + 2 * zone_size(size, device) for size in sizes]


def _require_small(cost: float, plan: Plan) -> None:
    items = sum(math.prod(launch.global_size) for launch in plan.launches)
    if cost > SIMULATOR_OPERATIONS or items > SIMULATOR_WORK_ITEMS:
        limit = f"{SIMULATOR_OPERATIONS:,} operations and {SIMULATOR_WORK_ITEMS:,} work-items"
        raise CannotRun(f"too large for Oclgrind, which is given up to {limit}")


def _stays_on_device(device: Device, job: Job, trial: Trial) -> bool:
    where = job.settings.verify_on
    wanted = device.type == "gpu" if where == "auto" else where == "device"
    able = "cl_khr_fp64" in device.extensions and device.type != SIMULATOR
    return wanted and able and all(tensor.dense for tensor in trial.tensors)


def _reference_plan(oracle: OperationOracle, trial: Trial) -> Plan | None:
    if type(oracle.operation).reference_at is Operation.reference_at:
        return None
    with blame(f"{oracle.operation.name}.device_reference"):
        plan = oracle.operation.device_reference(oracle.problem)
        return replace(plan, buffers=(*answer_buffers(trial.tensors), *plan.buffers)) if plan else None


def _checked_reference(session: Session, job: Job, trial: Trial, plan: Plan) -> Checked:
    """A reference is held to its contract like a solver, but not to the entry's limits."""
    unwritable = tuple(replace(tensor, access="in") for tensor in trial.tensors)
    checked = check(session, replace(job, limits=Limits()), Workload(unwritable, plan))
    if faults := errors(checked.findings):
        raise FindingError(replace(faults[0], message=f"in the device reference: {faults[0].message}"))
    return checked
