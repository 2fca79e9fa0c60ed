"""Images and samplers, which only OpenCL offers here."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyopencl as cl

from kernward.model.findings import Code
from kernward.model.plans import Image, ImageSampler
from kernward.model.types import ScalarType
from kernward.runtimes.base import Allocation, Context, DriverError
from kernward.runtimes.opencl.context import OpenCLContext

_ORDERS = {1: cl.channel_order.R, 2: cl.channel_order.RG, 4: cl.channel_order.RGBA}


@contextmanager
def image_of(
    context: Context, pixels: Allocation, start: int, image: Image, element: ScalarType
) -> Iterator[Allocation]:
    """A copy of the bytes from `start`, copied back after the block. Neither copy counts in a timed run.

    PoCL crashes if it is to copy from a view.
    """
    assert isinstance(context, OpenCLContext)
    region = tuple(reversed(image.shape))
    whole = {"offset": start, "origin": (0,) * len(region), "region": region}
    format = cl.ImageFormat(_ORDERS[image.channels], _channel_type(element, image.normalized))
    with _refusing(f"{image.buffer} as a {' x '.join(map(str, region))} image of {format}"):
        handle = cl.create_image(context.handle, cl.mem_flags.READ_WRITE, format, shape=region)
        cl.enqueue_copy(context.queue, handle, pixels.handle, **whole)
    yield Allocation(handle, pixels.size)
    with _refusing(f"to copy the image {image.buffer} back"):
        cl.enqueue_copy(context.queue, pixels.handle, handle, **whole)


def sampler_of(context: Context, sampler: ImageSampler) -> Allocation:
    assert isinstance(context, OpenCLContext)
    addressing = getattr(cl.addressing_mode, sampler.addressing.upper())
    with _refusing("the sampler"):
        filter = getattr(cl.filter_mode, sampler.filter.upper())
        return Allocation(cl.Sampler(context.handle, sampler.normalized, addressing, filter), 0)


def _channel_type(element: ScalarType, normalized: bool) -> int:
    if element.kind == "float":
        return int(cl.channel_type.HALF_FLOAT if element.size == 2 else cl.channel_type.FLOAT)
    kind = f"{element.kind[0]}norm" if normalized else element.kind
    return int(getattr(cl.channel_type, f"{kind}_int{8 * element.size}".upper()))


@contextmanager
def _refusing(what: str) -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        hint = "if other devices take it, say which with `requires`"
        raise DriverError(f"it refuses {what}: {error}", Code.ARG_TYPE, hint) from None
