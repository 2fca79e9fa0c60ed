"""An entry of a regression file, validated, and the cases that it stands for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from kernward.model.devices import Device, Limits, Requires
from kernward.model.families import Family
from kernward.model.findings import Code, Finding
from kernward.model.operations import Param, Problem, Tensor
from kernward.model.plans import Launch, Pointer
from kernward.model.signatures import Signature
from kernward.model.suites import SuiteTest


class Stage(StrEnum):
    SMOKE = "smoke"
    REGRESSION = "regression"
    NIGHTLY = "nightly"

    def includes(self, other: "Stage") -> bool:
        return list(Stage).index(other) <= list(Stage).index(self)


@dataclass(frozen=True, kw_only=True)
class Tolerance:
    """An entry's own error bound: `relative` times the element's scale, plus `absolute`."""

    relative: float | None = None
    """None keeps the default."""
    absolute: float = 0


@dataclass(frozen=True, kw_only=True)
class Expectation:
    """A strict expected failure. An empty filter matches everything."""

    codes: tuple[Code, ...]
    reason: str = ""
    solvers: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    directions: tuple[str, ...] = ()
    families: tuple[Family, ...] = ()
    device: Requires = field(default_factory=Requires)


Values = tuple[float, ...] | Path
"""Elements in memory order: written out, or in a `.npy` file."""


@dataclass(frozen=True)
class OpSpec:
    """What an `op` entry names."""

    name: str


@dataclass(frozen=True, kw_only=True)
class KernelSpec:
    """The `[entry.kernel]` tables. In a sweep, each case has an entry with a spec of its own."""

    launches: tuple[Launch, ...]
    tensors: tuple[Tensor, ...]
    """One for each buffer, in argument order. A buffer passed twice has the access of both uses."""
    data: Mapping[str, Values] = field(default_factory=dict)
    """By tensor name. An input that is missing here is seeded random."""
    want: Mapping[str, Values] = field(default_factory=dict)
    reference: tuple[Path, str] | None = None
    """A Python file and a function in it."""
    makers: Mapping[str, tuple[Path, str]] = field(default_factory=dict)
    """For the inputs whose `values` are such a function."""
    written: Mapping[str, tuple[slice, ...]] = field(default_factory=dict)
    """The part of an output that the launches write, where that is not all of it."""
    swept: Mapping[str, int | float | str] = field(default_factory=dict)
    typed: "Callable[[Sequence[Signature | None]], KernelSpec] | None" = field(default=None, compare=False)
    """Where types are left to the kernels, this spec is provisional; their signatures give the real one."""

    @property
    def intermediates(self) -> set[str]:
        """The outputs that the last launch to use them only reads. They need not be compared."""
        last: dict[str, set[str]] = {}
        for launch in self.launches:
            pointers = [value for value in launch.args if isinstance(value, Pointer)]
            last |= {
                one.buffer: {use.access for use in pointers if use.buffer == one.buffer} for one in pointers
            }
        return {one.name for one in self.tensors if one.access == "out" and last.get(one.name) == {"in"}}


@dataclass(frozen=True, kw_only=True)
class CommandSpec:
    """What a `command`, `ctest` or `gtest` entry runs."""

    words: tuple[str, ...]
    """The program and its fixed arguments, as written. For `ctest`, the build folder."""
    trace: bool = False
    guard: bool = False
    """Guard and poison the program's own allocations. It implies `trace`."""
    dry_run: str = ""
    """The AMD architecture for which a stand-in plays the HIP runtime. It implies `trace`."""
    fail_on: tuple[str, ...] = ()
    pass_on: tuple[str, ...] = ()
    skip_on: tuple[str, ...] = ()
    time_from: str = ""
    device_args: tuple[str, ...] = ()
    suite: str = ""
    """`ctest` or `gtest`, for a live suite. Only such an entry has the fields below."""
    config: str = ""
    split: bool = True
    batch: bool | None = None
    """None batches the tests of a program that proves slow to start."""


@dataclass(frozen=True, kw_only=True)
class Entry:
    """What all the cases of an entry share."""

    name: str
    file: Path
    spec: OpSpec | KernelSpec | CommandSpec
    line: int = 1
    issue: str = ""
    stage: Stage = Stage.REGRESSION
    tags: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    requires: Requires = field(default_factory=Requires)
    limits: Limits = field(default_factory=Limits)
    tolerance: Tolerance = field(default_factory=Tolerance)
    inputs: tuple[Family, ...] = ()
    """Empty leaves the families to the kind of entry."""
    stress: bool | None = None
    """None leaves it to the run."""
    benign_races: tuple[str, ...] = ()
    """Regular expressions. A race is excused where one matches the source line of either access."""
    timeout: float | None = None
    check_only: bool = False
    expect: tuple[Expectation, ...] = ()
    snapshot: bool = False
    """Its `want` is what the kernel once gave, and no reference."""
    timed: bool = False
    find_budget: float | None = None
    """Seconds."""
    precompile: bool = False
    """Fill the stores before the Find that `find_budget` times."""

    @property
    def op(self) -> str | None:
        return self.spec.name if isinstance(self.spec, OpSpec) else None

    @property
    def kernel(self) -> KernelSpec | None:
        return self.spec if isinstance(self.spec, KernelSpec) else None

    @property
    def command(self) -> CommandSpec | None:
        return self.spec if isinstance(self.spec, CommandSpec) else None


@dataclass(frozen=True, kw_only=True, slots=True)
class Case:
    name: str
    """`entry[problem-dtype-direction-solver]`, `entry[arguments]`, `entry[values]`, or `entry` alone."""
    entry: Entry
    problem: Problem | None = None
    solver: str = ""
    params: Mapping[str, Param] = field(default_factory=dict)
    family: Family = Family.PLAIN
    words: tuple[str, ...] = ()
    """A command case's arguments: the entry's `args`, then the case's own."""
    requires: tuple[Requires, ...] = ()
    """The entry's, the solver's and the kernel files'. A device must meet them all."""
    cost: float = 0
    """Arithmetic operations, roughly; 0 where unknown."""
    terms: float = 0
    """The most that one output element sums; 0 where unknown."""
    smallest: bool = False
    """Under stress, it also runs on Oclgrind."""
    finding: Finding | None = None
    """A fault known at collection: no solver applies, or one raised."""
    test: SuiteTest | None = None
    bundle: "Bundle | None" = None

    def unfit(self, device: Device) -> str | None:
        """Why the case cannot run on the device, or None if it can."""
        return next(filter(None, (wanted.unmet_by(device) for wanted in self.requires)), None)


@dataclass(frozen=True, eq=False)
class Bundle:
    """Cases of a live suite that go to one worker."""

    name: str
    cases: tuple[Case, ...] = field(repr=False)
    ordered: bool
    """DEPENDS or fixtures join them, so they share a shard too. Otherwise they may share a process."""
