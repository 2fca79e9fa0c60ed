"""What a device is, what it allows, and what a case asks of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace

from kernward.messages import in_units, unknown
from kernward.model import architectures
from kernward.model.errors import KernwardError

DEVICE_TYPES = ("gpu", "cpu", "accelerator")
RUNTIMES = ("opencl", "cuda", "hip")
"""Where several can run a case, the first does."""
SIMULATOR = "simulator"
"""Oclgrind's type. It stands in for any of the others, and is used only when asked for."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Bounds on a launch. None means no bound."""

    work_group: int | None = None
    """Work-items in a group."""
    local_memory: int | None = None
    """Bytes in a group."""
    work_items: tuple[int, ...] | None = None
    """Work-items in a group, along each dimension."""
    groups: tuple[int, ...] | None = None
    """Groups in a launch, along each dimension."""
    opencl_work_group: int | None = None
    """Work-items in a group of an OpenCL C kernel that asks its compiler for no other size."""
    shared_memory: int | None = None
    """Under CUDA, which can ask for more, this takes the place of `local_memory`."""

    def under(self, runtime: str) -> "Limits":
        if runtime != "cuda" or self.shared_memory is None:
            return self
        return replace(self, local_memory=self.shared_memory, shared_memory=None)

    def tightened(self, other: "Limits") -> "Limits":
        """The limits that satisfy both."""
        if _NO_LIMITS in (self, other):
            return other if self == _NO_LIMITS else self
        both = {}
        for bound in fields(self):
            ours, theirs = getattr(self, bound.name), getattr(other, bound.name)
            if ours is None or theirs is None:
                both[bound.name] = theirs if ours is None else ours
            else:
                both[bound.name] = (
                    tuple(map(min, ours, theirs)) if isinstance(ours, tuple) else min(ours, theirs)
                )
        if both["shared_memory"] is not None:
            shared = (one.under("cuda").local_memory for one in (self, other))
            both["shared_memory"] = min(size for size in shared if size is not None)
        return Limits(**both)


_NO_LIMITS = Limits()


@dataclass(frozen=True, kw_only=True)
class Target:
    """What a solver may know of the device that it plans for. The defaults describe a nominal GPU."""

    type: str = "gpu"
    vendor: str = ""
    arch: str = ""
    compute_units: int = 64
    work_group: int = 1024
    local_memory: int = 65536
    alignment: int = 512
    """Bytes that the offset of a view must be a multiple of."""
    extensions: frozenset[str] = frozenset()
    runtime: str = "opencl"
    """The first that the device has and the case allows."""


@dataclass(frozen=True, kw_only=True)
class RuntimeView:
    """The fields of a `Device` in which the runtimes of one card differ."""

    runtime: str
    platform: str
    ordinal: int
    max_allocation: int
    alignment: int
    limits: Limits


@dataclass(frozen=True, kw_only=True)
class Device:
    """One device as plain data. A card is one device, however many runtimes see it."""

    name: str
    type: str
    vendor: str
    """`nvidia`, `amd`, `intel`... For a CPU it is the driver's maker, so `amd` never means a CPU."""
    arch: str
    """`sm_90`, `gfx908`, `x86_64`..."""
    platform: str
    driver: str
    index: int = 0
    """Its number in `kernward devices` on its host."""
    ordinal: int = 0
    """Its position among its platform's devices."""
    slot: str = ""
    """The hardware behind it: a PCI address or `cpu`. Two drivers for one card share it.

    A function other than 0 follows a dot. `#1` follows for the second card at what seems one address.
    """
    board: str = field(default="", repr=False)
    """What tells it from unlike cards of its name, as with AMD's, which are named by their target."""
    preferred_work_group: int | None = field(default=None, repr=False)
    """The largest group that a solver is told of under OpenCL, where kernels have to ask for more."""
    compute_units: int = 1
    memory: int = 0
    max_allocation: int = 0
    alignment: int = 512
    limits: Limits = Limits()
    extensions: frozenset[str] = field(default=frozenset(), repr=False)
    runtime: str = field(default="opencl", repr=False)
    fp64: bool = field(default=False, repr=False)
    """Whether its kernels can compute in double precision."""
    sanitizer: str = field(default="", repr=False)
    """The path of compute-sanitizer, if everything runs under it."""
    node: str = ""
    """The fleet node that has it; empty for this machine."""
    labels: frozenset[str] = frozenset()
    views: tuple[RuntimeView, ...] = field(default=(), repr=False)
    """One for each runtime, where there are several. The fields above are those of `runtime`."""

    @property
    def instrumented(self) -> bool:
        """Whether a tool checks every access. Guard zones would then hide faults, and times mean nothing."""
        return self.type == SIMULATOR or bool(self.sanitizer)

    @property
    def runtimes(self) -> tuple[str, ...]:
        return tuple(view.runtime for view in self.views) or (self.runtime,)

    def under(self, runtime: str) -> "Device":
        """The same card, as another of its runtimes sees it."""
        return next((replace(self, **vars(one)) for one in self.views if one.runtime == runtime), self)

    def joined(self, other: "Device") -> "Device":
        """With one more runtime, whose own device `other` is."""
        ours, theirs = (
            RuntimeView(**{one.name: getattr(device, one.name) for one in fields(RuntimeView)})
            for device in (self, other)
        )
        return replace(self, views=(*(self.views or [ours]), theirs))

    def without(self, runtime: str) -> "Device":
        """Less one of its further runtimes."""
        kept = tuple(view for view in self.views if view.runtime != runtime)
        return replace(self, views=kept if len(kept) > 1 else ())

    def may_be_at(self, slot: str) -> bool:
        """AMD's OpenCL may not tell a card's PCI domain, and then gives 0."""
        if self.vendor != "amd" or self.runtime != "opencl" or not self.slot.startswith("0000:"):
            return self.slot.partition("#")[0] == slot.partition("#")[0]
        return self.slot.partition("#")[0][4:] == slot.partition("#")[0][4:]

    def defers_to(self, other: "Device") -> bool:
        """Whether it is a second PoCL for the other's processor, as the wheel's is beside the system's."""
        both_pocl = self.vendor == other.vendor == "pocl" and self.driver != other.driver
        return both_pocl and self.node == other.node and self.index > other.index

    @property
    def title(self) -> str:
        """Its name in results."""
        return f"{self.name} [{self.board}]" if self.board else self.name

    @property
    def model(self) -> str:
        """Device and driver. Cards that share it are interchangeable, and results are keyed on it."""
        return model_name(self.title, self.driver)

    @property
    def target_id(self) -> str:
        """The architecture with the features that AMD's drivers put in the name: `gfx90a:sramecc+:xnack-`."""
        return self.name if self.name.startswith(f"{self.arch}:") else self.arch

    def __str__(self) -> str:
        return f"{self.node}: {self.model}" if self.node else self.model


@dataclass(frozen=True, kw_only=True)
class Requires:
    """What a device must be or have. `vendor`, `arch` and `runtime` list alternatives, or are one string."""

    type: str | None = None
    vendor: str | tuple[str, ...] = ()
    arch: str | tuple[str, ...] = ()
    """Names (`gfx908`), patterns (`gfx9*`) or lower bounds (`sm_80+`)."""
    extensions: str | tuple[str, ...] = ()
    memory: int = 0
    """Bytes."""
    labels: str | tuple[str, ...] = ()
    """Labels of the fleet node."""
    runtime: str | tuple[str, ...] = ()
    """`opencl`, `cuda` or `hip`. The case then runs under no other."""

    def __post_init__(self) -> None:
        if self.type is not None and self.type not in DEVICE_TYPES:
            raise KernwardError(unknown("device type", self.type, DEVICE_TYPES))
        for name in ("vendor", "arch", "extensions", "labels", "runtime"):
            value = getattr(self, name)
            words = (value,) if isinstance(value, str) else value
            object.__setattr__(self, name, tuple(word.lower() for word in words))
        for runtime in set(self.runtime) - set(RUNTIMES):
            raise KernwardError(unknown("runtime", runtime, RUNTIMES))

    def unmet_by(self, device: Device) -> str | None:
        """Why the device does not qualify, or None if it does."""
        if self.arch and not any(architectures.matches(device.target_id, one) for one in self.arch):
            shown = device.target_id if any(":" in one for one in self.arch) else device.arch
            return f"needs {' or '.join(self.arch)}, the device is {shown}"
        if self.vendor and device.vendor not in self.vendor:
            return f"needs vendor {' or '.join(self.vendor)}, the device's is {device.vendor}"
        if self.type and device.type not in (self.type, SIMULATOR):
            return f"needs a device of type {self.type}, this one is {device.type}"
        if self.runtime and not any(name in device.runtimes for name in self.runtime):
            present = " and ".join(device.runtimes)
            return f"needs the runtime {' or '.join(self.runtime)}, the device has {present}"
        if missing := [name for name in self.extensions if name not in device.extensions]:
            return f"needs {', '.join(missing)}, which the device lacks"
        if device.memory < self.memory:
            return f"needs {in_units(self.memory)} of memory, the device has {in_units(device.memory)}"
        if missing := [name for name in self.labels if name not in device.labels]:
            return f"needs a node labelled {', '.join(missing)}"
        return None


def allowed_runtimes(requires: Sequence[Requires]) -> list[str]:
    return [name for name in RUNTIMES if all(name in (wanted.runtime or RUNTIMES) for wanted in requires)]


def first_runtime(device: Device, requires: Sequence[Requires]) -> str:
    """The one that a case is planned for. The formats of the plan's kernels may still call for another."""
    return next((name for name in allowed_runtimes(requires) if name in device.runtimes), device.runtime)


def board_of(product: str, compute_units: int) -> str:
    """A driver may not know the product's name, and a partition has fewer units than its card."""
    return ", ".join(filter(None, (product.strip(), f"{compute_units} CUs")))


def without_board(title: str) -> str:
    """A device as it is named in results that do not tell the board."""
    return re.sub(r" \[[^\[\]]*CUs\]$", "", title)


def model_name(device: str, driver: str) -> str:
    return f"{device} ({driver})"


def limits_for(device: Device | None, asked: Limits) -> Limits:
    """Without a device that the case could run on, only the limits asked for apply."""
    return asked.under(device.runtime).tightened(device.limits) if device else asked


def target_for(device: Device | None, limits: Limits) -> Target:
    target = Target()
    if device:
        target = Target(
            type=device.type,
            vendor=device.vendor,
            arch=device.arch,
            compute_units=device.compute_units,
            alignment=device.alignment,
            extensions=device.extensions,
            runtime=device.runtime,
        )
    groups = [limits.work_group]
    if target.runtime == "opencl":
        groups += [limits.opencl_work_group, device.preferred_work_group if device else None]
    return replace(
        target,
        work_group=min(filter(None, groups), default=target.work_group),
        local_memory=limits.local_memory or target.local_memory,
    )
