"""Declared and passed arguments in the terms of a signature, and when two such types agree."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass

from kernward.model.operations import Storage
from kernward.model.plans import IMAGE_TYPES, Arg, Image, ImageSampler, Local, Pointer, Scalar, Value
from kernward.model.signatures import BY_VALUE, Kind, Parameter, is_never_read
from kernward.model.types import SCALARS, ArgType, parse_type

POINTER_SIZE = 8
_NOUNS = {
    Kind.BUFFER: "a buffer",
    Kind.LOCAL: "local memory",
    Kind.SCALAR: "a number",
    Kind.STRUCT: "a struct",
    Kind.BYTES: "a value",
    Kind.IMAGE: "an image",
    Kind.SAMPLER: "a sampler",
    Kind.OTHER: "a pipe or queue",
}


@dataclass(frozen=True)
class Observed:
    """What a traced host passed: a handle of some kind, or bytes of which only the number is known."""

    kind: Kind
    size: int
    text: str
    view: Pointer | None = None
    """For a buffer whose place and access are known."""


@dataclass(frozen=True)
class Difference:
    text: str
    element_only: bool = False
    """Both are pointers, to different types. Assembly metadata is often careless about that."""


@functools.lru_cache(maxsize=4096)
def declared_parameter(arg: Arg, language: str) -> Parameter:
    if arg.type == "local":
        return _local(arg.name)
    if arg.type in (*IMAGE_TYPES, "sampler_t"):
        return _handle(arg.name, arg.type, const=arg.access == "in")
    if arg.type == "struct":
        return _struct(arg.name, arg.extent if isinstance(arg.extent, int) else 0)
    return _typed(arg.name, parse_type(arg.type), arg.access == "in", language)


def passed_parameter(value: Value | Observed, buffers: Mapping[str, Storage], language: str) -> Parameter:
    if isinstance(value, Observed):
        return Parameter(name="", kind=value.kind, size=value.size, type_name=value.text)
    if isinstance(value, Scalar):
        return _typed(value.name, parse_type(value.type), False, language)
    if isinstance(value, Image):
        return _handle(value.name, f"image{len(value.shape)}d_t")
    if isinstance(value, ImageSampler):
        return _handle(value.name, "sampler_t")
    if isinstance(value, Pointer):
        return _typed(value.name, pointer_type(value, buffers), False, language)
    return (
        _local(value.name)
        if isinstance(value, Local)
        else _struct(value.name, value.offsets_in(language)[-1])
    )


def pointer_type(pointer: Pointer, buffers: Mapping[str, Storage]) -> ArgType:
    if pointer.type:
        return parse_type(pointer.type)
    storage = buffers.get(pointer.buffer)
    return ArgType(storage.element if storage else SCALARS["void"], pointer=True)


@functools.lru_cache(maxsize=4096)
def _typed(name: str, spec: ArgType, const: bool, language: str) -> Parameter:
    return Parameter(
        name=name,
        kind=Kind.BUFFER if spec.pointer else Kind.SCALAR,
        size=POINTER_SIZE if spec.pointer else spec.layout(language)[0],
        type_name=str(spec),
        scalar=spec.scalar.name,
        lanes=spec.lanes,
        const=const and spec.pointer,
    )


def _handle(name: str, spelled: str, const: bool = False) -> Parameter:
    kind = Kind.IMAGE if spelled in IMAGE_TYPES else Kind.SAMPLER
    return Parameter(name=name, kind=kind, size=POINTER_SIZE, type_name=spelled, const=const)


def _local(name: str) -> Parameter:
    return Parameter(name=name, kind=Kind.LOCAL, size=POINTER_SIZE, type_name="local")


def _struct(name: str, size: int) -> Parameter:
    return Parameter(name=name, kind=Kind.STRUCT, size=size, type_name="struct")


def difference(wanted: Parameter, given: Parameter) -> Difference | None:
    """How `given` fails to be what `wanted` asks for. A size of 0 is unknown."""
    if wanted is given:
        return None
    if wanted.kind in BY_VALUE and given.kind in BY_VALUE:
        return _value_difference(wanted, given)
    if given.kind is Kind.BUFFER and wanted.maybe_pointer:
        return None
    if wanted.kind is not given.kind:
        return Difference(f"{_NOUNS[given.kind]} for {_NOUNS[wanted.kind]}")
    if wanted.kind is Kind.IMAGE and given.type_name in IMAGE_TYPES:
        # A typedef's name, or a binary's metadata, may not say which kind of image.
        spelled = re.search(r"\bimage[123]d\w*_t\b", wanted.type_name)
        if spelled and spelled[0] != given.type_name:
            return Difference(f"an {given.type_name} for an {spelled[0]}")
    if wanted.kind is Kind.BUFFER and not _same_elements(wanted, given):
        return Difference(f"{given.scalar} elements for {wanted.scalar}", element_only=True)
    return None


def _value_difference(wanted: Parameter, given: Parameter) -> Difference | None:
    if wanted.size and given.size and wanted.size != given.size:
        return Difference(f"{given.size} bytes for {wanted.size}")
    if Kind.BYTES in (wanted.kind, given.kind) or (wanted.padding and is_never_read(wanted.name)):
        return None
    if wanted.kind is not given.kind:
        return Difference(f"{_NOUNS[given.kind]} for {_NOUNS[wanted.kind]}")
    if wanted.scalar and given.scalar and not _same_scalar(wanted, given):
        return Difference(f"{given.type_name} for {ArgType(SCALARS[wanted.scalar], wanted.lanes)}")
    return None


def _same_elements(wanted: Parameter, given: Parameter) -> bool:
    if wanted.scalar in (None, "void", "char") or given.scalar in (None, "void", "char"):
        return True
    return _same_scalar(wanted, given)


def _same_scalar(wanted: Parameter, given: Parameter) -> bool:
    ours, theirs = SCALARS[wanted.scalar or "void"], SCALARS[given.scalar or "void"]
    if ours is theirs or {ours.name, theirs.name} == {"ushort", "half"}:
        return True
    if ours.name == theirs.carrier or theirs.name == ours.carrier:
        return True
    return wanted.signless and ours.is_integer and theirs.is_integer and ours.size == theirs.size
