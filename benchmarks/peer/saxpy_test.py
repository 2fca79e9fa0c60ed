"""The test that one would write without a harness. It takes a GPU if there is one, as Kernward does."""

from pathlib import Path

import numpy as np
import pyopencl as cl


def test_saxpy():
    devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    context = cl.Context([min(devices, key=lambda device: not device.type & cl.device_type.GPU)])
    queue = cl.CommandQueue(context)
    program = cl.Program(context, Path(__file__).with_name("saxpy.cl").read_text()).build()
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, 1000)).astype(np.float32)
    out = np.empty_like(x)
    copied = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    buffers = [cl.Buffer(context, copied, hostbuf=array) for array in (out, x, y)]
    program.saxpy(queue, (1024,), None, *buffers, np.float32(2.5), np.int32(1000))
    cl.enqueue_copy(queue, out, buffers[0])
    np.testing.assert_allclose(out, 2.5 * x + y, atol=1e-6)
