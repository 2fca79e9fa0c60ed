"""The machine's OpenCL devices, described as data."""

import platform
from contextlib import suppress

import pyopencl as cl

from kernward.model.devices import SIMULATOR, Device, Limits
from kernward.model.errors import KernwardError

_VENDORS = {
    "nvidia": "nvidia",
    "advanced micro": "amd",
    "amd": "amd",
    "intel": "intel",
    "pocl": "pocl",
    "oclgrind": "oclgrind",
}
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
            for ordinal, handle in enumerate(host.get_devices()):
                found.setdefault(_describe(handle, ordinal), handle)
    return list(found.items())


def find_device(wanted: Device) -> cl.Device:
    """The handle of a device that another process listed."""
    present = enumerate_devices()
    # An entry's env may rename a device, or shift its ordinal by hiding another card.
    alike = [
        (one, handle) for one, handle in present if (one.driver, one.slot) == (wanted.driver, wanted.slot)
    ]
    alike.sort(key=lambda pair: (pair[0].name != wanted.name, pair[0].ordinal != wanted.ordinal))
    if not alike:
        others = ", ".join(device.model for device, _ in present) or "none"
        raise KernwardError(f"{wanted.model} is not visible with this environment; visible: {others}")
    return alike[0][1]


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
        compute_units=handle.max_compute_units,
        memory=handle.global_mem_size,
        max_allocation=handle.max_mem_alloc_size,
        alignment=max(handle.mem_base_addr_align // 8, 8),
        limits=Limits(
            work_group=handle.max_work_group_size,
            local_memory=handle.local_mem_size,
            work_items=tuple(handle.max_work_item_sizes[:3]),
            groups=_NVIDIA_GROUPS if vendor == "nvidia" else None,
        ),
        extensions=extensions,
        fp64="cl_khr_fp64" in extensions,
    )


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
        if "cl_amd_device_attribute_query" in extensions:
            topology = handle.topology_amd
            return f"0000:{topology.bus & 0xFF:02x}:{topology.device:02x}"
    return ""
