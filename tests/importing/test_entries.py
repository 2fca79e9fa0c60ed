import pytest

LINE = "conv -n 2 -c 4 -H 8 -W 8 -k 6 -y 3 -x 3 -F 1"
ALL_OFF = " ".join(f"MIOPEN_DEBUG_CONV_{family}=0" for family in ("DIRECT", "GEMM", "IMPLICIT_GEMM"))


@pytest.mark.parametrize(
    ("env", "kept", "comment"),
    [
        ("MIOPEN_FIND_MODE=normal MIOPEN_OTHER=1", {"MIOPEN_FIND_MODE": "normal"}, "MIOPEN_OTHER=1"),
        ("MIOPEN_FIND_MODE=sideways", None, "unknown find mode"),
        ("MIOPEN_DEBUG_FIND_ONLY_SOLVER=ConvAsm1x1U", None, "ConvAsm1x1U: pins a solver that is not"),
        (
            "MIOPEN_DEBUG_FIND_ONLY_SOLVER='direct;55'",
            {"MIOPEN_DEBUG_FIND_ONLY_SOLVER": "Direct"},
            "direct;55",
        ),
        (f"{ALL_OFF} MIOPEN_LOG_LEVEL=5", {"MIOPEN_LOG_LEVEL": 5}, "DIRECT=0: would leave a case without"),
        ("MIOPEN_DEBUG_CONV_GEMM=0 LD_PRELOAD=$HOME/x.so", {"MIOPEN_DEBUG_CONV_GEMM": 0}, "$HOME/x.so"),
    ],
)
def test_what_means_nothing_here_becomes_a_comment(imported, env, kept, comment):
    result = imported(f"{env} MIOpenDriver {LINE}")
    assert (result.status, result.entries[0].get("env")) == (0, kept)
    assert any(line.startswith("#") and comment in line for line in result.text.splitlines())


def test_a_pin_that_does_not_apply_becomes_a_comment(imported, registry):
    problem = registry.operation("conv").parse(LINE.split(), None)[0]
    unfit = next(solver.name for solver in registry.solvers_for("conv") if solver.why_not(problem))
    result = imported(f"MIOPEN_DEBUG_FIND_ONLY_SOLVER={unfit} {LINE}")
    assert "env" not in result.entries[0]
    assert f"{unfit}: would leave a case without a solver" in result.text


def test_duplicates_fold_across_syntaxes_and_keep_validation_and_their_pins(imported):
    result = imported(f"""\
        {LINE} -V 0
        {LINE} -t 1
        MIOPEN_DEBUG_FIND_ONLY_SOLVER=Gone {LINE}
        test_conv2d --input 2 4 8 8 --weights 6 4 3 3 --disable-backward-data --disable-backward-weights
        MIOPEN_FIND_MODE=fast {LINE}
    """)
    assert [entry["cases"] for entry in result.entries] == [[f"{LINE} -t 1"], [LINE]]
    assert [entry["name"] for entry in result.entries] == ["suite", "suite-2"]
    assert "3 duplicates folded" in result.err
    assert "SOLVER=Gone" in result.text


def test_other_operations_are_reached_through_the_registry(imported):
    assert imported("MIOpenDriver gemmfp16 -m 4 -n 5 -k 6").problems == ["gemmfp16 -m 4 -n 5 -k 6"]


def test_as_command_keeps_programs_and_env_and_looks_for_failed(imported):
    result = imported(
        f"""\
        MIOPEN_DEBUG_FIND_ONLY_SOLVER=Gone A='x "y" \\z' ./bin/MIOpenDriver {LINE}
        "/my tests/test_lstm" --name 'it is' --seq-len 3

        --input 1 1 4 4 4 --weights 1 1 1 1 1
        KERNWARD_FIND_MODE=sideways {LINE}
        """,
        "--as-command",
    )
    driver, lstm, bare = result.cases
    assert (driver.entry.command.words, driver.words) == (("./bin/MIOpenDriver",), tuple(LINE.split()))
    assert driver.entry.env == {"MIOPEN_DEBUG_FIND_ONLY_SOLVER": "Gone", "A": 'x "y" \\z'}
    assert (lstm.entry.command.words, lstm.words[1]) == (("/my tests/test_lstm",), "it is")
    assert bare.entry.command.words == ("test_conv3d",)
    assert all("FAILED" in case.entry.command.fail_on for case in result.cases)
    assert result.status == 1
    assert "suite.txt:5: not imported" in result.err


def test_a_files_name_and_text_cannot_break_out_of_strings_or_comments(imported):
    result = imported(f"X='\x1b\u2028\x7f\"]' {LINE}", name='a"]\n[[entry]]\x1b.txt')
    assert [entry["name"] for entry in result.entries] == ["a-entry"]
    assert result.text.replace("\n", "").isprintable()


def test_several_files_and_the_standard_input(project):
    project.write("a.txt", LINE)
    project.write("empty.txt", "")
    done = project.kernward("import", "a.txt", "empty.txt", "-", input=f"{LINE}\n{LINE} -g 2\n{LINE} -g 3")
    assert done.status == 1
    assert "# from <stdin>:2\n" in done.out
    assert "<stdin>:3: not imported" in done.out
    assert "empty.txt: note: it has no case" in done.out
    assert "2 lines in 2 entries, 1 duplicate folded, 1 line not imported" in done.out
