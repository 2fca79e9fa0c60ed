"""An AMDGPU kernel's descriptor, by which the hardware starts it, from its bytes or its directives."""

import re
import struct
from collections.abc import Mapping

from kernward.model.signatures import Descriptor

_FIELDS = struct.Struct("<III44xH6x")
SIZE = _FIELDS.size
_WAVE32 = 1 << 10


def from_bytes(data: memoryview, arch: str) -> Descriptor:
    local, private, segment, properties = _FIELDS.unpack(data)
    return Descriptor(
        local_memory=local,
        private_memory=private,
        segment_size=segment or None,
        wavefront=(32 if properties & _WAVE32 else 64) if _has_two_sizes(arch) else None,
    )


def from_directives(values: Mapping[str, str]) -> Descriptor:
    """From what follows `.amdhsa_` in each line of a block. What only the assembler can work out is None."""

    def number(name: str) -> int | None:
        text = values.get(name, "0")
        return int(text, 0) if re.fullmatch(r"0|[1-9][0-9]{0,9}|0[xX][0-9a-fA-F]{1,8}", text) else None

    # Without this directive, the size depends on the assembler's options and even on its version.
    wave32 = number("wavefront_size32") if "wavefront_size32" in values else None
    return Descriptor(
        local_memory=number("group_segment_fixed_size"),
        private_memory=number("private_segment_fixed_size"),
        segment_size=number("kernarg_size") or None,
        wavefront=None if wave32 is None else 32 if wave32 else 64,
    )


def _has_two_sizes(arch: str) -> bool:
    """Earlier processors have wavefronts of 64 alone, and gfx125x of 32."""
    return re.match(r"gfx1[0-2]", arch) is not None and not re.match(r"gfx12-?5", arch)
