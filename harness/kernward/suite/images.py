"""The images and samplers among a kernel entry's arguments."""

from kernward.model.plans import ADDRESSING, FILTERS, Image, ImageSampler, Pointer
from kernward.model.types import ArgType, parse_type
from kernward.suite.nodes import Node

IMAGE_KEYS = ("pixel", "normalized")
SAMPLER_KEYS = ("addressing", "filter", "normalized")
_AXES = {"image2d_t": 2, "image3d_t": 3}


def image_axes(node: Node) -> int:
    """0 for an argument that is no image."""
    return _AXES.get(node.table()["type"].filled().text().lower(), 0) if "type" in node.value else 0


def pixel_type(node: Node) -> ArgType:
    """As the pointer to the buffer that holds the pixels."""
    written = node.need("pixel", '"float4"').filled()
    with written.blamed():
        return parse_type(f"{written.text()}*")


def as_written(pointer: Pointer, use: Node, owner: Node, shape: tuple[int, ...]) -> Pointer:
    """An image where the argument is one, or is the `same_as` one and has no type of its own."""
    axes = image_axes(use if "type" in use.value else owner)
    if not axes:
        for key in (key for key in IMAGE_KEYS if key in use.value):
            raise use.table()[key].error(f'{key} goes with type = "image2d_t" or "image3d_t"')
        return pointer
    channels = parse_type(pointer.type or "").lanes
    if len(shape) != axes + (channels > 1) or (channels in (2, 4) and shape[-1] != channels):
        example = "[height, width]" if axes == 2 else "[depth, height, width]"
        raise owner.error(f"an image of {axes} dimensions needs shape = {example}, in pixels")
    flags = (node.table()["normalized"].flag() for node in (use, owner) if "normalized" in node.value)
    with use.blamed():
        return Image(**vars(pointer), shape=shape[:axes], channels=channels, normalized=next(flags, False))


def read_sampler(node: Node, name: str) -> ImageSampler:
    table = node.table(("name", "type", *SAMPLER_KEYS))
    choices = {"addressing": ADDRESSING, "filter": FILTERS}
    given = {
        key: table[key].filled().choice(key, allowed) for key, allowed in choices.items() if key in table
    }
    normalized = "normalized" in table and table["normalized"].flag()
    with node.blamed():
        return ImageSampler(name=name, normalized=normalized, **given)
