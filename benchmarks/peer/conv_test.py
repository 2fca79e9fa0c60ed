"""The usual way to test a kernel: a process for one case, which builds, runs and compares it.

It takes a line of `measuring.small_lines`. It has no guard zones and no contract check.
"""

import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

flags = dict(zip(sys.argv[2::2], map(int, sys.argv[3::2]), strict=True))
n, c, h, w, k, r, direction = (flags[flag] for flag in ("-n", "-c", "-H", "-W", "-k", "-y", "-F"))
rng = np.random.default_rng(0)
shapes = {2: (n, c, h, w), 4: (k, c, r, r), 1: (n, k, h - r + 1, w - r + 1)}
tensors = {role: rng.uniform(-1, 1, shape).astype(np.float32) for role, shape in shapes.items()}

platform = next(one for one in cl.get_platforms() if "Portable" in one.name)
context = cl.Context(platform.get_devices()[:1])
queue = cl.CommandQueue(context)
program = cl.Program(context, Path(__file__).with_name("conv.cl").read_text()).build()
buffers = {role: cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=one) for role, one in tensors.items()}
got = np.empty_like(tensors[direction])
sizes = map(np.int32, (n, c, h, w, k, r, direction, got.size))
program.conv(queue, (got.size + -got.size % 64,), (64,), *buffers.values(), *sizes)
cl.enqueue_copy(queue, got, buffers[direction])

x, weights, y = (one.astype(np.float64) for one in tensors.values())
windows = np.lib.stride_tricks.sliding_window_view
if direction == 1:
    want = np.einsum("nchwij,kcij->nkhw", windows(x, (r, r), (2, 3)), weights)
elif direction == 4:
    want = np.einsum("nchwij,nkhw->kcij", windows(x, (r, r), (2, 3)), y)
else:
    padded = np.pad(y, [(0, 0), (0, 0), (r - 1, r - 1), (r - 1, r - 1)])
    want = np.einsum("nkhwij,kcij->nchw", windows(padded, (r, r), (2, 3)), weights[..., ::-1, ::-1])
sys.exit(not np.allclose(got, want, atol=1e-4))
