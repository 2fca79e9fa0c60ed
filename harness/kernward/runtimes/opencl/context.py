"""One open device."""

import pyopencl as cl

from kernward.child.programs import Programs
from kernward.child.protocol import Announce
from kernward.model.devices import Device
from kernward.runtimes.opencl.devices import find_device


class Context:
    """A device's OpenCL context, its in-order queue and its programs."""

    def __init__(self, device: Device, announce: Announce) -> None:
        from kernward.child.memory import Spares

        self.device = device
        self.announce = announce
        self.handle = cl.Context([find_device(device)])
        self.queue = cl.CommandQueue(self.handle, properties=cl.command_queue_properties.PROFILING_ENABLE)
        # Spares lie outside the ledger, in the part of the memory that it leaves alone.
        self.spares = Spares(self.handle, device.memory // 256 if device.type == "gpu" else 0)
        self.programs = Programs(self.handle, device, announce)
