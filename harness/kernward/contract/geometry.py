"""Work sizes and local memory, against the kernel and the limits."""

import math
import numbers
from collections.abc import Iterator, Sequence

from kernward.formats.sources import current_source
from kernward.model.devices import Limits
from kernward.model.findings import Code, Finding
from kernward.model.plans import Launch
from kernward.model.signatures import Format, Signature


def check_geometry(
    kernel: str,
    global_size: Sequence[int],
    local_size: Sequence[int] | None,
    signature: Signature | None,
    limits: Limits,
) -> Iterator[Finding]:
    for cause, hint in _size_faults(global_size, local_size, signature, limits):
        sizes = (
            f"global {list(global_size)}, local {list(local_size) if local_size else 'left to the driver'}"
        )
        yield Finding(
            code=Code.GEOMETRY, message=f"{kernel}: {cause}", kernel=kernel, actual=sizes, hint=hint
        )


def _size_faults(
    whole: Sequence[int], group: Sequence[int] | None, signature: Signature | None, limits: Limits
) -> Iterator[tuple[str, str]]:
    required = signature.required_local if signature else None
    if not 1 <= len(whole) <= 3:
        yield f"the launch has {len(whole)} dimensions, and a device takes 1 to 3", ""
    elif not all(
        isinstance(size, numbers.Integral) and 0 < size < 2**64 for size in (*whole, *(group or ()))
    ):
        yield "work sizes must be positive integers", ""
    elif group is None:
        if required:
            yield f"the kernel requires the local size {list(required)}, and none is given", "pass it"
    elif len(group) != len(whole):
        yield f"the global size has {len(whole)} dimensions, the local size {len(group)}", ""
    else:
        if required and (*group, 1, 1)[:3] != required:
            yield f"the kernel requires the local size {list(required)}, the launch has {list(group)}", ""
        if signature and signature.max_work_group and math.prod(group) > signature.max_work_group:
            most = signature.max_work_group
            yield f"a group has {math.prod(group)} work-items, the kernel allows {most}", "use smaller groups"
        yield from _limit_faults(whole, group, limits)


def _limit_faults(whole: Sequence[int], group: Sequence[int], limits: Limits) -> Iterator[tuple[str, str]]:
    too_many = limits.work_group is not None and math.prod(group) > limits.work_group
    if too_many:
        yield (
            f"a group has {math.prod(group)} work-items, the limit is {limits.work_group}",
            "use smaller groups",
        )
    for axis, (size, step) in enumerate(zip(whole, group, strict=True)):
        if size % step:
            yield (
                f"the global size {size} is not a multiple of the local size {step} in dimension {axis}",
                f"round it up to {size + -size % step}, and check bounds in the kernel",
            )
        if limits.work_items and step > limits.work_items[axis] and not too_many:
            yield (
                f"a group has {step} work-items in dimension {axis}, the limit is {limits.work_items[axis]}",
                "",
            )
        if limits.groups and size // step > limits.groups[axis]:
            yield f"dimension {axis} has {size // step} groups, the limit is {limits.groups[axis]}", ""


def check_default_group(launch: Launch, signature: Signature | None, limits: Limits) -> Iterator[Finding]:
    """For a GPU whose compiler is not at hand. The device's own reports this bound in the signature."""
    most, items = limits.opencl_work_group, math.prod(launch.local_size or ())
    if not (most and signature and signature.format is Format.OPENCL) or signature.required_local:
        return
    if most < items <= (signature.max_work_group or items) and items <= (limits.work_group or items):
        kernel = launch.kernel
        # Only AMD's compiler reports that attribute, so any mention of it lifts the bound.
        if not current_source(signature.file, kernel.flags).bounds_groups:
            yield Finding(
                code=Code.GEOMETRY,
                message=f"{kernel.name}: a group has {items} work-items, the limit is {most} for an OpenCL C "
                "kernel that states no size",
                kernel=kernel.name,
                hint="use smaller groups, or give the kernel __attribute__((reqd_work_group_size(X, Y, Z)))",
            )


def check_local_memory(
    kernel: str, passed: Sequence[int], signature: Signature | None, limits: Limits
) -> Iterator[Finding]:
    """`passed` holds the bytes of each local argument."""
    own = signature.local_memory if signature else 0
    total = own + sum(passed)
    if any(size < 1 for size in passed):
        yield Finding(
            code=Code.LOCAL_MEMORY, message=f"{kernel}: a local argument has no bytes", kernel=kernel
        )
    if limits.local_memory is not None and total > limits.local_memory:
        yield Finding(
            code=Code.LOCAL_MEMORY,
            message=f"{kernel} needs {total} bytes of local memory, the limit is {limits.local_memory}",
            kernel=kernel,
            expected=f"at most {limits.local_memory} bytes",
            actual=f"{own} in the kernel and {sum(passed)} in arguments",
            hint="use a smaller tile",
        )
