"""The types of a C++ kernel's parameters, from how the demangler prints them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from kernward.formats import cxx_names
from kernward.model.signatures import BY_VALUE, Format, Kind, Parameter, Signature
from kernward.model.types import SCALARS

_SCALARS = {
    **{name: name for name in ("char", "short", "int", "long", "half", "float", "double", "void")},
    **{f"unsigned {name}": f"u{name}" for name in ("char", "short", "int", "long")},
    "signed char": "char",
    "long long": "long",
    "unsigned long long": "ulong",
    "bool": "uchar",
    **dict.fromkeys(("__half", "_Float16", "c10::Half", "cutlass::half_t"), "half"),
    **dict.fromkeys(("__nv_bfloat16", "__hip_bfloat16", "hip_bfloat16", "std::bfloat16_t"), "bfloat16"),
    **dict.fromkeys(("__bf16", "c10::BFloat16", "cutlass::bfloat16_t"), "bfloat16"),
}
_VECTOR_ELEMENTS = _SCALARS | {name: name for name in SCALARS} | {"longlong": "long", "ulonglong": "ulong"}
_VECTORS = [
    re.compile(form)
    for form in (
        r"(\w+?)([1-4])(?:_\d+a)?",
        r"HIP_vector_type<([\w ]+), (\d)u>",
        r"([\w ]+) vector\[(\d\d?)\]",
    )
]
_QUALIFIERS = re.compile(r"(?: (?:const|volatile|restrict|AS\d+))*$")
_POINTER = re.compile(r"(.*?)(?:[*&]|&&| \([*&]\) (?:\[\d*\])+)")


def described(kernel: Signature) -> Signature:
    """With its C++ name, and with types for its parameters where the name has some that fit them."""
    whole = cxx_names.demangle(kernel.name)
    if whole == kernel.name:
        return kernel
    name, listed = cxx_names.split(whole)
    # An assembly kernel may bear any name, and its metadata alone says what it takes.
    if not listed or kernel.format is Format.AMDGPU_ASSEMBLY:
        return replace(kernel, demangled=name)
    return replace(kernel, demangled=name, params=typed(kernel.params, cxx_names.parameter_types(listed)))


def typed(params: Sequence[Parameter], types: Sequence[str]) -> tuple[Parameter, ...]:
    """Parameters with their C++ types, as the demangler spells those. Unchanged if the two do not fit."""
    found = [_typed(*pair) for pair in zip(params, types, strict=True)] if len(params) == len(types) else []
    fitting = tuple(filter(None, found))
    return fitting if len(fitting) == len(params) else tuple(params)


@lru_cache(maxsize=1 << 14)
def _typed(parameter: Parameter, spelled: str) -> Parameter | None:
    """None if the parameter cannot be of that type."""
    if pointer := _POINTER.fullmatch(_unqualified(spelled)):
        if parameter.kind is Kind.LOCAL:
            return parameter
        element = _unqualified(pointer[1])
        const = " const" in pointer[1][len(element) :]
        scalar, lanes = number_named(element)
        found = replace(
            parameter,
            kind=Kind.BUFFER,
            type_name=element + pointer[0][pointer.end(1) :],
            scalar=scalar,
            lanes=lanes,
            signless=element == "bool",
            maybe_pointer=False,
            const=const or parameter.const,
        )
        return found if parameter.size == 8 else None
    scalar, lanes = number_named(spelled)
    if scalar is None:
        # A struct, an enum, or a typedef in a template, which may even be a pointer.
        return replace(parameter, type_name=spelled)
    sizes = [SCALARS[scalar].size * count for count in (lanes, lanes + (lanes == 3))]
    if parameter.kind not in BY_VALUE or parameter.size not in sizes:
        return None
    return replace(
        parameter,
        kind=Kind.SCALAR,
        type_name=spelled,
        scalar=scalar,
        lanes=lanes,
        signless=spelled == "bool",
        maybe_pointer=False,
    )


def _unqualified(spelled: str) -> str:
    return _QUALIFIERS.sub("", spelled, count=1)


def number_named(spelled: str) -> tuple[str | None, int]:
    """A key of `SCALARS` and the number of lanes, for a number or a vector."""
    if spelled in _SCALARS:
        return _SCALARS[spelled], 1
    for form in _VECTORS:
        if (vector := form.fullmatch(spelled)) and vector[1] in _VECTOR_ELEMENTS:
            return _VECTOR_ELEMENTS[vector[1]], int(vector[2])
    return None, 1
