"""The types of kernel arguments and tensor elements, under their OpenCL C names."""

import functools
import math
import re
from dataclasses import dataclass
from typing import Literal

from kernward.messages import unknown
from kernward.model.errors import KernwardError


@dataclass(frozen=True)
class ScalarType:
    name: str
    size: int
    kind: Literal["signed", "unsigned", "float", "void"]
    numpy: str
    precision: int = 0
    """Significand bits of a float, the implied one included."""
    carrier: str = ""
    """For a type that OpenCL C lacks: the unsigned integer as which a kernel may take its bits."""

    @property
    def is_integer(self) -> bool:
        return self.kind in ("signed", "unsigned")

    @functools.cached_property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest finite value."""
        bits = 1 if self.name == "bool" else 8 * self.size
        if self.kind == "float" and not self.has_infinity:
            return -448.0, 448.0
        if self.kind == "float":
            greatest = (2 - 2.0 ** (1 - self.precision)) * 2.0**self.max_exponent
            return -greatest, greatest
        return (-(1 << bits - 1), (1 << bits - 1) - 1) if self.kind == "signed" else (0, (1 << bits) - 1)

    def holds(self, value: float) -> bool:
        if self.kind != "float":
            return self.bounds[0] <= value <= self.bounds[1] and value == int(value)
        # Up to half a unit past the greatest value still rounds to it, as 3.4028235e38 does in float.
        if not self.has_infinity:
            return not abs(value) > self.bounds[1]
        overflow = (2 - 2.0**-self.precision) * 2.0**self.max_exponent
        return not overflow <= abs(value) < math.inf

    @property
    def has_infinity(self) -> bool:
        """E4M3 spends its last exponent on numbers, and has one NaN of each sign."""
        return self.kind == "float" and self.name != "fp8_e4m3"

    @property
    def max_exponent(self) -> int:
        """The exponent's bias."""
        return (1 << 8 * self.size - self.precision - 1) - 1


SCALARS = {
    scalar.name: scalar
    for scalar in (
        ScalarType("bool", 1, "unsigned", "bool", carrier="uchar"),
        ScalarType("char", 1, "signed", "int8"),
        ScalarType("uchar", 1, "unsigned", "uint8"),
        ScalarType("short", 2, "signed", "int16"),
        ScalarType("ushort", 2, "unsigned", "uint16"),
        ScalarType("int", 4, "signed", "int32"),
        ScalarType("uint", 4, "unsigned", "uint32"),
        ScalarType("long", 8, "signed", "int64"),
        ScalarType("ulong", 8, "unsigned", "uint64"),
        ScalarType("fp8_e4m3", 1, "float", "float8_e4m3fn", 4, carrier="uchar"),
        ScalarType("fp8_e5m2", 1, "float", "float8_e5m2", 3, carrier="uchar"),
        ScalarType("half", 2, "float", "float16", 11),
        ScalarType("bfloat16", 2, "float", "bfloat16", 8, carrier="ushort"),
        ScalarType("float", 4, "float", "float32", 24),
        ScalarType("double", 8, "float", "float64", 53),
        ScalarType("void", 1, "void", "uint8"),
    )
}
NUMBERS = tuple(scalar for scalar in SCALARS.values() if scalar.kind != "void" and not scalar.carrier)
"""Those that every kernel format has a name for."""

# `int8` is missing on purpose: in OpenCL C it is a vector of eight ints, and so is `uint16` of sixteen.
_QUALIFIER = r"\b_*(?:global|constant|local|private|const|volatile|restrict)_*\b ?"
_ALIASES = {
    "fp16": "half",
    "bf16": "bfloat16",
    "bfp16": "bfloat16",
    **{f"{prefix}e4m3{end}": "fp8_e4m3" for prefix in ("", "fp8", "fp8_", "float8_") for end in ("", "fn")},
    **{f"{prefix}e5m2": "fp8_e5m2" for prefix in ("", "fp8", "float8_")},
    "fp32": "float",
    "float32": "float",
    "fp64": "double",
    "float64": "double",
    "int32": "int",
    "uint32": "uint",
    "int64": "long",
    "uint64": "ulong",
    "size_t": "ulong",
    "unsigned": "uint",
    "signed char": "char",
    **{f"unsigned {name}": f"u{name}" for name in ("char", "short", "int", "long")},
    **{f"{scalar.numpy}_t": scalar.name for scalar in NUMBERS if scalar.is_integer},
}


@dataclass(frozen=True)
class ArgType:
    """A scalar, a vector, or a pointer to either."""

    scalar: ScalarType
    lanes: int = 1
    pointer: bool = False

    @property
    def element_size(self) -> int:
        """Bytes of the value, or of what the pointer points to. Three lanes take the room of four."""
        return self.layout()[0]

    def layout(self, language: str = "opencl") -> tuple[int, int]:
        """The size and the alignment. In `cuda` and `hip`, three lanes are packed as an array is."""
        size = self.scalar.size
        if self.lanes == 3 and language != "opencl":
            return 3 * size, size
        size *= 4 if self.lanes == 3 else self.lanes
        return size, min(size, 16) if language == "cuda" else size

    def __str__(self) -> str:
        return f"{self.scalar.name}{self.lanes if self.lanes > 1 else ''}{'*' * self.pointer}"


@functools.lru_cache(maxsize=1024)
def parse_type(text: str) -> ArgType:
    """Read a type as OpenCL C spells it: `int`, `float4`, `half*`."""
    spelled = " ".join(text.lower().split())
    name = spelled.removesuffix("*").rstrip()
    pointer = name != spelled
    name = _ALIASES.get(name, name)
    if name in SCALARS and (pointer or name != "void"):
        return ArgType(SCALARS[name], 1, pointer)
    vector = re.fullmatch(r"([a-z]+)(2|3|4|8|16)", name)
    if vector and vector[1] in SCALARS and vector[1] != "void":
        return ArgType(SCALARS[vector[1]], int(vector[2]), pointer)
    if (plain := re.sub(_QUALIFIER, "", spelled).strip()) != spelled:
        raise KernwardError(f"unknown type {text!r}; write it without qualifiers, as {plain!r}")
    raise KernwardError(unknown("type", text, set(SCALARS) - {"void"}))


@functools.lru_cache(maxsize=256)
def element_type(name: str) -> ScalarType:
    """The type of a tensor's elements. These are never vectors, so NumPy's names (`int8`) work too."""
    spelled = name.strip().lower()
    for scalar in SCALARS.values():
        if _ALIASES.get(spelled, spelled) in (scalar.name, scalar.numpy):
            return scalar
    raise KernwardError(unknown("data type", name, set(SCALARS) - {"void"} | {"int8"}))
