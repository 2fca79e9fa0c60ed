"""The packed arguments of a launch through CUDA or HIP, held against the kernel's declaration."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from kernward.contract.comparison import Comparison, Fault
from kernward.contract.parameters import POINTER_SIZE, Observed
from kernward.model.findings import Code
from kernward.model.signatures import BY_VALUE, Kind, Parameter, is_never_read
from kernward.tracing.decoding import describe_buffer, describe_value
from kernward.tracing.objects import Packed

_MOST_EXTRA = 64
_WORD = 4
_VECTOR = 16


def unpacked(packed: Packed, params: Sequence[Parameter]) -> list[Observed]:
    """The declared arguments that are wholly there, and then whatever data lies past the last."""
    data = packed.data
    if data is None:
        return [Observed(_kind(one), one.size, "not read") for one in params]
    pointers = {one.position: one for one in packed.pointers}

    def at(offset: int, size: int, wanted: Parameter | None) -> Observed:
        text = describe_value(data[offset : offset + size], size, wanted)
        if size == POINTER_SIZE and (pointer := pointers.get(offset)):
            text = describe_buffer(pointer.buffer) + ", freed" * pointer.freed
        elif wanted and wanted.kind is Kind.BUFFER:
            address = int.from_bytes(data[offset : offset + size], "little")
            text = hex(address) if address else "NULL"
        return Observed(_kind(wanted) if wanted else Kind.BYTES, size, text)

    missing = [one for one in params if _end(one) > len(data)]
    if all(one.padding and is_never_read(one.name) for one in missing):
        missing = []
    observed = [at(one.offset or 0, one.size, one) for one in params[: len(params) - len(missing)]]
    offset, last = max(map(_end, params), default=0), len(data.rstrip(b"\0"))
    if packed.by_host and last > _padded_end(params):
        while offset < last and len(observed) < len(params) + _MOST_EXTRA:
            wide = offset in pointers
            size = min(POINTER_SIZE if wide else _WORD, len(data) - offset)
            observed.append(at(offset, size, None))
            offset += size
    return observed


def size_hint(packed: Packed, params: Sequence[Parameter]) -> str:
    """Bytes have no count of their own, so the finding's rests on these."""
    end = max(map(_end, params), default=0)
    return f"the kernel's arguments take {end} bytes, and the host's buffer has {len(packed.data or b'')}"


def stale_pointers(packed: Packed, comparison: Comparison) -> Iterator[Fault]:
    for index, _, buffer, freed in packed.pointers:
        if not freed or index is None or index >= len(comparison.declared):
            continue
        wanted = comparison.declared[index]
        # With no type to go by, the very address of an allocation is still no coincidence.
        if wanted.kind is Kind.BUFFER or (
            wanted.maybe_pointer and wanted.type_name[:1] in ("", ".") and not buffer.origin
        ):
            cause = (
                f"it points into {describe_buffer(replace(buffer, origin=None))}, which the host had freed"
            )
            yield comparison.fault(Code.ARG_POINTER, index, cause, "freed", "free it after its last use")


def _kind(wanted: Parameter) -> Kind:
    """Bytes can stand for anything."""
    return Kind.BYTES if wanted.kind in BY_VALUE else wanted.kind


def _end(parameter: Parameter) -> int:
    return (parameter.offset or 0) + parameter.size


def _padded_end(params: Sequence[Parameter]) -> int:
    """The size of a struct of these arguments. Hosts leave its padding unset."""
    alignment = max((min(one.size & -one.size, _VECTOR) for one in params), default=1)
    gaps = any(_end(one) < (later.offset or 0) for one, later in pairwise(params))
    if gaps and len(params) > 2 and all((one.offset or 0) % _VECTOR == 0 for one in params):
        alignment = _VECTOR  # Some assembly kernels give every argument that much.
    end = max(map(_end, params), default=0)
    return end + -end % max(alignment, 1)
