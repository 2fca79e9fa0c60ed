import functools
from dataclasses import replace

import numpy as np
import pyopencl as cl
import pytest

from kernward import Limits, Pointer, Tensor
from kernward.contract.check import check_plan, storage_of
from kernward.model.types import element_type, parse_type
from kernward.runtimes.opencl.reflection import reflect
from kernward_kernels import FOLDER
from kernward_solvers.conv.operation import Conv
from kernward_solvers.gemm.operation import Gemm

CONV, GEMM = Conv(), Gemm()
SIZES = (1, 2, 3, 5, 17, 33)
LIMITS = Limits(work_group=256, local_memory=32768)


@functools.cache
def pocl_queue():
    platform = next(platform for platform in cl.get_platforms() if "Portable" in platform.name)
    return cl.CommandQueue(cl.Context(platform.get_devices()[:1]))


@functools.cache
def built(file, flags):
    def build(more=""):
        options = [*flags, "-cl-kernel-arg-info", "-I", str(FOLDER)]
        return cl.Program(pocl_queue().context, file.read_text() + more).build(options)

    program = build()
    return {kernel.function_name: kernel for kernel in program.all_kernels()}, reflect(program, file, build)


def tensors_with_sums(problem):
    output = problem.tensors()[-1]
    sums = [
        Tensor(name=f"{output.name}.{part}", shape=output.shape, dtype=dtype, access="out")
        for part, dtype in (("want", "double"), ("magnitude", "float"))
    ]
    return [*(replace(tensor, access="in") for tensor in problem.tensors()), *sums]


def findings(problem, plan):
    kernels = [launch.kernel for launch in plan.launches]
    signatures = {kernel: [built(*kernel.files, kernel.flags)[1][kernel.name]] for kernel in kernels}
    return check_plan(plan, storage_of(tensors_with_sums(problem), plan), signatures, LIMITS, 512)


def run(problem, plan, inputs):
    """The plan's `want` and `magnitude`. Every buffer but the inputs starts as NaN."""
    queue, (*tensors, want, magnitude) = pocl_queue(), tensors_with_sums(problem)
    arrays = {t.name: inputs[t.name].astype(t.element.numpy) for t in tensors if t.name in inputs}
    for one in (want, magnitude, *plan.buffers):
        arrays[one.name] = np.full(one.size, np.nan, element_type(one.dtype).numpy)
    flags = cl.mem_flags.COPY_HOST_PTR
    buffers = {name: cl.Buffer(queue.context, flags, hostbuf=a.view(np.uint8)) for name, a in arrays.items()}
    for launch in plan.launches:
        args = [
            buffers[arg.buffer]
            if isinstance(arg, Pointer)
            else np.array(arg.lanes, parse_type(arg.type).scalar.numpy)
            for arg in launch.args
        ]
        kernel = built(*launch.kernel.files, launch.kernel.flags)[0][launch.kernel.name]
        kernel(queue, launch.global_size, launch.local_size, *args)
    for one in (want, magnitude):
        cl.enqueue_copy(queue, arrays[one.name], buffers[one.name])
    return (arrays[one.name].reshape(one.shape) for one in (want, magnitude))


@pytest.fixture
def check(draw_inputs):
    def check(operation, problem):
        plan, inputs = operation.device_reference(problem), draw_inputs(problem.tensors())
        assert findings(problem, plan) == ()
        want, magnitude = run(problem, plan, inputs)
        (host_want,) = operation.reference(problem, inputs).values()
        (host_magnitude,) = operation.magnitude(problem, inputs).values()
        assert np.all(abs(want - host_want) <= 1e-14 * host_magnitude), operation.format(problem)
        np.testing.assert_allclose(magnitude, host_magnitude, rtol=1e-5, err_msg=operation.format(problem))
        return plan

    return check


@pytest.mark.parametrize("direction", ["fwd", "bwd", "wrw"])
def test_conv_edge_cases(direction, check):
    cases = [p for p in CONV.edge_cases(0, SIZES) if (p.dtype, p.direction) == ("float", direction)]
    assert len(cases) > 10
    for problem in cases:
        check(CONV, problem)


@pytest.mark.parametrize("line", ["convfp16 -F 1", "convbfp16 -F 2", "convint8"])
def test_conv_storage_types(line, check):
    check(CONV, *CONV.parse(f"{line} -n 2 -c 35 -H 9 -W 11 -k 37 -p 1 -v 2".split(), None))


@pytest.mark.parametrize("line", ["-F 1 -c 260 -k 2", "-F 2 -c 2 -k 260 -O NHWC", "-F 4 -c 4 -k 6 -n 90"])
def test_long_sums_are_split_over_work_groups(line, check):
    plan = check(CONV, *CONV.parse(f"-n 1 -H 7 -W 6 -g 2 {line}".split(), None))
    assert [launch.kernel.name for launch in plan.launches] == ["conv_reference", "add_splits"]


def test_tensors_past_32_bit_offsets_pass_the_contract_check():
    for problem in CONV.parse(["-n", "1024", "-c", "64", "-H", "224", "-W", "224", "-k", "64"], None):
        assert findings(problem, CONV.device_reference(problem)) == ()


def test_gemm(check):
    dense = [p for p in GEMM.edge_cases(0, (1, 3, 33, 129)) if p.dtype == "float" and p.ldc == p.n]
    assert len(dense) > 5
    split = "gemmfp16 -m 5 -n 7 -k 1100 -b 2 -A -0.1 -B 0.3"
    for problem in (*dense, *GEMM.parse(split.split(), None)):
        check(GEMM, problem)


@pytest.mark.parametrize(
    ("operation", "line"),
    [(GEMM, "-m 2 -n 2 -k 2 --ldb 3"), (CONV, "-n 4096 -H 1024 -W 1024"), (CONV, "-u 40000 -v 40000")],
)
def test_what_the_kernels_cannot_index_is_left_to_numpy(operation, line):
    assert operation.device_reference(operation.parse(line.split(), None)[0]) is None
