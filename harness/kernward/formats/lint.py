"""Where a kernel's metadata contradicts itself."""

from collections import Counter
from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from kernward.formats.errors import place
from kernward.model.findings import Code, Finding, in_order
from kernward.model.signatures import Format, Kind, Parameter, Signature
from kernward.model.types import SCALARS, ArgType

_POINTERS = (Kind.BUFFER, Kind.LOCAL)


class _Flaw(NamedTuple):
    message: str
    subject: str = ""
    expected: str = ""
    actual: str = ""
    hint: str = ""
    warning: bool = False


class _Slot(NamedTuple):
    """The bytes of the argument segment that one argument takes."""

    start: int
    end: int
    label: str
    parameter: Parameter


def lint(signature: Signature) -> tuple[Finding, ...]:
    # A compiler has checked source already, and drivers give its arguments' sizes in their own ways.
    if signature.format.is_source:
        return ()
    labelled = [
        (f"argument {index} ({p.name})" if p.name else f"argument {index}", p)
        for index, p in enumerate(signature.params)
    ]
    labelled += [(parameter.name, parameter) for parameter in signature.hidden]
    slots = [_Slot(p.offset, p.offset + p.size, label, p) for label, p in labelled if p.offset is not None]
    flaws = [
        *(flaw for label, parameter in labelled for flaw in _size(label, parameter, signature.format)),
        *_overlaps(slots),
        *(flaw for slot in slots for flaw in _alignment(slot)),
        *_segment(signature, slots),
        *_resources(signature),
        *_descriptor(signature),
        *_symbol(signature),
        *_duplicates(signature),
    ]
    return in_order(
        Finding(
            code=Code.METADATA,
            kernel=signature.title,
            place=place(signature.file, signature.line),
            **flaw._replace(message=f"{signature.title}: {flaw.message}")._asdict(),
        )
        for flaw in flaws
    )


def _size(label: str, parameter: Parameter, format: Format) -> Iterator[_Flaw]:
    size, name = parameter.size, parameter.name
    # An empty C++ structure or an unsized array takes no room, and compilers still list it.
    if size < 0 or (size == 0 and parameter.kind is not Kind.BYTES):
        yield _Flaw(f"{label} has {size} bytes", name, "at least 1", str(size))
    elif size == 0:
        yield _Flaw(f"{label} has 0 bytes", name, "at least 1", "0", warning=True)
    elif parameter.kind in _POINTERS:
        narrow = format in (Format.PTX, Format.FATBIN) or parameter.space in ("local", "private", "region")
        allowed = (4, 8) if narrow else (8,)
        if parameter.space and (parameter.kind is Kind.LOCAL) != (parameter.space == "local"):
            yield _Flaw(
                f"{label} is a {parameter.kind} argument in the {parameter.space} address space", name
            )
        if size not in allowed:
            yield _Flaw(
                f"{label} is a pointer of {size} bytes", name, " or ".join(map(str, allowed)), str(size)
            )
    elif parameter.scalar and parameter.kind is Kind.SCALAR:
        needed = ArgType(SCALARS[parameter.scalar], parameter.lanes).element_size
        # In C++ three lanes take no room for a fourth.
        if size not in (needed, SCALARS[parameter.scalar].size * parameter.lanes):
            message = f"{label} has {size} bytes, but its type {parameter.type_name} has {needed}"
            yield _Flaw(message, name, str(needed), str(size), "The runtime goes by the size.", warning=True)


def _overlaps(slots: list[_Slot]) -> Iterator[_Flaw]:
    furthest = None
    for slot in sorted((slot for slot in slots if slot.end > slot.start), key=lambda slot: slot.start):
        if furthest and slot.start < furthest.end:
            yield _Flaw(
                f"{slot.label} at offset {slot.start} overlaps {furthest.label}, "
                f"which takes bytes {furthest.start} to {furthest.end - 1}",
                slot.parameter.name,
                f"an offset of {furthest.end} or more",
                str(slot.start),
            )
        if not furthest or slot.end > furthest.end:
            furthest = slot


def _alignment(slot: _Slot) -> Iterator[_Flaw]:
    parameter = slot.parameter
    # A structure's alignment cannot be told from its size.
    # C++ aligns a vector to 16 bytes at most.
    natural = min(parameter.size, 16) if parameter.kind in (*_POINTERS, Kind.SCALAR) else 1
    needed = natural if _power_of_two(parameter.size) else 1
    if slot.start < 0:
        yield _Flaw(f"{slot.label} is at the negative offset {slot.start}", parameter.name)
    elif parameter.align is not None and not _power_of_two(parameter.align):
        yield _Flaw(f"{slot.label} has the alignment {parameter.align}, not a power of two", parameter.name)
    elif slot.start % needed:
        yield _Flaw(
            f"{slot.label} at offset {slot.start} is not aligned to {needed} bytes",
            parameter.name,
            f"a multiple of {needed}",
            str(slot.start),
            "A host that packs a C structure puts it elsewhere.",
            # Hand-written kernels pack pointers so on purpose, and load them a word at a time.
            warning=parameter.padding or slot.start % 4 == 0,
        )


def _segment(signature: Signature, slots: list[_Slot]) -> Iterator[_Flaw]:
    size, align = signature.segment_size, signature.segment_align
    if align is not None and not _power_of_two(align):
        yield _Flaw(f"the kernarg segment has the alignment {align}, not a power of two")
    if size is None:
        return
    past = [slot for slot in slots if slot.end > size]
    real = [slot for slot in past if not slot.parameter.padding]
    if size < 0:
        yield _Flaw(f"the kernarg segment has {size} bytes")
    elif past:
        first, needed = (real or past)[0], max(slot.end for slot in past)
        yield _Flaw(
            f"the kernarg segment has {size} bytes, but the arguments take {needed}: "
            f"{first.label} ends at {first.end}",
            first.parameter.name,
            f"at least {needed}",
            str(size),
            f"Set .kernarg_segment_size to {needed}.",
            warning=not real,
        )


def _resources(signature: Signature) -> Iterator[_Flaw]:
    required, most = signature.required_local, signature.max_work_group
    if signature.local_memory < 0:
        yield _Flaw(f"it declares {signature.local_memory} bytes of local memory")
    if most is not None and most < 1:
        yield _Flaw(f"the maximum work-group size is {most}")
    if required is None:
        return
    spelled = "x".join(map(str, required))
    if min(required) < 1:
        yield _Flaw(f"the required work-group size {spelled} is impossible")
    elif most is not None and 0 < most < prod(required):
        message = f"the required work-group size {spelled} is above its own maximum of {most}"
        yield _Flaw(message, expected=f"at most {most}", actual=str(prod(required)))


def _descriptor(signature: Signature) -> Iterator[_Flaw]:
    """The hardware starts a kernel by its descriptor, and the runtime provides for it by its metadata."""
    if (descriptor := signature.descriptor) is None:
        return
    stated, actual = signature.wavefront, descriptor.wavefront
    if stated and actual and stated != actual:
        message = f"the metadata has wavefronts of {stated}, the descriptor of {actual}"
        hint = "Set .amdhsa_wavefront_size32, and -mwavefrontsize64 for the assembler, as the code needs."
        yield _Flaw(message, "wavefront_size", str(stated), str(actual), hint)
    sizes = {
        "group_segment_fixed_size": (signature.local_memory, descriptor.local_memory),
        "private_segment_fixed_size": (signature.private_memory, descriptor.private_memory),
        "kernarg_segment_size": (signature.segment_size, descriptor.segment_size),
    }
    for key, (stated, actual) in sizes.items():
        # Hand-written descriptors often leave a size at its default of 0, which ROCm does not go by.
        if stated is not None and actual and stated != actual:
            message = f"the metadata's .{key} is {stated}, the descriptor's is {actual}"
            # Too much room does no harm, and the arguments are checked against the metadata's size.
            harmless = stated > actual or key.startswith("kernarg")
            hint = "Make the .amdhsa_kernel block and the metadata agree."
            yield _Flaw(message, key, str(actual), str(stated), hint, warning=harmless)


def _symbol(signature: Signature) -> Iterator[_Flaw]:
    if signature.defined is False:
        yield _Flaw(
            f"the metadata names the symbol {signature.symbol}, for which the file has no code",
            hint="Spell the name alike in the metadata, the code's label and .amdhsa_kernel.",
        )


def _duplicates(signature: Signature) -> Iterator[_Flaw]:
    counts = Counter(parameter.name for parameter in signature.params if not parameter.padding)
    for name, count in counts.items():
        if name and count > 1:
            yield _Flaw(f"{count} arguments are named {name}", name, hint="Position decides.", warning=True)


def _power_of_two(number: int) -> bool:
    return number > 0 and number & (number - 1) == 0
