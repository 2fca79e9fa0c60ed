"""What the shared code asks of CUDA's or HIP's driver, and the devices that one lists."""

from typing import Any, Protocol

from kernward.model.devices import Device, Limits, board_of
from kernward.model.errors import KernwardError
from kernward.model.findings import Code
from kernward.runtimes.base import DriverError

_ALIGNMENT = 256
# The two drivers number their errors alike.
_INVALID_VALUE, _OUT_OF_MEMORY, _INVALID_CONFIGURATION, _OUT_OF_RESOURCES = 1, 2, 9, 701
NO_DEVICE = 100
_HINTS = {
    _OUT_OF_MEMORY: "another program may be using the device's memory",
    _OUT_OF_RESOURCES: "the block needs too many registers: use a smaller one, or add __launch_bounds__",
    700: "the kernel used an address that belongs to no buffer",
    710: "an assert in the kernel failed",
    716: "a pointer is not aligned to the size of what it loads or stores",
}


class Driver(Protocol):
    runtime: str
    vendor: str

    def __call__(self, name: str, *arguments: Any) -> Any:
        """Call a function by its name in CUDA, less the `cu`. It returns what the function writes."""

    def count(self) -> int:
        """Start the driver, and count its devices."""

    def version(self) -> str: ...

    def attribute(self, ordinal: int, name: str) -> int:
        """`name` is the end of a `CU_DEVICE_ATTRIBUTE_`."""

    def target(self, ordinal: int) -> str:
        """Such as `sm_90` or `gfx90a:xnack-`."""

    def select(self, ordinal: int) -> None:
        """Send this thread's later calls to the device."""

    def load(self, binary: bytes) -> Any:
        """A module."""

    def allow_shared(self, function: Any, size: int) -> None:
        """Let a kernel be launched with so many bytes of dynamic shared memory."""


def failure(call: str, status: int, text: str, *, launching: bool = False) -> DriverError:
    refused = launching and status in (_INVALID_VALUE, _INVALID_CONFIGURATION, _OUT_OF_RESOURCES)
    return DriverError(
        f"{call} failed: {text}", Code.GEOMETRY if refused else Code.CRASH, _HINTS.get(status, "")
    )


def list_devices(driver: Driver) -> list[Device]:
    return [_describe(driver, ordinal) for ordinal in range(driver.count())]


def find_ordinal(driver: Driver, wanted: Device) -> int:
    """An entry's env may hide a card, which renumbers the others."""
    present = list_devices(driver)
    alike = [one for one in present if one.slot == wanted.slot.partition("#")[0]]
    if not alike:
        others = ", ".join(one.model for one in present) or "none"
        raise KernwardError(f"{wanted.model} is not visible with this environment; visible: {others}")
    return min(alike, key=lambda one: one.ordinal != wanted.ordinal).ordinal


def _describe(driver: Driver, ordinal: int) -> Device:
    def text(call: str) -> str:
        return str(driver(call, 256, ordinal).partition(b"\0")[0].decode(errors="replace").strip())

    def sides(name: str) -> tuple[int, ...]:
        return tuple(driver.attribute(ordinal, f"{name}_{axis}") for axis in "XYZ")

    target, memory = driver.target(ordinal), int(driver("DeviceTotalMem", ordinal))
    units = driver.attribute(ordinal, "MULTIPROCESSOR_COUNT")
    return Device(
        # As AMD's OpenCL names a card, since the features in its target choose among code objects.
        name=target if driver.vendor == "amd" else text("DeviceGetName"),
        type="gpu",
        vendor=driver.vendor,
        arch=target.partition(":")[0],
        platform=driver.runtime.upper(),
        driver=driver.version(),
        ordinal=ordinal,
        slot=text("DeviceGetPCIBusId").lower().removesuffix(".0"),
        board=board_of(text("DeviceGetName"), units) if driver.vendor == "amd" else "",
        compute_units=units,
        memory=memory,
        max_allocation=memory,
        alignment=_ALIGNMENT,
        limits=Limits(
            work_group=driver.attribute(ordinal, "MAX_THREADS_PER_BLOCK"),
            local_memory=driver.attribute(ordinal, "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
            work_items=sides("MAX_BLOCK_DIM"),
            groups=sides("MAX_GRID_DIM"),
        ),
        runtime=driver.runtime,
        fp64=True,
    )
