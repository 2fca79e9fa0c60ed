"""One recorded launch, put to the contract checks. What they do not explain is left to the driver's word."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kernward.contract.check import UNSET, check_observed, check_resources
from kernward.contract.comparison import Comparison
from kernward.contract.parameters import POINTER_SIZE, Observed
from kernward.model import plans
from kernward.model.devices import Limits
from kernward.model.findings import Code, Finding, errors
from kernward.model.plans import Launch, Pointer
from kernward.model.signatures import Format, Kind, Parameter, Signature
from kernward.tracing import statuses
from kernward.tracing.calls import PENDING
from kernward.tracing.decoding import describe_buffer, describe_value
from kernward.tracing.objects import Argument, Form, Kernel, Launched, Mode, Packed, Program, Resource
from kernward.tracing.packed import size_hint, stale_pointers, unpacked
from kernward.tracing.signatures import saved

_MOST_EXTRA = 64
_ANYTHING = Parameter(name="", kind=Kind.BYTES, size=0, type_name="?")
_NEWER_LANGUAGE = re.compile(r"-cl-std=CL(?!1)", re.IGNORECASE)
_HANDLES = (Kind.BUFFER, Kind.IMAGE, Kind.SAMPLER, Kind.OTHER)


def observed_arguments(kernel: Kernel, params: Sequence[Parameter]) -> list[Observed]:
    """By position. A wild index is left out, and so to the driver's refusal."""
    last = max((index for index in kernel.arguments if index < len(params) + _MOST_EXTRA), default=-1)
    return [
        _observed(kernel.arguments[index], params[index] if index < len(params) else None)
        if index in kernel.arguments
        else UNSET
        for index in range(max(last + 1, len(params)))
    ]


def is_stranger(argument: Argument, wanted: Parameter) -> bool:
    """Whether the driver took as a handle something that the record does not know as one."""
    return (
        wanted.kind in _HANDLES and not argument.status and not argument.resource and argument.like_an_address
    )


def _observed(argument: Argument, wanted: Parameter | None) -> Observed:
    seen = _as_passed(argument, wanted)
    if wanted and wanted.maybe_pointer and seen.kind is not Kind.BYTES:
        return Observed(Kind.BUFFER, seen.size, seen.text, seen.view)
    return seen


def _as_passed(argument: Argument, wanted: Parameter | None) -> Observed:
    size = argument.size
    if argument.resource:
        return _resource(argument.resource)
    if argument.mode == Mode.SHARED_POINTER:
        return Observed(Kind.BUFFER, size, f"SVM pointer {int.from_bytes(argument.data, sys.byteorder):#x}")
    null = size == POINTER_SIZE and (argument.mode == Mode.NO_VALUE or argument.word == 0)
    if null and wanted and wanted.kind is Kind.BUFFER:
        return Observed(Kind.BUFFER, size, "NULL")
    if argument.mode == Mode.NO_VALUE:
        return Observed(Kind.LOCAL, size, f"{size} bytes of local memory")
    if wanted and is_stranger(argument, wanted):
        return Observed(wanted.kind, size, f"handle {argument.word:#x}")
    return Observed(
        Kind.BYTES, size, describe_value(argument.data * (argument.mode != Mode.UNREAD), size, wanted)
    )


def _resource(resource: Resource) -> Observed:
    if resource.kind is not Kind.BUFFER:
        noun = "pipe" if resource.kind is Kind.OTHER else resource.kind
        return Observed(resource.kind, POINTER_SIZE, f"{noun} {resource.number}")
    name = f"buffer {resource.number}"
    text = describe_buffer(resource)
    # Only a write-only buffer is known to be meant for output.
    view = Pointer(buffer=name, access="out", offset=resource.origin or 0, bytes=resource.size)
    return Observed(Kind.BUFFER, POINTER_SIZE, text, view if resource.access == "write-only" else None)


def compare(kernel: Kernel, signature: Signature | None, packed: Packed | None = None) -> Comparison:
    """Without a signature, the driver's count of the arguments stands in, and their types are open."""
    if packed:
        named = plans.Kernel(source=signature.file if signature else Path(), name=kernel.name)
        passed = unpacked(packed, signature.params) if signature else []
        return Comparison(Launch(kernel=named, args=()), signature, {}, passed)
    observed = observed_arguments(
        kernel, signature.params if signature else [_ANYTHING] * (kernel.count or 0)
    )
    if signature is None:
        params = tuple(replace(_ANYTHING, size=one.size) for one in observed[: kernel.count])
        signature = Signature(
            name=kernel.name, file=saved(kernel.program), format=Format.OPENCL, params=params
        )
        observed = [one if one is UNSET else Observed(Kind.BYTES, one.size, one.text) for one in observed]
    launch = Launch(kernel=plans.Kernel(source=signature.file, name=kernel.name), args=(), global_size=())
    return Comparison(launch, signature, {}, observed)


def check_arguments(kernel: Kernel, comparison: Comparison, complete: bool) -> list[Finding]:
    found = check_observed(comparison, complete)
    return found if errors(found) else [*found, *_doubtful_arguments(kernel, comparison)]


def check_launched(launched: Launched, signature: Signature | None, limits: Limits) -> list[Finding]:
    kernel, status = launched.kernel, launched.status
    comparison = compare(kernel, signature, launched.packed)
    if launched.packed:
        found = _check_packed(launched.packed, comparison)
    else:
        found = check_arguments(kernel, comparison, complete=bool(status) or not launched.by_extension)
    found += check_sizes(launched, comparison, limits)
    if status < 0 and not errors(found):
        message = f"the driver refused the launch of {kernel.name}: {statuses.name_of(status)}"
        found.append(
            Finding(
                code=statuses.code_of(status),
                message=message,
                kernel=kernel.name,
                place=comparison.place,
                actual=describe_sizes(launched),
            )
        )
    return found


def _check_packed(packed: Packed, comparison: Comparison) -> list[Finding]:
    found = [
        replace(one, hint=f"{size_hint(packed, comparison.declared)}; {one.hint}")
        if one.code is Code.ARG_COUNT
        else one
        for one in check_observed(comparison)
    ]
    return found if errors(found) else [*found, *comparison.findings(stale_pointers(packed, comparison))]


def check_sizes(launched: Launched, comparison: Comparison, limits: Limits) -> list[Finding]:
    if packed := launched.packed:
        launch = replace(comparison.launch, global_size=launched.sizes.whole, local_size=launched.sizes.group)
        return check_resources(
            replace(comparison, launch=launch), [packed.shared] * bool(packed.shared), limits
        )
    signature, arguments = comparison.signature, launched.kernel.arguments
    assert signature is not None
    if not launched.status and signature.format.is_source:
        # It was worked out for another build, and the driver has the last word.
        signature = replace(signature, max_work_group=None)
    whole, group = _effective_sizes(launched, signature)
    launch = replace(comparison.launch, global_size=whole, local_size=group)
    local = [
        arguments[index].size
        for index, (wanted, given) in enumerate(zip(comparison.declared, comparison.passed, strict=False))
        if wanted.kind is given.kind is Kind.LOCAL
    ]
    return check_resources(replace(comparison, launch=launch, signature=signature), local, limits)


def describe_sizes(launched: Launched) -> str:
    _, whole, group, offset = launched.sizes
    if launched.packed and group:
        grid, shared = (
            [size // max(step, 1) for size, step in zip(whole, group, strict=True)],
            launched.packed.shared,
        )
        return f"grid {grid}, block {list(group)}" + f", shared {shared}" * bool(shared)
    text = f"global {list(whole)}, local {'left to the driver' if group is None else list(group)}"
    return f"{text}, offset {list(offset)}" if offset and any(offset) else text


def _effective_sizes(
    launched: Launched, signature: Signature
) -> tuple[tuple[int, ...], tuple[int, ...] | None]:
    """The sizes as OpenCL 1.2, which the rules follow, would have them. Later versions allow more."""
    dimensions, whole, group, _ = launched.sizes
    if dimensions > 3:
        return (1,) * min(dimensions, 1 << 10), None
    if not launched.status:
        if group is None and signature.required_local:
            group = signature.required_local[:dimensions]
        if not whole or 0 in whole:  # An empty launch.
            whole = group or (1,) * dimensions
    ragged = launched.status != statuses.INVALID_WORK_GROUP_SIZE and _may_be_ragged(launched.kernel.program)
    if ragged and group and all(group) and whole:
        whole = tuple(size + -size % step for size, step in zip(whole, group, strict=True))
    return whole, group


def _may_be_ragged(program: Program) -> bool:
    """Whether the last work-group may be smaller than the others."""
    if program.units:
        return any(map(_may_be_ragged, program.units))
    if program.form is not Form.SOURCE:
        return True
    return bool(_NEWER_LANGUAGE.search(program.options)) and "-cl-uniform-work" not in program.options


def _doubtful_arguments(kernel: Kernel, comparison: Comparison) -> Iterator[Finding]:
    for index, argument in kernel.arguments.items():
        label = comparison.label(index)
        if argument.status not in (0, PENDING):
            code, warning = statuses.code_of(argument.status), False
            cause = f"the driver refused {argument.size} bytes for it: {statuses.name_of(argument.status)}"
        elif index < len(comparison.declared) and is_stranger(argument, comparison.declared[index]):
            code, warning = Code.ARG_TYPE, True
            cause = "its handle has been released, or was made unseen"
        else:
            continue
        yield Finding(
            code=code,
            message=f"{kernel.name}, {label}: {cause}",
            kernel=kernel.name,
            subject=label,
            place=comparison.place,
            warning=warning,
        )
