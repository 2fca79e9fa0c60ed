"""What every runtime must do. Each check runs in a child, on a context and the file of its kernels."""

import numpy as np
import pytest

from kernward.formats.sources import current_source
from kernward.model.plans import Local
from kernward.runtimes import load_runtime
from kernward.runtimes.base import DriverError

COUNT = np.arange(256, dtype="i4")


def run_check(session, name, file):
    try:
        globals()[name](session.context, file)
    except pytest.fail.Exception as failure:  # It is no Exception, so the child would not report it.
        raise AssertionError(failure) from None


def holding(context, array):
    allocation = context.allocate(array.nbytes)
    context.write(allocation, array)
    context.synchronize()
    return allocation


def contents(context, allocation):
    array = np.empty(allocation.size // 4, "i4")
    context.read(allocation, array)
    context.synchronize()
    return array.tolist()


def holding_too_much(context):
    """NVIDIA's OpenCL allocates at the first use."""
    context.fill(context.allocate(1 << 44), b"\0", 0, 1)
    context.synchronize()


def function(context, file, name):
    return context.compile(current_source(file, ())).function(name)


def tripled(context, scale):
    y, x = context.allocate(COUNT.nbytes), holding(context, COUNT)
    context.launch(scale, [y, x, np.int32(3).tobytes()], [256], [32])
    return contents(context, y)


def check_it_lists_the_open_device(context, file):
    listed = load_runtime(context.device.runtime).devices()
    assert (context.device.model, context.device.slot) in [(one.model, one.slot) for one in listed]
    assert {one.runtime for one in listed} == {context.device.runtime}


def check_copies_and_fills_happen_in_order(context, file):
    source, to = holding(context, COUNT), context.allocate(COUNT.nbytes)
    context.copy(to, source)
    context.fill(source, np.int32(-1).tobytes(), 0, source.size)
    context.fill(to, np.int32(7).tobytes(), 8, 12)
    assert contents(context, to) == [0, 1, 7, 7, 7, *range(5, 256)]
    assert contents(context, source) == [-1] * 256
    context.free(source)
    context.free(to)


def check_a_fill_takes_every_size_of_element(context, file):
    allocation = context.allocate(64)
    for pattern in (b"a", b"ab", b"abcd", b"abcdefgh"):
        context.fill(allocation, pattern, 0, 64)
        assert np.array(contents(context, allocation), "i4").tobytes() == pattern * (64 // len(pattern))


def check_a_kernel_reaches_the_allocation_through_a_view(context, file):
    before = context.device.alignment // 4
    whole = holding(context, np.full(before + 8, -1, "i4"))
    view = context.view(whole, 4 * before, 16)
    arguments = [view, holding(context, COUNT), np.int32(2).tobytes()]
    context.launch(function(context, file, "scale"), arguments, [4], None)
    assert contents(context, whole) == [-1] * before + [0, 2, 4, 6] + [-1] * 4
    context.free(view)
    assert contents(context, whole)[before + 1] == 2


def check_sizes_are_work_items_in_three_dimensions(context, file):
    y = context.allocate(4 * 48)
    context.launch(function(context, file, "place"), [y], [4, 6, 2], [2, 3, 1])
    assert contents(context, y) == [100 * z + 10 * y + x for z, y, x in np.ndindex(2, 6, 4)]


def check_the_host_sizes_local_memory(context, file):
    y = holding(context, COUNT)
    context.launch(function(context, file, "reverse_groups"), [y, Local(bytes=128)], [256], [32])
    assert contents(context, y) == COUNT.reshape(-1, 32)[:, ::-1].ravel().tolist()


def check_the_compiler_gives_signatures(context, file):
    source = current_source(file, ())
    program = context.compile(source)
    signatures = context.signatures(program, source)
    assert set(signatures) == set(program.kernel_names()) == {"scale", "reverse_groups", "place"}
    described = [(one.kind, one.scalar, one.const) for one in signatures["scale"].params]
    assert described == [("buffer", "int", False), ("buffer", "int", True), ("scalar", "int", False)]


def check_a_binary_loads_and_computes_the_same(context, file):
    program = context.compile(current_source(file, ()))
    assert tripled(context, program.function("scale")) == list(range(0, 768, 3))
    assert tripled(context, context.load(program.binary()).function("scale")) == list(range(0, 768, 3))


def check_only_the_timed_block_is_timed(context, file):
    small, large = context.allocate(64), context.allocate(64 << 20)
    clocks = [
        context.timed(lambda one=one: context.fill(one, b"\1" * 4, 0, one.size)) for one in (small, large)
    ]
    context.synchronize()
    readings = [clock() for clock in clocks]
    context.fill(large, b"\2" * 4, 0, large.size)
    context.synchronize()
    assert readings == [clock() for clock in clocks]
    assert readings[0] >= 0
    assert readings[1] > 0
    context.free(large)


def check_a_failed_build_gives_the_log(context, file):
    with pytest.raises(DriverError, match="it was told to break") as failure:
        context.compile(current_source(file, ["-DBROKEN"]))
    assert failure.value.code == "build-failed"


def check_every_refusal_is_a_driver_error(context, file):
    program, y = context.compile(current_source(file, ())), context.allocate(1 << 20)
    with pytest.raises(DriverError):
        program.function("absent")
    with pytest.raises(DriverError):
        context.load(b"not a binary").function("scale")
    with pytest.raises(DriverError):
        holding_too_much(context)
    too_many = [2 * context.device.limits.work_group]
    with pytest.raises(DriverError) as failure:
        context.launch(program.function("place"), [y], too_many, too_many)
    assert failure.value.code == "geometry"
    assert tripled(context, program.function("scale"))[-1] == 765
