import codecs

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

FLAGS = "-n 2 -c 4 -H 8 -W 8 -k 6 -y 1 -x 1 -F 1"
LINE = f"conv {FLAGS}"
TEST = "--input 2 4 8 8 --weights 6 4 1 1 --disable-backward-data --disable-backward-weights"
PARTS = "--batch_size 2 --input_channels 4 --output_channels 6 --spatial_dim_elements 8 8 --filter_dims 1 1"


@pytest.mark.parametrize(
    "text",
    [
        LINE,
        FLAGS,
        TEST,
        f"$ ./bin/MIOpenDriver {LINE}",
        f"# ./bin/MIOpenDriver {LINE} # crashes",
        f"(venv) me@box:~/build$ sudo /opt/rocm/bin/MIOpenDriver {LINE} 2>&1 | tee log",
        f"root@box:/work#./MIOpenDriver {LINE} > log &",
        rf'PS C:\> & "C:\Program Files\ROCm\MIOpenDriver.exe" {LINE}',
        f"MIOpenDriver: {LINE}",
        f"\x1b[32m1234 MIOpen(HIP)   0.015: Command [LogCmdConvolution]\x1b[0m ./bin/MIOpenDriver {LINE}",
        f'"./bin/MIOpenDriver {LINE}",',
        f'{{"cmd": "MIOpenDriver {LINE}", "ms": 3}}',
        f"bash -c 'MIOpenDriver {LINE}'",
        f"- It fails with `MIOpenDriver {LINE}`, and that's new.",
        f"Try MIOpenDriver {LINE}.",
        f"> **MIOpenDriver {LINE}**",
        f"| 1 | MIOpenDriver {LINE} | 3 ms |",
        f"```bash\ngdb --args ./MIOpenDriver {LINE}\n```",
        str(["/opt/rocm/bin/MIOpenDriver", *LINE.split()]),
        str([r"C:\Program Files\MIOpenDriver.exe", *LINE.split()]),
        "subprocess.run([\n" + "".join(f'    "{word}",\n' for word in ["MIOpenDriver", *LINE.split()]) + "])",
        "MIOpenDriver \\\n  conv -n 2 -c 4 \\\n> -H 8 -W 8 -k 6 \\  \n -y 1 -x 1 -F 1",
        "MIOpenDriver.exe conv -n 2 -c 4 ^\n -H 8 -W 8 -k 6 `\n -y 1 -x 1 -F 1",
        "MIOpenDriver conv -n 2 -c 4 -H 8\n-W 8 -k 6 -y\n1 -x 1 -F 1",
        f"miopenConvolutionForward: ./bin/MIOpenDriver {LINE.removesuffix(' -F 1')}",
        f"miopenConvolutionBackwardData: ./bin/MIOpenDriver {LINE}",
        f"MIOpenDriver {LINE} -G 1 -Z 0 -L 1 -r 0 -^ 1 -$ 0 -# 1",
        f"12: /build/bin/test_conv2d --float {TEST}",
        f"test_immed_conv2d.exe {TEST}",
        f"./my_own_test {TEST}",
        f"test_conv2d {TEST} {PARTS} --deterministic 0",
        f"test_conv2d {PARTS} --disable-backward-data --disable-backward-weights",
        f"COMMAND $<TARGET_FILE:test_conv2d> ${{MIOPEN_TEST_FLOAT_ARG}} {TEST})",
        "test_conv2d " + TEST.replace(" --weights", "\n    --weights"),
        "test_conv2d " + TEST.replace("--", "\u2014").replace(" ", "\xa0"),
        "\u201cMIOpenDriver " + LINE.replace("-", "\u2013") + "\u201d",
        f"cd build && MIOpenDriver {LINE}; MIOpenDriver {LINE}",
    ],
)
def test_every_way_to_paste_a_line_gives_its_problem(imported, text):
    result = imported(text)
    assert (result.status, result.problems) == (0, [LINE]), result.err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_files_as_people_save_them(imported, encoding, newline):
    text = f"Gr\xf6\xdfe{newline}MIOpenDriver conv \\{newline}\xa0{FLAGS}{newline}"
    assert imported(codecs.encode(text, encoding)).problems == [LINE]


def test_an_old_logs_prefix_gives_the_direction(imported):
    line = LINE.removesuffix(" -F 1")
    text = "".join(f"miopenConvolutionBackward{what}: MIOpenDriver {line}\n" for what in ("Data", "Weights"))
    assert imported(text).problems == [f"{line} -F 2", f"{line} -F 4"]


def test_lines_of_bare_flags_stay_apart(imported):
    assert len(imported(f"{FLAGS}\n{FLAGS.replace('2', '3')}\n").problems) == 2
    assert len(imported(f"{TEST}\n--half {TEST}\n").problems) == 2


@pytest.mark.parametrize("joint", [" ", " A=1 ./bin/", "MIOpen(HIP): Command [LogCmdConvolution] ./bin/"])
def test_commands_that_ran_together_on_a_line_stay_apart(imported, joint):
    other = LINE.replace("2", "3")
    result = imported(f"MIOpenDriver {LINE}{joint}MIOpenDriver {other}")
    assert (result.status, result.problems) == (0, [LINE, other])


def test_a_bad_command_does_not_take_the_next_on_its_line_with_it(imported):
    result = imported(f"MIOpenDriver conv -n $N; MIOpenDriver {LINE}")
    assert (result.status, result.problems) == (1, [LINE])


def test_a_bad_line_is_reported_and_the_others_are_printed(imported):
    result = imported(f"""\
        We ran MIOpenDriver with -V 0, and test_conv2d passed.
        MIOpenDriver bnorm -n 1 -c 3 -H 8 -W 8
        MIOpenDriver {LINE}
        MIOpenDriver conv -n 2 --wieghts 3
        test_conv2d --input 1 3 8 8 --weights 4 5 1 1
        MIOpenDriver conv -n $BATCH -c 3
        test_lstm --batch-size 32 --seq-len 3
        MIOpenDriver conv -n 1 -m 'conv -c 3
        MIOpenDriver convfp8 -n 1 -c 3
        MIOpenDriver conv -n 1 -c 3 ...
    """)
    assert (result.status, result.problems) == (1, [LINE])
    reasons = dict(line.split(": not imported: ") for line in result.err.splitlines()[:-1])
    wanted = {
        2: "bnorm",
        4: "--wieghts",
        5: "3 channels",
        6: "$BATCH",
        7: "--as-command",
        8: "quote",
        9: "fp8",
        10: "cut short",
    }
    assert list(reasons) == [f"suite.txt:{number}" for number in wanted]
    assert all(word in reasons[f"suite.txt:{number}"] for number, word in wanted.items())


def test_a_scripts_comments_are_not_prompts_and_its_exports_count(imported):
    result = imported(f"""\
        #!/bin/sh
        # MIOpenDriver conv -n 9 -c 9
        export MIOPEN_FIND_MODE=fast MIOPEN_LOG_LEVEL=3
        unset MIOPEN_LOG_LEVEL
        MIOPEN_ENABLE_LOGGING=1 $DRIVER {LINE}
    """)
    assert result.problems == [LINE]
    assert result.entries[0]["env"] == {"MIOPEN_FIND_MODE": "fast", "MIOPEN_ENABLE_LOGGING": 1}


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"", "no case in"), (b"Only prose.\n", "no case in"), (b"\x7fELF\x02\0\0x", "not a text file")],
)
def test_input_without_a_case_is_an_error(imported, data, message):
    result = imported(data)
    assert (result.status, result.text) == (2, "")
    assert message in result.err


PIECES = [
    *f"MIOpenDriver test_conv2d {LINE} {TEST} A=1 MIOPEN_FIND_MODE=x export COMMAND NOT".split(),
    *(
        "\n",
        "\n",
        "\\",
        '"',
        "'",
        "[",
        "]",
        "(",
        ")",
        "#",
        ";",
        "|",
        "${A}",
        "${",
        "$<",
        ">",
        "\x1b",
        "\u2028",
    ),
    *("\nadd_custom_test(", "\nset(A", "\nif(", ")\n", "\nendif()\n", "\nforeach(A", "[[", "]]", LINE, TEST),
]


@settings(
    derandomize=True, deadline=None, database=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
@given(st.lists(st.sampled_from(PIECES), max_size=25), st.sampled_from(["", " "]), st.booleans())
def test_any_text_gives_entries_that_load_or_a_message(imported, pieces, glue, as_command):
    result = imported(glue.join(pieces).encode(), *["--as-command"] * as_command)
    assert bool(result.cases) if result.status == 0 else result.err
