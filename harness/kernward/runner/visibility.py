"""The variables by which a user or a scheduler allots GPUs: which are ours, and how to show a program one.

`ROCR_VISIBLE_DEVICES` chooses among a machine's AMD cards. Among those, OpenCL then chooses by
`GPU_DEVICE_ORDINAL`, and HIP by `HIP_VISIBLE_DEVICES` or else `CUDA_VISIBLE_DEVICES`.
"""

from collections.abc import Mapping, Sequence

from kernward.model.devices import Device
from kernward.model.errors import KernwardError

_CUDA, _HIP, _ROCR = (f"{runtime}_VISIBLE_DEVICES" for runtime in ("CUDA", "HIP", "ROCR"))
_OPENCL = "GPU_DEVICE_ORDINAL"


def allotted(devices: Sequence[Device], shell: Mapping[str, str]) -> list[Device]:
    """Without the AMD cards that HIP is told to leave alone, which ROCm's OpenCL lists all the same."""
    judged = [one for one in devices if one.runtime == "opencl" and one.type == "gpu" and one.board]
    name = _HIP if shell.get(_HIP) or any(one.vendor == "nvidia" for one in devices) else _CUDA
    ours = _cards(shell.get(name))
    # Slurm gives every variable the same list, which means the same cards in each.
    if not (judged and ours) or ours == _cards(shell.get(_ROCR)):
        return list(devices)
    if any(card.startswith("GPU-") for card in ours):
        if name == _CUDA:
            return list(devices)
        raise KernwardError(f"{_HIP} names cards by UUID, which OpenCL cannot match; set {_ROCR} instead")
    return [one for one in devices if one not in judged or _among_rocms(one, shell) in ours]


def visible_only(device: Device, shell: Mapping[str, str]) -> dict[str, str]:
    """The variables that hide every GPU but this one."""
    hidden = {_CUDA: "", _ROCR: ""}
    vendor, position = device.vendor if device.type == "gpu" else "", str(device.ordinal)
    if vendor == "nvidia":
        return hidden | {_CUDA: _listed(position, shell.get(_CUDA))}
    if vendor == "amd":
        return hidden | {
            _ROCR: _listed(_among_rocms(device, shell), shell.get(_ROCR)),
            _OPENCL: "0",
            _HIP: "0",
        }
    if vendor == "intel":
        return hidden | {"ZE_AFFINITY_MASK": _listed(position, shell.get("ZE_AFFINITY_MASK"))}
    return hidden


def _among_rocms(device: Device, shell: Mapping[str, str]) -> str:
    """The card's position among those that `ROCR_VISIBLE_DEVICES` leaves."""
    chosen = shell.get(_OPENCL) if device.runtime == "opencl" else shell.get(_HIP) or shell.get(_CUDA)
    return _listed(str(device.ordinal), chosen)


def _listed(position: str, visible: str | None) -> str:
    """What the machine calls the card that is at `position` among the visible ones: a number or a UUID."""
    cards = _cards(visible)
    return cards[int(position)] if position.isdecimal() and int(position) < len(cards) else position


def _cards(visible: str | None) -> list[str]:
    return [card.strip() for card in visible.split(",")] if visible else []
