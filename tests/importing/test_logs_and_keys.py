import pytest


def call(name, prefix="", **fields):
    lines = [f"miopenStatus_t miopen{name}(int, void *){{"]
    lines += [f"\t{key.replace('_values', '.values')} = {value}" for key, value in fields.items()]
    return "".join(f"{prefix}{line}\n" for line in (*lines, "}"))


OLD = {"xDesc": "2, 4, 9, 9", "wDesc": "6, 2, 3, 3", "convDesc": "1, 0, 2, 1, 1, 1, ", "yDesc": "2, 6, 5, 7"}
OLD_LINE = "-n 2 -c 4 -H 9 -W 9 -k 6 -y 3 -x 3 -p 1 -q 0 -u 2 -v 1 -g 2"


def test_an_old_log_gives_what_ran_in_the_type_that_was_set(imported):
    log = call("Set4dTensorDescriptor", tensorDesc="", dataType=0, n=2, c=4, h=9, w=9)
    log += call("ConvolutionBackwardDataGetWorkSpaceSize", **OLD, workSpaceSize=31337)
    log += call("ConvolutionForward", alpha="0x7f00", **OLD) * 2 + call("ConvolutionForwardBias", yDesc="1")
    result = imported(log)
    assert (result.status, result.problems) == (0, [f"convfp16 {OLD_LINE} -F 1"])


def test_a_log_that_ends_in_a_query_gives_that_and_says_what_was_assumed(imported):
    result = imported(call("ConvolutionBackwardWeightsGetWorkSpaceSize", **OLD).removesuffix("}\n"))
    assert result.problems == [f"conv {OLD_LINE} -F 4"]
    assert "taken to be float" in result.text


def test_a_log_with_driver_lines_needs_no_guess(imported):
    log = call("ConvolutionForward", **OLD) + f"Command [LogCmd] MIOpenDriver convfp16 {OLD_LINE} -F 1\n"
    assert imported(log).problems == [f"convfp16 {OLD_LINE} -F 1"]


def test_a_new_log_gives_layouts_and_transposition_with_threads_interleaved(imported):
    one, two = "11 MIOpen(HIP): ", "12 MIOpen(HIP): "
    log = call(
        "SetTensorDescriptor", one, dataType=5, dim_values="{ 2 4 5 5 }", stride_values="{ 100 1 20 4 }"
    )
    transposed = call(
        "ConvolutionBackwardDataImmediate",
        one,
        dxDesc="{2, 4, 5, 5}, {100, 1, 20, 4}, packed, ",
        wDesc="{4, 3, 1, 1}, {3, 1, 1, 1}, packed, ",
        convDesc="conv2d, miopenTranspose, miopenPaddingDefault, {0, 0}, {2, 2}, {1, 1}, {1, 0}, ",
        dyDesc="{2, 3, 10, 9}, {270, 1, 27, 3}, packed, ",
    )
    other = call("FindConvolutionForwardAlgorithm", two, **OLD)
    for pair in zip(transposed.splitlines(True), other.splitlines(True), strict=True):
        log += "".join(pair)
    assert imported(log).problems == [
        "convbfp16 -n 2 -c 4 -H 5 -W 5 -k 3 -y 1 -x 1 -u 2 -v 2 -Y 1 -X 0 -m trans "
        "--in_layout NHWC --fil_layout NHWC --out_layout NHWC -F 2",
        f"conv {OLD_LINE} -F 1",
    ]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"yDesc": "2, 6, 4, 4"}, "output of 4x4"),
        ({"wDesc": "6, 3, 3, 3"}, "do not fit"),
        ({"xDesc": "{2, 4, 9, 9}, {400, 100, 10, 1}, "}, "gaps"),
        ({"convDesc": ""}, "pads, strides"),
        ({"xDesc": "nullptr"}, "its x tensor"),
    ],
)
def test_a_call_that_cannot_be_carried_over_is_reported(imported, change, reason):
    result = imported("\n" + call("ConvolutionForward", **OLD | change))
    assert result.status == 1
    assert "suite.txt:2: not imported: miopenConvolutionForward" in result.err
    assert reason in result.err


def test_a_find_key_gives_back_the_problem_that_it_was_made_of(imported, registry):
    conv = registry.operation("conv")
    keys = {conv.key(problem) for problem in conv.edge_cases(1, (1, 2, 5, 12))}
    result = imported("".join(f"{key}=Solver:0.5,0,miopenConvolutionFwdAlgoDirect\n" for key in keys))
    assert len(keys) > 100
    assert (result.status, {conv.key(case.problem) for case in result.cases}) == (0, keys)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (
            "Looking for key 2-5-5-3x3-8-12-12-1-0x0-2x2-1x1-0-NCHW-FP16-W in file gfx906_60.fdb.txt",
            "convfp16 -n 1 -c 8 -H 12 -W 12 -k 2 -y 3 -x 3 -u 2 -v 2 -F 4",
        ),
        (
            "2x8x9x10x1x3x1x1x4x5x1x0x0x2x1x0x1x1x0x0x2xNCHWxFP32xF=Solver:1,2",
            "conv -n 5 -c 8 -H 9 -W 10 -k 4 -y 3 -x 1 -p 1 -q 0 -u 2 -v 1 -g 2 -F 1",
        ),
        (
            "3x8x6x7x5x1x2x3x4x2x0x0x1x1x1x1x1x1x1x0x1xNCDHWxBF16xF",
            "convbfp16 -n 2 -c 8 --in_d 5 -H 6 -W 7 -k 4 --fil_d 3 -y 1 -x 2 "
            "--pad_d 1 -p 0 -q 0 --spatial_dim 3 -F 1",
        ),
        (
            "`2x16x28x28x1x3x3x1x8x4x1x1x0x2x2x0x1x1x0x0x1xNCHWxFP32xB`",
            "conv -n 4 -c 8 -H 56 -W 56 -k 16 -y 3 -x 3 -p 1 -q 1 -u 2 -v 2 -F 2",
        ),
    ],
)
def test_keys(imported, text, problem):
    assert imported(text).problems == [problem]


@pytest.mark.parametrize(
    ("key", "reason"),
    [
        ("4-8-8-1x1-4-8-8-1-0x0-1x1-1x1-0-NCHW-FP64-F", "FP64"),
        ("4-8-8-1x1-4-8-8-1-0x0-1x1-1x1-1-NCHW-FP32-F", "bias"),
        ("4-8-8-1x1-4-8-8-1-0x0-0x0-1x1-0-NCHW-FP32-F", "stride of 0"),
        ("4-8-8-1x1-4-9-9-1-0x0-1x1-1x1-0-NCHW-FP32-F", "output of 9x9"),
        ("4-8-8-1x1-4-8-8-1-0x0-1x1-0-NCHW-FP32-F", "too few fields"),
        ("4-8-8-1x1-4-8-8-1-0x0-1x1-1x1-0-NCHWc-FP32-F", "NCHWc"),
    ],
)
def test_a_bad_key_is_reported(imported, key, reason):
    result = imported(key)
    assert result.status == 1
    assert reason in result.err
