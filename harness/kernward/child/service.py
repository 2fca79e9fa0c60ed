"""Listing devices in a child, as a process that has loaded a driver can no longer fork safely."""

from kernward.child.session import Session
from kernward.model.devices import Device
from kernward.runtimes.opencl.devices import enumerate_devices


def list_devices(session: Session) -> list[Device]:
    return [device for device, _ in enumerate_devices()]
