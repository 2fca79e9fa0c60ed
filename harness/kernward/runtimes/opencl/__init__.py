"""Internal: the OpenCL runtime, through pyopencl."""

from kernward.model.devices import Device
from kernward.runtimes.base import Compiler, Unavailable
from kernward.runtimes.opencl.context import OpenCLContext
from kernward.runtimes.opencl.enumeration import enumerate_devices


def devices() -> list[Device]:
    return [device for device, _ in enumerate_devices()]


def compiler_for(target: str) -> Compiler:
    raise Unavailable("only a device's own driver compiles OpenCL C: run `kernward doctor`")


def open(device: Device) -> OpenCLContext:
    return OpenCLContext(device)
