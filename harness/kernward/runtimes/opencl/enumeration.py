"""The machine's OpenCL devices, described as data."""

import ctypes
import platform
import struct
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import pyopencl as cl

from kernward.model.devices import SIMULATOR, Device, Limits, board_of
from kernward.model.errors import KernwardError

_VENDORS = {
    "nvidia": "nvidia",
    "advanced micro": "amd",
    "amd": "amd",
    "intel": "intel",
    "pocl": "pocl",
    "oclgrind": "oclgrind",
}
_AMD = "cl_amd_device_attribute_query"
_LARGEST_GROUP_AMD, _UUID = 0x4031, 0x106A
# OpenCL has no query for this. Past it, NVIDIA's driver fails a launch with "out of resources".
_NVIDIA_GROUPS = (2**31 - 1, 65535, 65535)


def enumerate_devices() -> list[tuple[Device, cl.Device]]:
    """Every device, once: a driver that two ICD files name is listed twice by the loader."""
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        return []
    found: dict[Device, cl.Device] = {}
    for host in platforms:
        with suppress(cl.Error):  # A platform without devices raises.
            seen: Counter[str] = Counter()
            for ordinal, handle in enumerate(host.get_devices()):
                device = _describe(handle, ordinal)
                # One driver lists a card once. Cards at one address differ in a domain that it does not tell.
                earlier = seen[device.slot] if device.type == "gpu" else 0
                seen[device.slot] += 1
                found.setdefault(replace(device, slot=device.slot + f"#{earlier}" * bool(earlier)), handle)
    return list(found.items())


def find_device(wanted: Device) -> cl.Device:
    """The handle of a device that another process listed."""
    present = enumerate_devices()
    # An entry's env may rename a device, or shift its ordinal by hiding another card.
    alike = [
        (one, handle) for one, handle in present if one.driver == wanted.driver and one.may_be_at(wanted.slot)
    ]
    alike.sort(key=lambda pair: (pair[0].name != wanted.name, pair[0].ordinal != wanted.ordinal))
    if not alike:
        others = ", ".join(device.model for device, _ in present) or "none"
        raise KernwardError(f"{wanted.model} is not visible with this environment; visible: {others}")
    return alike[0][1]


def largest_group(handle: cl.Device) -> int:
    """ROCm answers the usual query with the size that it prefers, 256."""
    (largest,) = _ask(handle, _LARGEST_GROUP_AMD, "N") if _AMD in handle.extensions else (0,)
    return int(max(largest, handle.max_work_group_size))


def _ask(handle: cl.Device, query: int, layout: str) -> tuple[int, ...]:
    """For a query that pyopencl does not pass on. Zeros if the driver has no answer."""
    # As pyopencl's own calls are bound: to a preloaded library, and else to the loader that it came with.
    function = (
        getattr(ctypes.CDLL(None), "clGetDeviceInfo", None) or ctypes.CDLL(cl._cl.__file__).clGetDeviceInfo
    )
    answer = ctypes.create_string_buffer(struct.calcsize(layout))
    function(ctypes.c_void_p(handle.int_ptr), query, ctypes.c_size_t(len(answer)), answer, None)
    return struct.unpack(layout, answer.raw)


def _describe(handle: cl.Device, ordinal: int) -> Device:
    extensions = frozenset(handle.extensions.lower().split())
    kind = _type(handle)
    maker = (handle.vendor if kind == "gpu" else handle.platform.vendor).lower()
    vendor = next((short for part, short in _VENDORS.items() if part in maker), maker.partition(" ")[0])
    driver = {"pocl": "PoCL ", "nvidia": "NVIDIA "}.get(vendor, "") + handle.driver_version.strip()
    return Device(
        name=handle.name.strip(),
        type=kind,
        vendor=vendor,
        arch=_arch(handle, kind, extensions),
        platform=handle.platform.name.strip(),
        driver=driver,
        ordinal=ordinal,
        slot="cpu"
        if kind in ("cpu", SIMULATOR)
        else _pci_address(handle, extensions) or f"{vendor}-{ordinal}",
        board=_board(handle) if kind == "gpu" and _AMD in extensions else "",
        preferred_work_group=handle.max_work_group_size,
        compute_units=handle.max_compute_units,
        memory=handle.global_mem_size,
        max_allocation=handle.max_mem_alloc_size,
        alignment=max(handle.mem_base_addr_align // 8, 8),
        limits=Limits(
            work_group=largest_group(handle),
            local_memory=handle.local_mem_size,
            work_items=tuple(handle.max_work_item_sizes[:3]),
            groups=_NVIDIA_GROUPS if vendor == "nvidia" else None,
        ),
        extensions=extensions,
        fp64="cl_khr_fp64" in extensions,
    )


def _board(handle: cl.Device) -> str:
    name = ""
    with suppress(cl.Error):
        name = handle.board_name_amd
    return board_of(name, handle.max_compute_units)


def _type(handle: cl.Device) -> str:
    if handle.platform.name == "Oclgrind":  # It claims to be every type at once.
        return SIMULATOR
    if handle.type & cl.device_type.GPU:
        return "gpu"
    return "cpu" if handle.type & cl.device_type.CPU else "accelerator"


def _arch(handle: cl.Device, kind: str, extensions: frozenset[str]) -> str:
    if "cl_nv_device_attribute_query" in extensions:
        return f"sm_{handle.compute_capability_major_nv}{handle.compute_capability_minor_nv}"
    if kind == "cpu":
        return platform.machine().lower()
    if kind == SIMULATOR:
        return "spir"
    # AMD's drivers name a device by its target, as in gfx90a:sramecc+:xnack-.
    return str(handle.name).strip().partition(":")[0].lower()


def _pci_address(handle: cl.Device, extensions: frozenset[str]) -> str:
    with suppress(cl.Error, AttributeError):
        if "cl_nv_device_attribute_query" in extensions:
            return f"{handle.pci_domain_id_nv:04x}:{handle.pci_bus_id_nv:02x}:{handle.pci_slot_id_nv:02x}"
        if _AMD in extensions:
            topology = handle.topology_amd
            bus, device, function = topology.bus & 0xFF, topology.device, topology.function
            # The topology has no domain, but recent drivers make a card's UUID of its whole address.
            domain, *rest = _ask(handle, _UUID, "4I")
            # The partitions of one card differ in their function.
            address = f"{domain * (rest == [bus, device, function]):04x}:{bus:02x}:{device:02x}.{function}"
            return address.removesuffix(".0")
    return ""
