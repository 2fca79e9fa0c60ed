"""cuDNN's side of versus_cudnn.py. It needs PyTorch with CUDA, and nothing of Kernward."""

import math
from collections.abc import Callable

import torch
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile

torch.backends.cudnn.benchmark = True
torch.backends.cudnn.allow_tf32 = False
torch.backends.cuda.matmul.allow_tf32 = False

Layer = tuple[int, int, int, int, int]
"""Input channels, image side, output channels, filter side and stride."""


def versions() -> str:
    cudnn = torch.backends.cudnn.version()
    return f"cuDNN {cudnn} through PyTorch {torch.__version__} on {torch.cuda.get_device_name()}"


def convolution(layer: Layer, batch: int, dtype: str, layout: str, direction: str) -> Callable[[], object]:
    """A call that computes one direction alone, on random tensors."""
    c, side, k, size, stride = layer
    out_side = (side - 1) // stride + 1
    order = torch.channels_last if layout == "NHWC" else torch.contiguous_format
    x, w, dy = (
        torch.empty(shape, dtype=getattr(torch, dtype), device="cuda", memory_format=order).uniform_(-1, 1)
        for shape in ((batch, c, side, side), (k, c, size, size), (batch, k, out_side, out_side))
    )
    geometry = [stride] * 2, [size // 2] * 2, [1, 1], False, [0, 0], 1
    if direction == "fwd":
        return lambda: torch.ops.aten.convolution(x, w, None, *geometry)
    wanted = [direction == "bwd", direction == "wrw", False]
    return lambda: torch.ops.aten.convolution_backward(dy, x, w, None, *geometry, wanted)


def load_libraries() -> None:
    """cuDNN and the profiler take seconds to load. No layer has this shape, so no choice is made early."""
    for dtype in ("float", "half"):
        for direction in ("fwd", "bwd", "wrw"):
            convolution((8, 8, 8, 3, 1), 1, dtype, "NCHW", direction)()
    with profile(activities=[ProfilerActivity.CUDA]):
        torch.cuda.synchronize()


def device_times(call: Callable[[], object], warm_up: int, repeats: int) -> tuple[list[float], list[str]]:
    """Milliseconds in which a kernel was running, for each of the repeats; and one run's kernels."""
    call()  # cuDNN tries its algorithms here, and keeps the fastest.
    torch.cuda.synchronize()
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        for _ in range(warm_up + repeats):
            call()
        torch.cuda.synchronize()
    kernels = sorted(
        (event.time_range.start, event.time_range.end, event.name)
        for event in profiler.events()
        if event.device_type == DeviceType.CUDA
    )
    # Counted from the end, since the profiler can miss the first few.
    steps = math.ceil(len(kernels) / (warm_up + repeats))
    runs = [kernels[len(kernels) - steps * left :][:steps] for left in range(repeats, 0, -1)]
    if not steps or len({tuple(sorted(name for *_, name in run)) for run in runs}) > 1:
        raise RuntimeError(f"the profiler's {len(kernels)} kernels are not {warm_up + repeats} equal runs")
    return [_busy(run) / 1e3 for run in runs], [name for *_, name in runs[0]]


def _busy(kernels: list[tuple[float, float, str]]) -> float:
    """Kernels on different streams overlap, and that time counts once."""
    total, reached = 0.0, -math.inf
    for start, end, _ in kernels:
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total
