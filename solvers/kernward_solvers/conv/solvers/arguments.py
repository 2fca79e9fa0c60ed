"""The arguments that every convolution kernel takes, as declared and as passed. See conv_shape.h."""

from kernward import Arg, Pointer, Scalar, scalars
from kernward_solvers.conv.problem import PlainConv
from kernward_solvers.storage import pointer_type

_X = "n * c * in_d * in_h * in_w"
_W = "k * (c // groups) * fil_d * fil_h * fil_w"
_Y = "n * k * out_d * out_h * out_w"

# For each direction, the names and extents of the two inputs and the output.
_BUFFERS = {
    "fwd": {"x": _X, "w": _W, "y": _Y},
    "bwd": {"dy": _Y, "w": _W, "dx": _X},
    "wrw": {"x": _X, "dy": _Y, "dw": _W},
}
_SIZES = "n c k groups in_d in_h in_w fil_d fil_h fil_w out_d out_h out_w"


def declared_buffers(direction: str, dtype: str, out_dtype: str, copies: str = "") -> tuple[Arg, ...]:
    """`copies` names the argument that says how many copies of the output the kernel writes."""
    *inputs, (output, size) = _BUFFERS[direction].items()
    written = f"{copies} * {size}" if copies else size
    return (
        *(Arg(name=name, type=pointer_type(dtype), access="in", extent=extent) for name, extent in inputs),
        Arg(name=output, type=pointer_type(out_dtype), access="out", extent=written),
    )


def declared_shape(index_type: str) -> tuple[Arg, ...]:
    return (
        *(Arg(name=name, type=index_type) for name in _SIZES.split()),
        *(Arg(name=name, type=f"{index_type}4") for name in ("pads", "strides", "dilations")),
        *(Arg(name=name, type=f"{index_type}8") for name in ("x_strides", "w_strides", "y_strides")),
    )


def passed_buffers(conv: PlainConv) -> tuple[Pointer, Pointer, Pointer]:
    """The two inputs, then the output. A transposed problem's tensors get the names of their roles."""
    tensors = {"x": conv.x, "w": conv.w, "y": conv.y}
    names = {"fwd": ("x", "w", "y"), "bwd": ("dy", "w", "dx"), "wrw": ("x", "dy", "dw")}
    first, second, output = names[conv.direction]
    return (
        Pointer(name=first, buffer=tensors[first[-1]], access="in"),
        Pointer(name=second, buffer=tensors[second[-1]], access="in"),
        Pointer(name=output, buffer=conv.result, access="out"),
    )


def passed_shape(conv: PlainConv, index_type: str) -> tuple[Scalar, ...]:
    four, eight = f"{index_type}4", f"{index_type}8"
    return (
        *scalars(index_type, n=conv.n, c=conv.c, k=conv.k, groups=conv.groups),
        *scalars(index_type, in_d=conv.image[0], in_h=conv.image[1], in_w=conv.image[2]),
        *scalars(index_type, fil_d=conv.filter[0], fil_h=conv.filter[1], fil_w=conv.filter[2]),
        *scalars(index_type, out_d=conv.output[0], out_h=conv.output[1], out_w=conv.output[2]),
        Scalar(name="pads", type=four, value=(0, *conv.pads)),
        Scalar(name="strides", type=four, value=(1, *conv.strides)),
        Scalar(name="dilations", type=four, value=(1, *conv.dilations)),
        Scalar(name="x_strides", type=eight, value=(*conv.x_strides, 0, 0, 0)),
        Scalar(name="w_strides", type=eight, value=(*conv.w_strides, 0, 0, 0)),
        Scalar(name="y_strides", type=eight, value=(*conv.y_strides, 0, 0, 0)),
    )
