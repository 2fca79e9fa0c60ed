import pytest


def run(batch, more=""):
    return f"$<TARGET_FILE:test_conv2d> --input {batch} 4 8 8 --weights 6 4 1 1 {more}"


def batches(result):
    return sorted({case.problem.n for case in result.cases})


def test_the_grammar(imported):
    result = imported(
        f"""\
        Some prose (with a parenthesis.
        ```cmake
        SET(KIND WRW)  # add_custom_test(commented COMMAND {run(90)})
        #[==[
        add_custom_test(bracketed COMMAND {run(91)})
        ]==]
        set(ARGS_WRW --disable-forward
            #[[ inline ]] "--disable-backward-data")
        Set (ENV_LIST "MIOPEN_FIND_MODE=normal")
        list(APPEND ENV_LIST [=[NOTE=a ) "b" # c]=] PIN='A<1-2>' QUOTED="x y")
        ADD_CUSTOM_TEST(first
            COMMAND ${{ENV_LIST}} {run(1, "${ARGS_${KIND}}")} $<$<BOOL:0>:--half> 2>&1 | grep -v "a (b"
            # COMMAND {run(92)}
            COMMAND ${{CMAKE_COMMAND}} -E env A=1 ${{CMAKE_BINARY_DIR}}/bin/MIOpenDriver conv -n 2 > out.txt
            WORKING_DIRECTORY here VERBATIM)
        ```
        $ MIOpenDriver conv -n 3
        """,
        "--as-command",
    )
    first, second, pasted = result.cases
    assert result.status == 0
    assert " ".join(first.words).endswith("--weights 6 4 1 1 --disable-forward --disable-backward-data")
    assert first.entry.env == {
        "MIOPEN_FIND_MODE": "normal",
        "NOTE": 'a ) "b" # c',
        "PIN": "A<1-2>",
        "QUOTED": "x y",
    }
    assert (second.entry.command.words, second.words) == (("MIOpenDriver",), ("conv", "-n", "2"))
    assert (second.entry.env, pasted.words) == ({"A": "1"}, ("conv", "-n", "3"))
    assert "no shell runs: 2>&1 | grep" in result.text


def test_each_data_type_is_a_configuration_of_its_own(imported):
    result = imported(f"""\
        option(WORKAROUND "" ON)
        set(MIOPEN_TEST_FLOAT_ARG --float)
        if(MIOPEN_TEST_HALF)
            set(MIOPEN_TEST_FLOAT_ARG --half)
        elseif(MIOPEN_TEST_BFLOAT16)
            set(MIOPEN_TEST_FLOAT_ARG --bfloat16)
        endif()
        if(WORKAROUND AND MIOPEN_TEST_HALF)
            set(ONLY --disable-forward --disable-backward-data)
        endif()
        add_custom_test(a HALF_ENABLED BF16_ENABLED
            COMMAND {run(1, "${MIOPEN_TEST_FLOAT_ARG} ${ONLY}")}
            COMMAND {run(2)})
        add_custom_test(b FLOAT_DISABLED ALLOW_HALF COMMAND {run(3, "${MIOPEN_TEST_FLOAT_ARG}")})
    """)
    found = {}
    for case in result.cases:
        found.setdefault((case.problem.n, case.problem.dtype), set()).add(case.problem.direction)
    every = {"fwd", "bwd", "wrw"}
    assert found == {
        (1, "float"): every,
        (1, "bfloat16"): every,
        (1, "half"): {"wrw"},
        (2, "float"): every,
        (3, "half"): every,
    }


def test_optional_tests_are_imported_and_their_variables_stay_in_their_branch(imported):
    result = imported(f"""\
        set(ENVS MIOPEN_FIND_MODE=normal)
        if(BIG)
            set(ENVS MIOPEN_FIND_MODE=fast)
            set(BATCH 4)
            add_custom_test(big COMMAND ${{ENVS}} {run(1)})
        else()
            add_custom_test(small COMMAND ${{ENVS}} {run(2)})
        endif()
        add_custom_test(after COMMAND ${{ENVS}} {run(3)})
        if(BIG AND NOT (LIMIT LESS 2))
            add_custom_test(again COMMAND {run("${BATCH}")})
        endif()
    """)
    modes = {entry["name"]: entry.get("env", {}).get("MIOPEN_FIND_MODE") for entry in result.entries}
    assert modes == {"big": "fast", "small": "normal", "after": "normal", "again": None}
    assert (result.status, batches(result)) == (0, [1, 2, 3, 4])
    assert "# CMake adds it only if BIG\n" in result.text


@pytest.mark.parametrize("options", [(), ("--as-command",)])
def test_what_no_configuration_runs_is_imported_to_be_checked_only(imported, options):
    text = f"""\
        if (0) # too many errors
            if(${{VERSION}} EQUAL 3)
                add_custom_test(off COMMAND {run(1)} COMMAND {run(3)})
            else()
                add_custom_test(off_too COMMAND {run(2)})
            endif()
        endif()
        add_custom_test(on SKIP_UNLESS_ALL COMMAND {run(3)})
    """
    result = imported(text, *options)
    found = {entry["name"]: (entry.get("check_only"), len(entry["cases"])) for entry in result.entries}
    assert (result.status, found) == (0, {"off": (True, 1), "off_too": (True, 1), "on": (None, 1)})
    assert "suite.txt:3: note: no configuration runs off," in result.err


def test_a_switch_that_only_a_nested_branch_turns_on_is_still_an_option(imported):
    result = imported(f"""\
        set(NO_GPU FALSE)
        if(ROCMINFO)
            if(ITS_OUTPUT MATCHES "no GPU")
                set(NO_GPU TRUE)
            endif()
        endif()
        if(NO_GPU)
            add_custom_test(a COMMAND {run(1)})
        endif()
    """)
    assert [entry.get("check_only") for entry in result.entries] == [None]


def test_definitions_count_only_when_called(imported):
    result = imported(f"""\
        function(add_custom_test NAME)
            add_test(NAME ${{NAME}} COMMAND {run(90)})
        endfunction()
        macro(unused)
            add_custom_test(unused COMMAND {run(91)})
        endmacro()
        function(one_batch N)
            if(NOT N EQUAL 3)
                add_custom_test(batch_${{N}} COMMAND {run("${N}", "${ARGN} ${SET_BY_THE_PARENT}")})
            endif()
        endfunction()
        set(SIZES 7 8)
        foreach(N RANGE 1 5 2)
            one_batch(${{N}} --verbose)
        endforeach()
        foreach(N IN LISTS SIZES ITEMS 9)
            one_batch(${{N}})
        endforeach()
        add_custom_target(check COMMAND ctest --output-on-failure)
        add_test(NAME plain COMMAND {run(10)})
        set_tests_properties(plain PROPERTIES ENVIRONMENT "MIOPEN_FIND_MODE=fast;B=2")
    """)
    assert (result.status, batches(result)) == (0, [1, 5, 7, 8, 9, 10])
    assert result.entries[-1]["env"] == {"MIOPEN_FIND_MODE": "fast"}


def test_keywords(imported):
    text = f"""\
        add_custom_test(long SKIP_UNLESS_ALL SKIP_UNLESS_MLIR TEST_TUNING
            VEGA_DISABLED GFX103X_ENABLED HIP_DISABLED
            ENVIRONMENT MIOPEN_FIND_MODE=normal COMMAND {run(1)} COMMAND {run(2)})
        add_custom_test(quick ENVIRONMENT MIOPEN_FIND_MODE=normal COMMAND {run(1)})
    """
    long, quick = imported(text).entries
    assert (long.get("stage"), long["tags"], "requires" in long) == (None, ["ocl", "gfx103x", "mlir"], False)
    assert (quick["stage"], len(long["cases"])) == ("smoke", 1), "a duplicate stays in the earlier stage"
    long, quick = imported(text, "--as-command", "--programs", "../bin/").entries
    assert (long["requires"], "requires" in quick) == ({"arch": ["gfx103*"]}, False)
    assert (long["fail_on"], long["command"]) == (["FAILED", "Error", "failed"], "../bin/test_conv2d")


def test_a_whole_file_states_its_own_defaults(imported):
    text = f"""\
        function(add_custom_test NAME)
            set(VEGA_TEST_DEFAULT TRUE)
            set(GFX908_TEST_DEFAULT TRUE)
        endfunction()
        add_custom_test(a GFX900_DISABLED COMMAND {run(1)})
    """
    assert imported(text, "--as-command").entries[0]["requires"] == {"arch": ["gfx906", "gfx908"]}


def test_what_cannot_be_worked_out_is_reported_at_its_line(imported):
    result = imported(f"""\
        add_custom_test(a
            COMMAND ${{MISSING}} {run(1)}
            COMMAND {run(2)}
            COMMAND {run(3, "$<CONFIG:Debug>")}
            COMMAND $<TARGET_FILE:test_gru> --all)
        add_perf_test(own {run(5)})
        add_custom_test(unclosed
            COMMAND {run(4)}
    """)
    assert (result.status, batches(result)) == (1, [2, 4])
    places = [line.split(": ")[0] for line in result.err.splitlines()[:-1]]
    assert places == [f"suite.txt:{number}" for number in (2, 4, 5, 6, 7)]
    assert "${MISSING}" in result.err


@pytest.mark.parametrize(
    "text",
    [
        "macro(again)\nagain()\nendmacro()\nagain()",
        "foreach(i RANGE 999999999)\nendforeach()",
        "foreach(i RANGE 99)\nset(A ${A} ${A} x)\nendforeach()",
        "foreach(i RANGE 99)\nstring(REPLACE 1 1111 A ${A})\nendforeach()",
        "if(A)\n" * 100,
        "if(" + "NOT " * 5000 + "A)",
    ],
    ids=["recursion", "loop", "doubling", "replacing", "nesting", "condition"],
)
def test_a_script_past_the_limits_is_refused(imported, text):
    result = imported(f"set(A 1)\n{text}")
    assert result.status == 2
    assert result.err.startswith("kernward: suite.txt:")
