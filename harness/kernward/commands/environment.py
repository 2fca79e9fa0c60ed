"""The environment of a command: its worker's GPU alone, a scratch folder, and the entry's own variables."""

from collections.abc import Mapping
from pathlib import Path

from kernward.model.devices import Device
from kernward.model.entries import Entry


def command_env(shell: Mapping[str, str], entry: Entry, device: Device, scratch: Path) -> dict[str, str]:
    return {
        **shell,
        **visible_only(device, shell),
        **dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(scratch)),
        "PWD": str(entry.file.absolute().parent),
        **entry.env,
    }


def visible_only(device: Device, shell: Mapping[str, str]) -> dict[str, str]:
    """The variables that hide every GPU but this one."""
    hidden = {"CUDA_VISIBLE_DEVICES": "", "ROCR_VISIBLE_DEVICES": ""}
    vendor, position = device.vendor if device.type == "gpu" else "", str(device.ordinal)
    if vendor == "nvidia":
        return hidden | {"CUDA_VISIBLE_DEVICES": _listed(position, shell.get("CUDA_VISIBLE_DEVICES"))}
    if vendor == "amd":
        # OpenCL and HIP each choose again among the cards that the ROCm runtime shows them.
        position = _listed(position, shell.get("GPU_DEVICE_ORDINAL"))
        return hidden | {
            "ROCR_VISIBLE_DEVICES": _listed(position, shell.get("ROCR_VISIBLE_DEVICES")),
            "GPU_DEVICE_ORDINAL": "0",
            "HIP_VISIBLE_DEVICES": "0",
        }
    if vendor == "intel":
        return hidden | {"ZE_AFFINITY_MASK": _listed(position, shell.get("ZE_AFFINITY_MASK"))}
    return hidden


def _listed(position: str, visible: str | None) -> str:
    """What the machine calls the card that is at `position` among the visible ones: a number or a UUID."""
    cards = [card.strip() for card in visible.split(",")] if visible else []
    return cards[int(position)] if position.isdecimal() and int(position) < len(cards) else position
