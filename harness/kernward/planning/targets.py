"""The target that a solver plans for, and the limits that its launches are held to."""

from dataclasses import replace

from kernward.model.devices import Device, Limits, Target


def limits_for(device: Device | None, asked: Limits) -> Limits:
    """Without a device that the case could run on, only the limits asked for apply."""
    return asked.tightened(device.limits) if device else asked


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
        )
    return replace(
        target,
        work_group=limits.work_group or target.work_group,
        local_memory=limits.local_memory or target.local_memory,
    )
