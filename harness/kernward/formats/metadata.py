"""Signatures from AMDGPU metadata: version 2's keys or the later ones, from YAML or msgpack."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kernward.formats.errors import ReadError
from kernward.messages import unknown
from kernward.model.errors import KernwardError
from kernward.model.signatures import Format, Kind, Parameter, Signature, is_padding
from kernward.model.types import NUMBERS, ArgType, parse_type

V2_XNACK = {"gfx901": "gfx900", "gfx903": "gfx902", "gfx905": "gfx904", "gfx907": "gfx906"}
"""Version 2's names for processors with XNACK on."""

_V2_KEYS = {
    ".name": "Name",
    ".symbol": "SymbolName",
    ".args": "Args",
    ".reqd_workgroup_size": "ReqdWorkGroupSize",
    ".max_flat_workgroup_size": "MaxFlatWorkGroupSize",
    ".group_segment_fixed_size": "GroupSegmentFixedSize",
    ".kernarg_segment_size": "KernargSegmentSize",
    ".kernarg_segment_align": "KernargSegmentAlign",
    ".size": "Size",
    ".type_name": "TypeName",
    ".value_kind": "ValueKind",
    ".value_type": "ValueType",
    ".address_space": "AddrSpaceQual",
    ".access": "AccQual",
    ".actual_access": "ActualAccQual",
    ".is_const": "IsConst",
    ".is_restrict": "IsRestrict",
}
_KINDS = {
    "by_value": Kind.BYTES,
    "global_buffer": Kind.BUFFER,
    "dynamic_shared_pointer": Kind.LOCAL,
    "image": Kind.IMAGE,
    "sampler": Kind.SAMPLER,
    "pipe": Kind.OTHER,
    "queue": Kind.OTHER,
}
_VALUE_TYPES = {
    f"{'i' if scalar.kind == 'signed' else scalar.kind[0]}{8 * scalar.size}": ArgType(scalar)
    for scalar in NUMBERS
}
_NUMBER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64}|(0[0-7]{1,22})|0|[1-9][0-9]{0,19})")
_REMEMBERED = 1 << 15
_parameters: dict[tuple[object, ...], tuple[Parameter, bool]] = {}
_TRUE = ("true", "yes", "on", "y", "1")
_FALSE = ("false", "no", "off", "n", "0")


@dataclass(slots=True)
class _Fields:
    """One table of the metadata, read by the later versions' keys, with each value's type checked."""

    table: dict[Any, Any]
    what: str
    file: Path
    v2: bool
    line: int | None

    def key(self, key: str) -> str:
        return _V2_KEYS.get(key, key) if self.v2 else key

    def error(self, cause: str) -> ReadError:
        return ReadError(self.file, f"{self.what}: {cause}", self.line)

    def _wrong(self, key: str, wanted: str, value: object) -> ReadError:
        found = "a list" if isinstance(value, list) else "a table" if isinstance(value, dict) else repr(value)
        return self.error(f"{self.key(key)} should be {wanted}, not {found}")

    def require(self, *keys: str) -> None:
        for key in keys:
            if self.table.get(self.key(key)) in (None, ""):
                raise self.error(f"{self.key(key)} is missing")

    def text(self, key: str) -> str:
        value = self.table.get(self.key(key), "")
        if not isinstance(value, str):
            raise self._wrong(key, "text", value)
        return value

    def word(self, key: str) -> str:
        """One of a fixed set of words, as the later versions spell it."""
        return _snake_case(self.text(key)) if self.v2 else self.text(key)

    def flag(self, key: str) -> bool:
        value = self.table.get(self.key(key), False)
        spelled = str(value).lower() if isinstance(value, str | int) else ""
        if spelled not in _TRUE + _FALSE:
            raise self._wrong(key, "true or false", value)
        return spelled in _TRUE

    def number(self, key: str) -> int | None:
        value = self.table.get(self.key(key))
        return None if value is None else self._number(key, value)

    def numbers(self, key: str) -> tuple[int, ...]:
        return tuple(self._number(key, value) for value in self._items(key))

    def _number(self, key: str, value: object) -> int:
        if type(value) is int:
            return value
        if isinstance(value, str) and (match := _NUMBER.fullmatch(value)):
            return int(value, 8 if match[1] else 0)
        raise self._wrong(key, "a whole number", value)

    def _items(self, key: str) -> list[Any]:
        value = self.table.get(self.key(key))
        if value in (None, "", "~", "null"):
            return []
        if not isinstance(value, list):
            raise self._wrong(key, "a list", value)
        return value

    def tables(self, key: str, what: str) -> Iterator["_Fields"]:
        for index, table in enumerate(self._items(key)):
            if not isinstance(table, dict):
                raise self._wrong(key, "a list of tables", table)
            yield _Fields(table, f"{what} {index}", self.file, self.v2, getattr(table, "line", self.line))

    def with_section(self, key: str) -> "_Fields":
        """With the keys of an inner table beside its own."""
        section = self.table.get(key) or {}
        if not isinstance(section, dict):
            raise self._wrong(key, "a table", section)
        return replace(self, table={**section, **self.table})


def signatures(document: object, file: Path, format: Format, line: int | None = None) -> list[Signature]:
    """The kernels of one metadata document. `arch` is set only where the metadata names its target."""
    if not isinstance(document, dict) or not document.keys() & {"amdhsa.kernels", "Kernels", "Version"}:
        raise ReadError(file, "the metadata has no amdhsa.kernels", line)
    v2 = "amdhsa.kernels" not in document
    root = _Fields(document, "the metadata", file, v2, line)
    arch = processor(root.text("amdhsa.target"))
    return [
        _kernel(table, format, arch) for table in root.tables("Kernels" if v2 else "amdhsa.kernels", "kernel")
    ]


def processor(target: str) -> str:
    """`gfx90a` of `amdgcn-amd-amdhsa--gfx90a:xnack-`, and empty where there is none."""
    match = re.search(r"gfx\d{1,2}(?:-\d)?-generic|gfx[0-9a-f]{3,4}", target)
    return V2_XNACK.get(match[0], match[0]) if match else ""


def features(target: str) -> tuple[str, ...]:
    """A signature's `features` for code that is built for this target."""
    stated = "".join(sorted(re.findall(r":(?:sramecc|xnack)[+-]", target)))
    return (stated,) if stated else ()


def _kernel(fields: _Fields, format: Format, arch: str) -> Signature:
    fields.require(".name")
    name = fields.text(".name")
    fields = replace(fields, what=f"kernel {name}").with_section("Attrs").with_section("CodeProps")
    params: list[Parameter] = []
    hidden: list[Parameter] = []
    end = 0
    for argument in fields.tables(".args", f"kernel {name}, argument"):
        parameter, is_hidden = _known_parameter(argument, end)
        end = (parameter.offset or 0) + parameter.size
        (hidden if is_hidden else params).append(parameter)
    required = fields.numbers(".reqd_workgroup_size")
    if len(required) not in (0, 3):
        raise fields.error(f"{fields.key('.reqd_workgroup_size')} should be three numbers")
    return Signature(
        name=name,
        file=fields.file,
        format=format,
        params=tuple(params),
        hidden=tuple(hidden),
        arch=arch,
        line=fields.line if format is Format.AMDGPU_ASSEMBLY else None,
        required_local=required if any(required) else None,
        max_work_group=fields.number(".max_flat_workgroup_size") or None,
        local_memory=fields.number(".group_segment_fixed_size") or 0,
        segment_size=fields.number(".kernarg_segment_size"),
        segment_align=fields.number(".kernarg_segment_align"),
        private_memory=fields.number(".private_segment_fixed_size"),
        wavefront=fields.number(".wavefront_size"),
        symbol=name if fields.v2 else fields.text(".symbol") or f"{name}.kd",
    )


def _known_parameter(fields: _Fields, previous_end: int) -> tuple[Parameter, bool]:
    """With whether it is hidden. A library's million arguments are a few thousand, repeated."""
    key = (fields.v2 and previous_end + 1, *fields.table.items())
    try:
        return _parameters[key]
    except KeyError:
        keep = len(_parameters) < _REMEMBERED
    except TypeError:  # A value is a list or a table.
        keep = False
    found = _parameter(fields, previous_end), fields.word(".value_kind").startswith("hidden_")
    if keep:
        _parameters[key] = found
    return found


def _parameter(fields: _Fields, previous_end: int) -> Parameter:
    fields.require(".size", ".value_kind", "Align" if fields.v2 else ".offset")
    size = fields.number(".size") or 0
    align = fields.number("Align")
    # Version 2 has no offsets: each argument follows the last, at its own alignment.
    offset = previous_end + -previous_end % max(align or 1, 1) if fields.v2 else fields.number(".offset")
    value_kind = fields.word(".value_kind")
    if value_kind.startswith("hidden_"):
        padding = value_kind == "hidden_none"
        return Parameter(
            name=value_kind, kind=Kind.BYTES, size=size, offset=offset, align=align, padding=padding
        )
    if value_kind not in _KINDS:
        raise fields.error(unknown(fields.key(".value_kind"), value_kind, _KINDS))
    kind = _KINDS[value_kind]
    pointer = kind in (Kind.BUFFER, Kind.LOCAL)
    type_name, value_type = fields.text(".type_name"), fields.word(".value_type")
    known = None
    if pointer:
        known = _named_type(type_name) or _VALUE_TYPES.get(value_type)
    elif kind is Kind.BYTES and (known := _value(type_name, value_type, size)):
        kind = Kind.SCALAR
    space = "local" if kind is Kind.LOCAL else fields.word(".address_space") if pointer else ""
    accesses = (fields.word(".access"), fields.word(".actual_access"))
    const = fields.flag(".is_const") or space == "constant" or "read_only" in accesses
    # HIP's compiler adds the suffix to an argument whose type it rewrote.
    name = fields.text(".name").removesuffix(".coerce")
    return Parameter(
        name=name,
        kind=kind,
        size=size,
        type_name=type_name or (value_type + "*" * pointer if known else ""),
        scalar=known.scalar.name if known else None,
        lanes=known.lanes if known else 1,
        space=space,
        const=const and (pointer or kind is Kind.IMAGE),
        restrict=fields.flag(".is_restrict"),
        offset=offset,
        align=align,
        padding=is_padding(name),
    )


def _value(type_name: str, value_type: str, size: int) -> ArgType | None:
    """The type of an argument passed by value, if the metadata gives a usable one."""
    named = _named_type(type_name)
    if named and not named.pointer and named.element_size == size:
        return named
    # For a vector or an array, value_type is the element's. One too wide for its argument is kept for lint.
    element = _VALUE_TYPES.get(value_type)
    return element if element and element.element_size >= size else None


@functools.lru_cache(maxsize=1024)
def _named_type(type_name: str) -> ArgType | None:
    # A typedef such as FLOAT may stand for any type.
    if not type_name.islower():
        return None
    try:
        return parse_type(type_name)
    except KernwardError:
        return None


@functools.lru_cache(maxsize=256)
def _snake_case(word: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", word).lower()
