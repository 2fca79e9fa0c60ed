"""The names and types of kernels' parameters, from the DWARF that a compiler wrote."""

import io
from dataclasses import dataclass, replace
from typing import Any

from elftools.elf.elffile import ELFFile

from kernward.formats.cxx_types import number_named
from kernward.model.signatures import Kind, Parameter
from kernward.model.types import SCALARS

_POINTER_SIZE = 8
_POINTERS = ("DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")
# NVIDIA's compiler leaves `restrict` out, so its debug build has `volatile` in that word's place.
_QUALIFIERS = {
    "DW_TAG_const_type": "const",
    "DW_TAG_restrict_type": "restrict",
    "DW_TAG_volatile_type": "restrict",
}
_KINDS = {2: "unsigned", 4: "float", 5: "signed", 6: "signed", 7: "unsigned", 8: "unsigned", 16: "unsigned"}
"""By DWARF's encoding of a base type."""
_OWN_TYPES = {
    "opencl_half": ("half", 1),
    "opencl_uint4": ("uint", 4),
    "opencl_long4": ("long", 4),
    "opencl_ulong16": ("ulong", 16),
}
"""Those of opencl_c.h."""


@dataclass(frozen=True)
class Described:
    name: str
    line: int
    params: tuple[Parameter, ...]


@dataclass(frozen=True)
class _Type:
    entry: Any
    """What is left without qualifiers and typedefs. None for void."""
    names: tuple[str, ...]
    """Each typedef on the way, and then its own name."""
    qualifiers: frozenset[str]


def functions(binary: bytes) -> dict[str, Described]:
    """By symbol."""
    elf = ELFFile(io.BytesIO(binary))
    if not elf.get_section_by_name(".debug_info"):
        return {}
    found = {}
    # pyelftools knows neither vendor's relocations, and only addresses need them.
    for unit in elf.get_dwarf_info(relocate_dwarf_sections=False).iter_CUs():
        for entry in unit.iter_DIEs():
            if entry.tag == "DW_TAG_subprogram" and {"DW_AT_low_pc", "DW_AT_ranges"} & set(entry.attributes):
                name = _text(entry, "name")
                symbol = _text(entry, "linkage_name") or _text(entry, "MIPS_linkage_name") or name
                found[symbol] = Described(name, _value(entry, "decl_line") or 0, _parameters(entry))
    return found


def _parameters(function: Any) -> tuple[Parameter, ...]:
    return tuple(_parameter(one) for one in function.iter_children() if one.tag == "DW_TAG_formal_parameter")


def _parameter(entry: Any) -> Parameter:
    name, own = _text(entry, "name"), _type_of(entry)
    if own.entry is None or own.entry.tag not in _POINTERS:
        return _by_value(name, own)
    pointee = _type_of(own.entry)
    element = _by_value(name, pointee)
    return replace(
        element,
        kind=Kind.BUFFER,
        size=_POINTER_SIZE,
        type_name=own.names[0] if own.names else f"{element.type_name}*",
        space="global",
        const="const" in pointee.qualifiers,
        restrict="restrict" in own.qualifiers,
    )


def _by_value(name: str, described: _Type) -> Parameter:
    entry, names = described.entry, described.names
    size = _value(entry, "byte_size") or 0 if entry else 0
    spelled = names[0].removeprefix("opencl_") if names else "void"
    opaque = Parameter(name=name, kind=Kind.BYTES, size=size, type_name=spelled)
    number = replace(opaque, kind=Kind.SCALAR)
    if entry is None or entry.tag == "DW_TAG_unspecified_type":
        return replace(opaque, scalar="void")
    if entry.tag in _POINTERS:
        return replace(opaque, type_name=f"{_by_value(name, _type_of(entry)).type_name}*")
    if entry.tag == "DW_TAG_enumeration_type":
        return replace(number, scalar=_scalar("signed", size), signless=True)
    if entry.tag == "DW_TAG_base_type":
        scalar = number_named(names[-1])[0] or _scalar(_KINDS.get(_value(entry, "encoding"), ""), size)
        return replace(number, scalar=scalar, signless=names[-1] == "bool")
    own = names[-1] if names else ""
    scalar, lanes = _OWN_TYPES.get(own) or number_named(own.replace("U>", "u>"))
    if scalar and size >= SCALARS[scalar].size * lanes:
        return replace(number, scalar=scalar, lanes=lanes)
    # A wrapper of one narrow number, such as an 8-bit float, is passed as its bits.
    return opaque if size <= 2 and spelled.startswith("__") else replace(opaque, kind=Kind.STRUCT)


def _scalar(kind: str, size: int) -> str | None:
    names = ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double")
    return next((name for name in names if (SCALARS[name].kind, SCALARS[name].size) == (kind, size)), None)


def _type_of(entry: Any) -> _Type:
    names, qualifiers = [], set()
    while (entry := _referred(entry, "type")) is not None:
        if name := _text(entry, "name"):
            names.append(name)
        if entry.tag in _QUALIFIERS:
            qualifiers.add(_QUALIFIERS[entry.tag])
        elif entry.tag != "DW_TAG_typedef":
            break
    return _Type(entry, tuple(names), frozenset(qualifiers))


def _holder(entry: Any, attribute: str) -> Any:
    """A definition leaves to its declaration whatever the two have in common."""
    while entry is not None and f"DW_AT_{attribute}" not in entry.attributes:
        link = next(
            (one for one in ("DW_AT_abstract_origin", "DW_AT_specification") if one in entry.attributes), ""
        )
        entry = entry.get_DIE_from_attribute(link) if link else None
    return entry


def _referred(entry: Any, attribute: str) -> Any:
    holder = _holder(entry, attribute)
    return holder.get_DIE_from_attribute(f"DW_AT_{attribute}") if holder else None


def _value(entry: Any, attribute: str) -> Any:
    holder = _holder(entry, attribute)
    return holder.attributes[f"DW_AT_{attribute}"].value if holder else None


def _text(entry: Any, attribute: str) -> str:
    return str((_value(entry, attribute) or b"").decode(errors="replace"))
