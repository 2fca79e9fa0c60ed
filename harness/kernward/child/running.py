"""Running a checked case: where to verify it, and whether it fits the device."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path

from kernward.child.attribution import traced_back
from kernward.child.checking import CheckedPlan, check
from kernward.child.launching import LoadedPlan
from kernward.child.memory import zone_size
from kernward.child.protocol import CannotRun, Job, Phase
from kernward.child.session import Session
from kernward.child.verify.choosing import Inputs, choose_inputs
from kernward.child.verify.inputs import seed_for
from kernward.child.verify.on_device import answer_buffers, misfits_on_device, verify_on_device
from kernward.child.verify.on_host import verify_on_host
from kernward.child.verify.oracles import EntryOracle, OperationOracle, oracle_for
from kernward.child.verify.outputs import Judgement
from kernward.formats.files import SUFFIXES
from kernward.messages import in_units
from kernward.model.devices import SIMULATOR, Device, Limits
from kernward.model.families import Family
from kernward.model.findings import Code, Finding, FindingError, errors
from kernward.model.operations import Operation
from kernward.model.plans import Plan
from kernward.model.signatures import Format
from kernward.runtimes.base import DriverError
from kernward.suite.blame import blame

SIMULATOR_OPERATIONS = 2_000_000
SIMULATOR_WORK_ITEMS = 1 << 17
_HOST_BYTES = 32
"""For each element verified on the host: its images, and float64 copies for reference and magnitude."""


def run(session: Session, job: Job, checked: CheckedPlan) -> Judgement:
    """Raises CannotRun where the case is too large, or its code is for another architecture."""
    oracle = oracle_for(job.case, session.registry_for(job.case))
    loaded = load(session, job, checked, oracle)
    session.last_run = job, loaded
    return judge_and_trace(job, loaded, oracle)


def load(
    session: Session, job: Job, checked: CheckedPlan, oracle: OperationOracle | EntryOracle | None = None
) -> LoadedPlan:
    """With the case's inputs, which are the same whether it is verified or timed."""
    case = job.case
    oracle = oracle or oracle_for(case, session.registry_for(case))
    if session.context.device.type == SIMULATOR:
        _require_small(case.cost, checked.plan)
    seed = seed_for(job.settings.seed, case.name)

    def misfits(inputs: Inputs) -> float:
        loaded = LoadedPlan(session, checked, seed, inputs)
        if isinstance(oracle, OperationOracle) and (room := _room_on_device(job, loaded, oracle)):
            sizes, reference = room
            assert reference
            with reserve(session, sizes):
                return misfits_on_device(loaded, oracle, reference)
        with _room_on_host(loaded), session.announce(Phase.VERIFY, ""):
            return oracle.misfits(inputs)

    return LoadedPlan(
        session, checked, seed, choose_inputs(checked.tensors, oracle, seed, case.family, misfits)
    )


def judge(job: Job, loaded: LoadedPlan, oracle: OperationOracle | EntryOracle) -> Judgement:
    if isinstance(oracle, OperationOracle) and (room := _room_on_device(job, loaded, oracle)):
        sizes, reference = room
        with reserve(loaded.session, sizes):
            return verify_on_device(loaded, oracle, reference)
    with _room_on_host(loaded):
        return verify_on_host(loaded, oracle)


def judge_and_trace(job: Job, loaded: LoadedPlan, oracle: OperationOracle | EntryOracle) -> Judgement:
    """As `judge`, with each finding laid on the first launch that went wrong."""
    judgement = judge(job, loaded, oracle)
    # Oclgrind's reports name the launch.
    if not judgement.findings or loaded.session.context.device.type == SIMULATOR:
        return judgement
    with _room_on_host(loaded):
        return replace(judgement, findings=traced_back(loaded, judgement.findings))


def _room_on_device(
    job: Job, loaded: LoadedPlan, oracle: OperationOracle
) -> tuple[list[int], LoadedPlan | None] | None:
    """The sizes of the buffers, and the device reference if one is needed. None leaves it to the host."""
    session = loaded.session
    if oracle.needs_host or not _stays_on_device(session.context.device, job, loaded):
        return None
    plan = _reference_plan(oracle, loaded) if oracle.validate else None
    sizes = [layout.bytes for layout in loaded.layouts] + [
        one.nbytes for one in (plan.scratch if plan else ())
    ]
    # The reference's answers take three times a float output. NumPy may manage where they do not fit.
    if (oracle.validate and not plan) or _shortfall(session, sizes, 0):
        return None
    if plan is None:
        return sizes, None
    reference = _checked_reference(session, job, loaded, plan)
    return (sizes, LoadedPlan(session, reference)) if reference else None


def _room_on_host(loaded: LoadedPlan) -> AbstractContextManager[None]:
    shares_memory = loaded.session.context.device.type == "cpu"
    on_host = _HOST_BYTES * sum(tensor.size for tensor in loaded.tensors) if shares_memory else 0
    return reserve(loaded.session, [layout.bytes for layout in loaded.layouts], on_host)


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
    # A device reference may pad with zeros, and zero times infinity is NaN.
    able = device.fp64 and device.type != SIMULATOR and job.case.family is not Family.SPECIAL
    return wanted and able and all(tensor.dense for tensor in loaded.tensors)


def _reference_plan(oracle: OperationOracle, loaded: LoadedPlan) -> Plan | None:
    if type(oracle.operation).reference_at is Operation.reference_at:
        return None
    with blame(f"{oracle.operation.name}.device_reference"):
        plan = oracle.operation.device_reference(oracle.problem)
        return replace(plan, buffers=(*answer_buffers(loaded.tensors), *plan.buffers)) if plan else None


def _checked_reference(session: Session, job: Job, loaded: LoadedPlan, plan: Plan) -> CheckedPlan | None:
    """A reference is held to its contract like a solver, but not to the entry's limits.

    None where it is written for another runtime. Only plain OpenCL C builds under CUDA and HIP too.
    """
    unwritable = tuple(replace(tensor, access="in") for tensor in loaded.tensors)
    checked = check(session, replace(job, limits=Limits()), unwritable, plan)
    faults = errors(checked.findings)
    unbuilt = (SUFFIXES.get(Path(one.subject).suffix) for one in faults if one.code is Code.BUILD_FAILED)
    if checked.runtime != "opencl" and Format.OPENCL in unbuilt:
        return None
    if faults:
        raise FindingError(replace(faults[0], message=f"in the device reference: {faults[0].message}"))
    return None if checked.unloaded else checked
