"""Findings about a program's own memory: changed zones, faults, poison, and copies that leave a buffer."""

from collections.abc import Callable

from kernward.messages import counted
from kernward.model.findings import Code, Finding
from kernward.model.signatures import Signature
from kernward.tracing import statuses
from kernward.tracing.objects import (
    Allocation,
    Faulted,
    Kernel,
    MemoryEvent,
    Overreached,
    Poisoned,
    Strayed,
    Trace,
    Use,
)

SignatureOf = Callable[[Kernel], Signature | None]
_TRANSFERS = ("a copy from", "a copy to", "a fill of", "a map of")
_LISTED = 12


def damage(event: MemoryEvent, signature_of: SignatureOf, failed: bool) -> Finding:
    """`failed` says that the program itself ended in failure."""
    if isinstance(event, Strayed):
        return _strayed(event, signature_of)
    if isinstance(event, Poisoned):
        return _poisoned(event, signature_of, failed)
    return _faulted(event, signature_of) if isinstance(event, Faulted) else _overreached(event)


def _named(buffer: Allocation) -> str:
    return f"buffer {buffer.number} ({buffer.size} bytes)"


def _argument(use: Use, signature: Signature | None) -> str:
    if use.argument is None:
        return ""
    name = "".join(one.name for one in (signature.params if signature else ())[use.argument :][:1])
    return f"argument {use.argument} ({name})" if name else f"argument {use.argument}"


def _about(
    use: Use | None, signature_of: SignatureOf, code: Code, cause: str, hint: str, warning: bool = False
) -> Finding:
    if use is None:
        return Finding(code=code, message=cause, hint=hint, warning=warning)
    signature = signature_of(use.kernel)
    argument = _argument(use, signature)
    return Finding(
        code=code,
        message=f"{use.kernel.name}, launch {use.launch}{f', {argument}' * bool(argument)}: {cause}",
        kernel=use.kernel.name,
        subject=argument,
        place=str(signature.file) if signature and signature.file.name else "",
        hint=hint,
        warning=warning,
    )


def _strayed(event: Strayed, signature_of: SignatureOf) -> Finding:
    buffer = event.buffer
    side = "before the start" if event.offset < 0 else "past the end"
    cause = (
        f"a store {side} of {_named(buffer)} changed {counted(event.size, 'byte')} at offset {event.offset}"
    )
    hint = "check the kernel's bounds, and the size that the host allocates"
    if not event.certain:
        hint += "; a launch that was not watched may have done it"
    return _about(buffer.use, signature_of, Code.OUT_OF_BOUNDS, cause, hint)


def _faulted(event: Faulted, signature_of: SignatureOf) -> Finding:
    name = statuses.name_of(event.status)
    stray = statuses.code_of(event.status) is Code.OUT_OF_BOUNDS
    signature = signature_of(event.use.kernel)
    given = [
        f"{_argument(event.use._replace(argument=index), signature) or 'a buffer'} has {one.size} bytes"
        for index, one in event.buffers[:_LISTED]
    ]
    cause = f"a load or a store left its buffer: {name}" if stray else f"the device failed: {name}"
    hint = "; ".join([*given, *["compute-sanitizer can name the line"] * stray])
    return _about(event.use, signature_of, Code.OUT_OF_BOUNDS if stray else Code.CRASH, cause, hint)


def _poisoned(event: Poisoned, signature_of: SignatureOf, failed: bool) -> Finding:
    buffer, use = event.buffer, event.buffer.first
    where = f"{counted(event.words, 'word')} of {_named(buffer)}, from offset {event.offset}"
    if event.trace is Trace.ZONE:
        origin = _named(event.source) if event.source else "a buffer"
        cause = f"a load from outside {origin} reached the host, in {where}"
        use = event.source.use if event.source else buffer.use
        return _about(use, signature_of, Code.OUT_OF_BOUNDS, cause, "check the bounds of the kernel's loads")
    if event.trace is Trace.POISON:
        cause = f"the host read memory that nothing had written: {where}"
        hint = "that is harmless if it is padding, or if the host ignores it"
        return _about(use, signature_of, Code.UNINITIALISED, cause, hint, warning=True)
    hint = "set the buffer before this kernel or an earlier one reads it; even 0 times a NaN is a NaN"
    if event.trace is Trace.COMPUTED:
        cause = f"the host read results computed from memory that nothing had written: {where}"
        return _about(use, signature_of, Code.UNINITIALISED, cause, hint)
    cause = f"the host read NaNs, which may come from memory that nothing had written: {where}"
    return _about(use, signature_of, Code.UNINITIALISED, cause, hint, warning=not failed)


def _overreached(event: Overreached) -> Finding:
    what = f"{_TRANSFERS[event.kind]} {_named(event.buffer)}"
    if event.freed:
        message, hint = f"{what}, which the host had freed", "free it after its last use"
        return Finding(code=Code.ARG_POINTER, message=message, subject=_TRANSFERS[event.kind], hint=hint)
    return Finding(
        code=Code.BUFFER_SIZE,
        message=f"{what} covers bytes {event.offset} to {event.offset + event.size}",
        subject=f"{_TRANSFERS[event.kind]} {event.buffer.size} bytes",
        hint="allocate more, or copy less",
    )
