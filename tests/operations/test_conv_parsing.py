from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernward import ProblemError
from kernward_solvers.conv.operation import Conv
from kernward_solvers.conv.problem import ConvProblem

CONV = Conv()
TEST = "--input 2 6 9 8 --weights 4 6 3 2"
DRIVER = "-n 2 -c 6 -H 9 -W 8 -k 4 -y 3 -x 2"
PLAIN = ConvProblem(
    n=2, c=6, k=4, image=(9, 8), filter=(3, 2), pads=(0, 0), strides=(1, 1), dilations=(1, 1), output=(7, 7)
)


def parse(line, dtype=None):
    return CONV.parse(line.split(), dtype)


@pytest.mark.parametrize(
    "line",
    [
        TEST,
        DRIVER,
        "--input 2, 6, 9, 8, --weights 4 , 6 , 3 , 2 --pads_strides_dilations 0,0,1,1,1,1 --group-count 1,",
        "--input=2,6,9,8 --weights=4 6 3 2 --cmode=CONV --pmode Default --in_layout nchw",
        "--verbose --input 2 6 9 8 ./bin/test_conv2d --weights 4 6 3 2 conv --conv_dim_type conv2d",
        f"--disable-verification-cache --tolerance 1e-3 --float C:\\rocm\\MIOpenDriver.exe conv {DRIVER}",
        f"-n 7 -m trans -g 3 {DRIVER} -m conv -g 1 -F 2 -F 0",
        f"{DRIVER} -V 1 -i 5 -t 1 -w 2 -s 0 -S -1 -P 1 -C /tmp/cache -b 0",
        f"{DRIVER} --in_d 5 --fil_d 0 --pad_d 2 --conv_stride_d 0 --dilation_d 0 --spatial_dim 2",
        "--batchsize 2 --in_channels 6 --in_h=9 --in_w 8 --out_channels 4 --fil_h 3 --fil_w 2 --forw 7",
        f"{DRIVER} -p 3 -q 3 -z valid",
    ],
)
def test_spellings_of_one_problem(line):
    assert parse(line) == [replace(PLAIN, direction=direction) for direction in ("fwd", "bwd", "wrw")]


def test_the_drivers_defaults():
    assert CONV.label(parse("conv")[0]) == "n100c3_32x32_k32_3x3"


@pytest.mark.parametrize(
    "line",
    [
        "test_conv3d --input 2 6 7 8 9 --weights 6 2 1 2 3 --pads_strides_dilations 0 1 2 3 2 1 1 3 2 "
        "--group-count 2 --cmode trans --trans_output_pads 2 1 0 --fil_layout NDHWC",
        "-_ 3 -n 2 -c 6 -k 4 -! 7 -H 8 -W 9 -@ 1 -y 2 -x 3 -$ 2 -p 1 -q 0 -# 3 -u 2 -v 1 -^ 1 -l 3 -j 2 "
        "-g 2 -m trans -% 2 -Y 1 -X 0 -f ndhwc",
    ],
)
def test_every_axis_flag_lands_on_its_axis(line):
    assert parse(line)[0] == ConvProblem(
        n=2,
        c=6,
        k=4,
        groups=2,
        image=(7, 8, 9),
        filter=(1, 2, 3),
        pads=(2, 1, 0),
        strides=(3, 2, 1),
        dilations=(1, 3, 2),
        output=(17, 17, 13),
        transposed=True,
        in_layout="NCDHW",
        fil_layout="NDHWC",
        out_layout="NCDHW",
    )


@pytest.mark.parametrize(
    ("flags", "pads", "output"),
    [
        ("-p 2 -q 1 -u 2 -v 3", (2, 1), (6, 3)),
        ("--pmode same -p 4 -q 4", (1, 0), (9, 8)),
        ("--pmode same -u 2 -v 3", (1, 0), (5, 3)),
        ("--pmode same -y 12 -x 5 -v 2", (5, 1), (9, 4)),
        ("-z same -H 14 -W 14 -y 3 -x 3 -u 2 -v 2", (0, 0), (6, 6)),
        ("--pmode same -H 14 -W 14 -y 3 -x 3 -u 2 -v 2", (0, 0), (7, 7)),
        ("--pad_mode same -H 15 -W 14 -y 3 -x 5 -u 2 -p 4", (1, 2), (8, 14)),
        ("-z same -y 1 -x 1 -l 2 -p 3", (0, 0), (9, 8)),
        ("-z same -l 2 -q 1", (0, 1), (5, 9)),
        ("-z valid -m trans -p 1 -u 2", (1, 0), (17, 9)),
    ],
)
def test_padding(flags, pads, output):
    problem = parse(f"{DRIVER} {flags}")[0]
    assert (problem.pads, problem.output) == (pads, output)


def test_the_flags_of_newer_drivers():
    newer = "--gpubuffer_check 1 -~ 2 --init_output_nan 1 --tuning_policy 3 --math_type -1 --use_hip_graph 1"
    assert parse(f"{DRIVER} {newer} --in_cast_type -1 --in_data x.bin") == parse(DRIVER)
    for flag, message in {
        "--wei_cast_type fp8": "casts are not tested",
        "--newest 1": "unknown flag",
    }.items():
        with pytest.raises(ProblemError, match=message):
            parse(f"{DRIVER} {flag}")


@pytest.mark.parametrize(
    ("flags", "directions"),
    [
        ("-F 1", ["fwd"]),
        ("-F 6", ["bwd", "wrw"]),
        ("--disable-forward --disable-backward-data -F 4", ["wrw"]),
        ("--disable-backward-weights -F 5", ["fwd"]),
        ("convint8", ["fwd"]),
        ("--int8 -F 0 --disable-backward-weights", ["fwd"]),
    ],
)
def test_directions(flags, directions):
    assert [problem.direction for problem in parse(f"{flags} {DRIVER}")] == directions


@pytest.mark.parametrize(
    ("flags", "override", "dtype"),
    [
        ("CONVFP16", None, "half"),
        ("--half conv", None, "half"),
        ("--float convbfp16", None, "bfloat16"),
        ("convfp16 conv", None, "float"),
        ("--int8", "half", "half"),
    ],
)
def test_data_types(flags, override, dtype):
    assert {problem.dtype for problem in parse(f"{flags} {DRIVER}", override)} == {dtype}


@pytest.mark.parametrize(
    ("flags", "validate"), [("", True), ("-V 0", False), ("--disable-validation", False), ("-V 0 -V 1", True)]
)
def test_validation(flags, validate):
    problem = parse(f"{TEST} {flags}")[0]
    assert problem.validate is validate
    assert parse(CONV.format(problem))[0].validate is validate


@pytest.mark.parametrize(
    ("line", "message", "word"),
    [
        ("--verbose", "no shape is given", None),
        (f"{TEST} --group_cuont 2", "did you mean '--group_count'", "--group_cuont"),
        ("convfp61 -n 1", "did you mean 'convfp16'", "convfp61"),
        ("-K 1", "did you mean '-k'", "-K"),
        ("-n8", "did you mean '-n'", "-n8"),
        ("-n 1 2", "'2' belongs to no flag", "2"),
        ("A_SWITCH=1 conv", "environment variable", "A_SWITCH=1"),
        ("-n -c 3", "-n needs a value", "-n"),
        ("--input", "--input needs values", "--input"),
        ("--half=1", "takes no value", "--half=1"),
        ("-n 0", "from 1 to 2147483647, not '0'", "-n"),
        ("--pad_h=-1", "from 0 to 2147483647, not '-1'", "--pad_h=-1"),
        ("-n 2147483648", "from 1 to 2147483647", "-n"),
        pytest.param("-n " + "9" * 9000, "from 1 to 2147483647", "-n", id="endless number"),
        ("--input 1 2 x 4", "not 'x'", "--input"),
        ("-m deconv", "conv or trans, not 'deconv'", "-m"),
        ("conv -b 1", "a bias is not tested", "-b"),
        ("--input 1 2 3 4", "--weights is missing", "--input"),
        ("--input 1 2 3 --weights 1 2 1 1", "--input needs 4 values", "--input"),
        ("--input 1 2 3 4 5 --weights 1 2 1 1", r"needs 5 values \(K C/groups Z Y X\), not 4", "--weights"),
        (f"{TEST} --pads_strides_dilations 0 1 1", "needs 6 values", "--pads_strides_dilations"),
        (f"{TEST} --pads_strides_dilations 1 1 0 0 1 1", "at least 1", "--pads_strides_dilations"),
        (f"{TEST} --group-count 2", "6 channels, but .* 6 in each of 2 groups", "--weights"),
        (f"{TEST} --cmode trans", r"6 channels, but --weights \(C K/groups ...\) has 4", "--weights"),
        (f"{TEST} -k 8", "use one", "-k"),
        (f"{DRIVER} -g 3", "4 output channels do not divide into 3 groups", "-g"),
        (f"{DRIVER} -l 5", r"height of 3 \(11 with its dilation\) is more than the image's 9", "-y"),
        (f"{DRIVER} -m trans -p 6", "leaves nothing of an output height of 11", "-p"),
        (f"{DRIVER} -Y 1", "only a transposed convolution", "-Y"),
        (f"{DRIVER} -_ 3 -# 0", "cannot be 0 in a 3-D", "-#"),
        (f"{DRIVER} -_ 3 -O NHWC", "NCDHW or NDHWC, not NHWC", "-O"),
        (f"{DRIVER} -F 1 --disable-forward", "no direction is left", "--disable-forward"),
        (f"{DRIVER} --int8 -F 3", "forward only, but the line asks for bwd", "-F"),
        (f"{DRIVER} --int8 --disable-forward", "forward only", "--disable-forward"),
        ("-n 2000000000 -H 2000000000", r"the limit is 2\^60", "-H"),
        ("-n 1 -H 5 -p 2000000000", "the padded height is 4000000005", "-H"),
    ],
)
def test_refusals(line, message, word):
    with pytest.raises(ProblemError, match=message) as caught:
        parse(line)
    assert caught.value.word == word


WORDS = f"{TEST} {DRIVER} -_ -! -g -m trans -z same -F -Y -p -u -l --trans_output_pads -I NHWC 0 1 -1 , = ² -"


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.sampled_from(["", TEST, DRIVER]), st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=3)))
def test_any_words_give_problems_or_a_problem_error(start, words):
    try:
        problems = CONV.parse([*start.split(), *words], None)
    except ProblemError:
        return
    assert all(parse(CONV.format(problem)) == [problem] for problem in problems)
