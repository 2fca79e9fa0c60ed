"""What plugins supply: an operation says what is computed, and a solver is one way to compute it."""

from __future__ import annotations

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from kernward.model.devices import Requires, Target
from kernward.model.errors import KernwardError
from kernward.model.families import Family
from kernward.model.plans import Access, Buffer, Plan, require_access
from kernward.model.settings import Settings
from kernward.model.types import ScalarType, element_type

if TYPE_CHECKING:
    from numpy.random import Generator
    from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True)
class Problem:
    """One shape, in one data type and direction. Subclass it as a frozen, keyword-only dataclass."""

    dtype: str = "float"
    direction: str = "fwd"
    validate: bool = field(default=True, compare=False)
    """False drops the comparison with the reference, and no other check."""


Range = tuple[float, float]
"""The least and the greatest value. An infinite end is open."""


def checked_range(values: object, element: ScalarType) -> Range:
    """From a pair, a `range`, or a mapping with `min`, `max` or both. Raises KernwardError."""
    if isinstance(values, range) and values.step == 1:
        values = values.start, values.stop - 1
    if isinstance(values, Mapping) and values and set(values) <= {"min", "max"}:
        values = values.get("min", -math.inf), values.get("max", math.inf)
    if not (
        isinstance(values, Sequence) and len(values) == 2 and all(isinstance(end, Real) for end in values)
    ):
        raise KernwardError(f"values is {values!r}; expected the least and the greatest, as in (0, 9)")
    low, high = (int(end) if isinstance(end, Integral) else float(end) for end in values)
    if not (low <= high and low != math.inf and high != -math.inf):
        raise KernwardError(f"values: the range from {low} to {high} is empty")
    for end in (low, high):
        if abs(end) != math.inf and not element.holds(end):
            raise KernwardError(f"values: {element.name} cannot hold {end}")
    return low, high


@dataclass(frozen=True, kw_only=True)
class Tensor:
    """An input or output of a problem."""

    name: str
    shape: tuple[int, ...]
    """In memory order, slowest axis first."""
    dtype: str
    access: Access
    axes: tuple[str, ...] = ()
    """Names for the axes, used to say where an output is wrong."""
    strides: tuple[int, ...] | None = None
    """In elements, for a tensor with gaps. The gaps are poisoned and guarded. Default: dense."""
    # These two stay out of the repr, which stored fingerprints were taken from.
    values: Range | range | Mapping[str, float] | None = field(default=None, repr=False)
    """For an input: the least and the greatest value. Every family stays inside, and reaches both."""
    exact: bool = field(default=False, repr=False)
    """For an output: it must be the reference's value, rounded to its type."""

    def __post_init__(self) -> None:
        require_access(self.access, f"tensor {self.name}")
        element_type(self.dtype)
        if not self.shape or min(self.shape) < 1:
            raise KernwardError(f"tensor {self.name} has the shape {self.shape}; every axis needs an element")
        if self.values is not None:
            try:
                object.__setattr__(self, "values", checked_range(self.values, self.element))
            except KernwardError as error:
                raise KernwardError(f"tensor {self.name}: {error}") from None

    @property
    def element(self) -> ScalarType:
        return element_type(self.dtype)

    @property
    def size(self) -> int:
        """Elements from the first to the last, gaps included."""
        if self.strides is None:
            return math.prod(self.shape)
        return 1 + sum((length - 1) * step for length, step in zip(self.shape, self.strides, strict=True))

    @property
    def nbytes(self) -> int:
        return self.size * self.element.size

    @property
    def dense(self) -> bool:
        steps = (math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))
        return self.strides is None or tuple(self.strides) == tuple(steps)


Storage = Tensor | Buffer
"""A buffer that a plan's steps may name: one of the problem's, or the plan's own scratch memory."""


class Sampler(Protocol):
    """An input that is read a few elements at a time. A NumPy array is one."""

    def take(self, indices: NDArray[Any], /) -> NDArray[Any]:
        """The float64 values at these flat positions, in the shape of `indices`."""


P = TypeVar("P", bound=Problem)


class Operation(ABC, Generic[P]):
    """Subclasses set `name` and implement the four abstract methods. The others are optional."""

    name: str
    dtypes: Sequence[str] = ("float",)

    @abstractmethod
    def parse(self, words: Sequence[str], dtype: str | None) -> Sequence[P]:
        """The problems that a command line asks for, one for each direction, or raise ProblemError.

        `dtype`, where given, is one of `dtypes` and overrides any flag.
        """

    @abstractmethod
    def format(self, problem: P) -> str:
        """A command line that parses to exactly this problem."""

    @abstractmethod
    def tensors(self, problem: P) -> Sequence[Tensor]:
        """The inputs and outputs."""

    @abstractmethod
    def reference(self, problem: P, inputs: Mapping[str, NDArray[Any]]) -> Mapping[str, NDArray[Any]]:
        """Every output in float64, from read-only float64 inputs shaped as `tensors` says."""

    def label(self, problem: P) -> str:
        """The problem's part of a case id. It tells apart any two problems of one type and direction."""
        return re.sub(r"[^\w.+]+", "_", self.format(problem)).strip("_")

    def magnitude(self, problem: P, inputs: Mapping[str, NDArray[Any]]) -> Mapping[str, NDArray[Any]] | None:
        """For each output element, the sum of its terms' absolute values. The error bound scales with it."""
        return None

    def terms(self, problem: P) -> float:
        """The most terms that an output element sums. Beside `magnitude`, for terms of one sign."""
        return self.cost(problem) / sum(one.size for one in self.tensors(problem) if one.access != "in")

    def inputs(self, problem: P, rng: Generator, family: Family) -> Mapping[str, NDArray[Any]] | None:
        """Values for the inputs that need a structure, such as sorted offsets. The others are seeded."""
        return None

    def accepts(
        self, problem: P, inputs: Mapping[str, NDArray[Any]], output: str, got: NDArray[Any]
    ) -> NDArray[Any] | None:
        """Where several results are right: True for each element of `got` that is, whatever the reference."""
        return None

    def reference_at(
        self, problem: P, inputs: Mapping[str, Sampler], output: str, positions: NDArray[Any]
    ) -> NDArray[Any] | None:
        """The reference at a few flat positions of one output. It keeps `device_reference` honest."""
        return None

    def device_reference(self, problem: P) -> Plan | None:
        """A plan that computes the reference on the device. It is used only beside `reference_at`.

        For an output `y`, it fills two buffers that Kernward provides: `y.want` (double) and
        `y.magnitude` (float). An `inout` tensor holds its input values when the plan runs.
        """
        return None

    def cost(self, problem: P) -> float:
        """Arithmetic operations, roughly. Scheduling and sharding go by it."""
        return float(sum(tensor.size for tensor in self.tensors(problem)))

    def key(self, problem: P) -> str:
        """The problem's name in the find-db."""
        return f"{self.label(problem)}-{problem.dtype}-{problem.direction}"

    def edge_cases(self, seed: int, sizes: Sequence[int]) -> Iterable[P]:
        """Small, awkward problems of every type and direction, with extents drawn from `sizes`."""
        return ()

    def smaller(self, problem: P) -> Iterable[P]:
        """Valid problems one step simpler than this one, the boldest step first."""
        return ()


Param = int | float | str | bool


@dataclass(frozen=True, kw_only=True)
class Request(Generic[P]):
    """Everything that a plan may depend on."""

    problem: P
    target: Target = field(default_factory=Target)
    params: Mapping[str, Param] = field(default_factory=dict)
    """Values for some of the solver's tunables. The solver chooses the others itself."""
    settings: Settings = field(default_factory=Settings)


@dataclass(frozen=True, kw_only=True)
class Bound:
    """What a solver's method adds to the usual error bound, as shares of the operation's `magnitude`."""

    relative: float = 0
    """Of the element's own magnitude."""
    of_largest: float = 0
    """Of the output's largest magnitude, for a transform that mixes an element with its neighbours."""

    def __post_init__(self) -> None:
        if not (self.relative >= 0 and self.of_largest >= 0 and self.relative + self.of_largest <= 1 / 16):
            raise KernwardError(f"{self}: the shares are 0 or more, and together at most 1/16")


class Solver(ABC, Generic[P]):
    """Subclasses set `name` and `op`, and implement `plan`."""

    name: str
    op: str
    family: str = ""
    """Solvers of a family, such as `direct` or `implicit_gemm`, are switched off together."""
    requires: Requires = Requires()
    optional: bool = False
    """If true, entries have its cases only where it or one of its runtimes is asked for."""
    tunables: Mapping[str, Sequence[Param]] = MappingProxyType({})
    """Each tuning parameter, with the values that it may take."""

    def why_not(self, problem: P) -> str | None:
        """The reason this solver does not apply, or None where it does. It must not depend on the machine."""
        return None

    def bound(self, problem: P) -> Bound | None:
        """For a method that rounds more than a plain sum does, such as Winograd's or TF32."""
        return None

    @abstractmethod
    def plan(self, request: Request[P]) -> Plan:
        """The launches that compute the problem."""
