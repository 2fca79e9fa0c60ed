"""One open device."""

import numpy as np
import pyopencl as cl

from kernward.driver.enumeration import find_device
from kernward.driver.programs import Programs
from kernward.model.devices import Device
from kernward.model.phases import Announce


class Context:
    """A device's OpenCL context, its in-order queue and its programs."""

    def __init__(self, device: Device, announce: Announce) -> None:
        self.device = device
        self.announce = announce
        self.handle = cl.Context([find_device(device)])
        self.queue = cl.CommandQueue(self.handle, properties=cl.command_queue_properties.PROFILING_ENABLE)
        self.programs = Programs(self.handle, device, announce)

    def sweep(self, kernel: cl.Kernel, elements: int, *args: cl.Buffer | np.generic) -> None:
        """Enqueue one of Kernward's own kernels, which stride over `elements` with any grid."""
        group = min(256, self.device.limits.work_group or 256)
        groups = min(-(-elements // group), 16 * self.device.compute_units)
        for index, value in enumerate(args):
            kernel.set_arg(index, value if isinstance(value, cl.Buffer) else value.tobytes())
        cl.enqueue_nd_range_kernel(self.queue, kernel, (groups * group,), (group,))
