"""What a child logs about a plan. It goes to stderr, which pytest shows with the case."""

from collections.abc import Iterator

from kernward.child.protocol import Job
from kernward.child.session import Session
from kernward.model.plans import Fill, ImageSampler, Launch, Local, Plan, Pointer, Scalar, Value
from kernward.model.types import parse_type
from kernward.reports.log import Level, Log


def log_job(session: Session, job: Job, plan: Plan) -> None:
    log, case = Log(job.settings), job.case
    if not (job.settings.log_command or job.settings.log_level or log.shows_calls):
        return
    if case.problem and case.entry.op:
        line = session.registry.operation(case.entry.op).format(case.problem)
        log.command("run", case.entry.op, line, case.solver, case.params)
    log.at(
        Level.INFO, f"{case.solver or case.name}: {len(plan.steps)} steps, workspace {plan.workspace} bytes"
    )
    if log.shows_calls:
        for step in plan.steps:
            log.write("\n".join(_launch(step)) if isinstance(step, Launch) else _fill(step))
    for kernel in dict.fromkeys(launch.kernel for launch in plan.launches):
        log.at(Level.TRACE, " ".join(map(str, (kernel.name, "is in", *kernel.files, *kernel.flags))))


def _launch(launch: Launch) -> Iterator[str]:
    yield f"launch {launch.kernel.name}, global {launch.global_size}, local {launch.local_size}"
    declared = [arg.name for arg in launch.kernel.args or ()]
    for index, value in enumerate(launch.args):
        name = value.name or (declared[index] if index < len(declared) else f"argument {index}")
        yield f"  {index}: {name} = {_decoded(value)}"


def _fill(fill: Fill) -> str:
    return f"fill {_range(fill.buffer, fill.offset, fill.bytes)} with {fill.value}"


def _decoded(value: Value) -> str:
    if isinstance(value, Pointer):
        return f"{_range(value.buffer, value.offset, value.bytes)} ({value.access})"
    if isinstance(value, ImageSampler):
        return f"a sampler, {value.addressing}, {value.filter}"
    if isinstance(value, Local):
        return f"{value.bytes} bytes of local memory"
    if isinstance(value, Scalar):
        lanes = ", ".join(_number(lane, value.type) for lane in value.lanes)
        return f"({lanes})" if len(value.lanes) > 1 else lanes
    members = (f"{f'{one.name} = ' * bool(one.name)}{_decoded(one)}" for one in value.fields)
    return f"{{{', '.join(members)}}}"


def _number(value: float, type: str) -> str:
    """As the kernel gets it: a float given as 1 is 1.0."""
    import numpy as np

    scalar = parse_type(type).scalar
    if scalar.is_integer or not isinstance(value, int | float | np.number) or abs(value) > scalar.bounds[1]:
        return str(int(value) if isinstance(value, bool) else value)
    return str(np.dtype("float32" if scalar.carrier else scalar.numpy).type(value))


def _range(buffer: str, offset: int, size: int | None) -> str:
    if not offset and size is None:
        return f"buffer {buffer}"
    return f"bytes {offset} to {'the end' if size is None else offset + size} of buffer {buffer}"
