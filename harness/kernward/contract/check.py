"""The whole contract check: of a plan, and of the arguments that a traced host passed."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from kernward.contract import arguments, pointers
from kernward.contract.comparison import Comparison, Fault
from kernward.contract.geometry import check_default_group, check_geometry, check_local_memory
from kernward.contract.parameters import Observed
from kernward.formats.lint import lint
from kernward.messages import unknown
from kernward.model.devices import Limits
from kernward.model.findings import Code, Finding, errors, in_order
from kernward.model.operations import Storage, Tensor
from kernward.model.plans import Fill, Kernel, Launch, Local, Plan, Pointer
from kernward.model.signatures import Format, Kind, Signature
from kernward.model.types import element_type

_lint = functools.lru_cache(maxsize=256)(lint)


def storage_of(tensors: Sequence[Tensor], plan: Plan) -> dict[str, Storage]:
    """Every buffer that the plan's steps may name."""
    listed: list[Storage] = [*tensors, *plan.scratch]
    return {one.name: one for one in listed}


def check_plan(
    plan: Plan,
    buffers: Mapping[str, Storage],
    signatures: Mapping[Kernel, Sequence[Signature]],
    limits: Limits,
    alignment: int,
) -> tuple[Finding, ...]:
    """A kernel has a signature for each architecture that it comes in, and none if it could not be loaded."""
    found: dict[tuple[Code, str, str, str, bool], Finding] = {}
    for step in plan.steps:
        if isinstance(step, Fill):
            findings = list(_check_fill(step, buffers))
        else:
            versions: Sequence[Signature | None] = signatures[step.kernel] or [None]
            findings = [
                each for one in versions for each in check_launch(step, one, buffers, limits, alignment)
            ]
        # A plan that repeats a launch for each image would otherwise repeat its fault as often.
        for finding in findings:
            found.setdefault(
                (finding.code, finding.kernel, finding.subject, finding.place, finding.warning), finding
            )
    return in_order([*found.values(), *(() if errors(found.values()) else _never_written(plan, buffers))])


def _never_written(plan: Plan, buffers: Mapping[str, Storage]) -> Iterator[Finding]:
    """An output that both the declaration and the launch call an input: each agrees with the other."""
    written = {step.buffer for step in plan.steps if isinstance(step, Fill)}
    uses = [(launch, one) for launch in plan.launches for one in launch.args if isinstance(one, Pointer)]
    written |= {pointer.buffer for _, pointer in uses if pointer.access != "in"}
    for name, launch in {pointer.buffer: launch for launch, pointer in uses}.items():
        if name in buffers and buffers[name].access in ("out", "inout") and name not in written:
            yield Finding(
                code=Code.ARG_ACCESS,
                message=f"{launch.kernel.name}: the output {name} is only ever passed as an input",
                kernel=launch.kernel.name,
                subject=name,
                place=str(launch.kernel.files[0]),
                hint='declare it and pass it with access="out"',
            )


def check_launch(
    launch: Launch,
    signature: Signature | None,
    buffers: Mapping[str, Storage],
    limits: Limits,
    alignment: int,
) -> list[Finding]:
    comparison = Comparison(launch, signature, buffers)
    faults = list(arguments.agreement(comparison))
    if signature is not None or launch.kernel.args is not None:
        # Once the count is wrong, later positions mean nothing, and more findings would only bury it.
        shape = list(arguments.count(comparison))
        if not shape:
            shape = [
                *arguments.types(comparison),
                *arguments.order(comparison),
                *arguments.ranges(comparison),
            ]
            faults += [*pointers.access(comparison), *pointers.aliasing(comparison)]
        shape += pointers.views(comparison, alignment)
        if all(fault.warning for fault in shape):
            faults += pointers.extents(comparison)
        faults += shape
    local_arguments = [value.bytes for value in launch.args if isinstance(value, Local)]
    local_arguments += [launch.shared] * bool(launch.shared)
    found = [*comparison.findings(faults), *check_resources(comparison, local_arguments, limits)]
    if launch.shared and signature and signature.format is Format.OPENCL:
        refusal = Finding(
            code=Code.LOCAL_MEMORY,
            message=f"{comparison.name}: OpenCL C has no dynamic shared memory",
            kernel=comparison.name,
            place=comparison.place,
            hint="drop `shared`, and pass a `local` argument",
        )
        found.append(refusal)
    return found


def check_resources(comparison: Comparison, local_arguments: Sequence[int], limits: Limits) -> list[Finding]:
    """Work sizes, local memory, and the kernel's own metadata."""
    name, launch, signature = comparison.name, comparison.launch, comparison.signature
    placeless = (
        *check_geometry(name, launch.global_size, launch.local_size, signature, limits),
        *check_default_group(launch, signature, limits),
        *check_local_memory(name, local_arguments, signature, limits),
    )
    return [
        *(replace(finding, place=comparison.place) for finding in placeless),
        *(_lint(signature) if signature and not signature.format.is_source else ()),
    ]


def _check_fill(fill: Fill, buffers: Mapping[str, Storage]) -> Iterator[Finding]:
    def finding(code: Code, cause: str) -> Finding:
        return Finding(code=code, message=f"a fill of {fill.buffer}: {cause}", subject=fill.buffer)

    storage = buffers.get(fill.buffer)
    if storage is None:
        yield finding(Code.BUFFER_SIZE, unknown("buffer", fill.buffer, buffers))
        return
    element = element_type(fill.type) if fill.type else storage.element
    end = storage.nbytes if fill.bytes is None else fill.offset + fill.bytes
    if not 0 <= fill.offset < end <= storage.nbytes:
        yield finding(Code.BUFFER_SIZE, f"it covers bytes {fill.offset} to {end} of {storage.nbytes}")
    if fill.offset % element.size or end % element.size:
        yield finding(Code.ARG_RANGE, f"bytes {fill.offset} to {end} are not whole {element.name} elements")
    if not element.holds(fill.value):
        yield finding(Code.ARG_RANGE, f"{fill.value} does not fit {element.name}; give the fill a type")
    if storage.access == "in":
        yield finding(Code.ARG_ACCESS, "it is an input of the problem")


UNSET = Observed(Kind.BYTES, 0, "-")


def check_observed(comparison: Comparison, complete: bool = True) -> list[Finding]:
    """`observed` has `UNSET` wherever the host set nothing, which is a fault only if it is `complete`."""
    faults = list(arguments.count(comparison))
    unset = [index for index, value in enumerate(comparison.values) if value is UNSET]
    if not faults:
        faults += [fault for fault in arguments.types(comparison) if fault.index not in unset]
        faults += _suspicions(comparison)
    if complete:
        hint = "set every declared argument before the launch"
        never_set = (index for index in unset if index < len(comparison.declared))
        faults += [
            comparison.fault(Code.ARG_COUNT, i, "it is never set", "never set", hint) for i in never_set
        ]
    return list(comparison.findings(faults))


def _suspicions(comparison: Comparison) -> Iterator[Fault]:
    """A buffer's flags only hint at what a launch does with it, and say nothing of the part that it uses."""
    for fault in pointers.access(comparison):
        # A compiler lets no source write through a const pointer. Metadata can be simply wrong.
        if comparison.assembly:
            yield fault
        else:
            cause = "a const argument is given a write-only buffer, and reading one is undefined"
            yield replace(comparison.fault(fault.code, fault.index, cause, "write-only"), warning=True)
    yield from (replace(fault, hint="", warning=True) for fault in pointers.aliasing(comparison))
