"""A solver: one way to compute an operation."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Generic

from kernward.model.devices import Requires, Target
from kernward.model.operations import P
from kernward.model.plans import Plan
from kernward.model.settings import Settings

Param = int | float | str | bool


@dataclass(frozen=True, kw_only=True)
class Request(Generic[P]):
    """Everything that a plan may depend on."""

    problem: P
    target: Target = field(default_factory=Target)
    params: Mapping[str, Param] = field(default_factory=dict)
    """Values for some of the solver's tunables. The solver chooses the others itself."""
    settings: Settings = field(default_factory=Settings)


class Solver(ABC, Generic[P]):
    """Subclasses set `name` and `op`, and implement `plan`."""

    name: str
    op: str
    family: str = ""
    """Solvers of a family, such as `direct` or `implicit_gemm`, are switched off together."""
    requires: Requires = Requires()
    tunables: Mapping[str, Sequence[Param]] = MappingProxyType({})
    """Each tuning parameter, with the values that it may take."""

    def why_not(self, problem: P) -> str | None:
        """The reason this solver does not apply, or None where it does. It must not depend on the machine."""
        return None

    @abstractmethod
    def plan(self, request: Request[P]) -> Plan:
        """The launches that compute the problem."""
