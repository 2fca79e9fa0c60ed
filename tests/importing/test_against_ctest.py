"""Imported entries, held to the verdicts of ctest itself."""

import re
import xml.etree.ElementTree as ET

import pytest

from kernward.commands.process import Output
from kernward.formats.cmake_patterns import python_pattern

PROGRAM = """\
#!/bin/sh
# Prints its first argument, then runs its second.
echo "$1"
eval "$2"
"""
SUITE = r"""
cmake_minimum_required(VERSION 3.18)
project(suite NONE)
enable_testing()
set(SAY ${PROJECT_SOURCE_DIR}/say)
include(cmake/cases.cmake)
case(ok FAILED true)
case(status fine "exit 3")
case(fail_hit WRONG true PROPERTIES FAIL_REGULAR_EXPRESSION "BAD;WR.NG")
case(fail_miss fine true PROPERTIES FAIL_REGULAR_EXPRESSION WRONG LABELS "gpu;skip")
case(pass_hit second true PROPERTIES PASS_REGULAR_EXPRESSION "first;second")
case(pass_miss third true PROPERTIES PASS_REGULAR_EXPRESSION "first;second")
case(pass_status OK "exit 1" PROPERTIES PASS_REGULAR_EXPRESSION OK)
case(will_fail x "exit 255" PROPERTIES WILL_FAIL TRUE)
case(will_fail_not FAILED true PROPERTIES WILL_FAIL TRUE)
case(will_fail_pattern BAD true PROPERTIES WILL_FAIL ON FAIL_REGULAR_EXPRESSION BAD)
case(will_fail_killed BAD "kill $$" PROPERTIES WILL_FAIL ON FAIL_REGULAR_EXPRESSION BAD)
case(will_fail_two x "exit 2" PROPERTIES WILL_FAIL 2)
case(will_fail_pass OK "exit 1" PROPERTIES WILL_FAIL ON PASS_REGULAR_EXPRESSION OK)
add_test(NAME will_fail_missing COMMAND ${SAY}-not)
set_tests_properties(will_fail_missing PROPERTIES WILL_FAIL ON)
case(off x false PROPERTIES DISABLED TRUE)
case(slow x "sleep 30" PROPERTIES TIMEOUT 0.3)
case(skip_status x "exit 77" PROPERTIES SKIP_RETURN_CODE 77)
case(skip_pattern SKIP true PROPERTIES SKIP_REGULAR_EXPRESSION SKIP)
case(setup x "exit 4" PROPERTIES FIXTURES_SETUP data)
case(needs_setup x true PROPERTIES FIXTURES_REQUIRED data)
case(needs_file x true PROPERTIES REQUIRED_FILES nothing)
case(env x "test $A$B = 1x2" PROPERTIES ENVIRONMENT A=1 ENVIRONMENT_MODIFICATION "A=string_append:x;B=set:2")
add_test(NAME folder COMMAND ${SAY} x "test -f cases.cmake" WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/cmake)
add_test(NAME shell COMMAND sh -c "true; exit 1")
add_test(words sh -c [[test "$0,$1,$2,$#" = ",|,&&,3"]] "" | && DEPENDS)
case(appended ONE true PROPERTIES FAIL_REGULAR_EXPRESSION ONE)
set_property(TEST appended APPEND PROPERTY FAIL_REGULAR_EXPRESSION TWO)
case(replaced ONE true PROPERTIES FAIL_REGULAR_EXPRESSION ONE)
set_property(TEST replaced PROPERTY FAIL_REGULAR_EXPRESSION TWO THREE)
add_subdirectory(sub)
"""
CASES = """
function(case NAME TEXT SCRIPT)
    cmake_parse_arguments(PARSE_ARGV 3 ARG "" "" PROPERTIES)
    add_test(NAME ${NAME} COMMAND ${SAY} ${TEXT} ${SCRIPT})
    if(ARG_PROPERTIES)
        set_tests_properties(${NAME} PROPERTIES ${ARG_PROPERTIES})
    endif()
endfunction()
"""
LEFT_OUT = {"will_fail_pass", "needs_setup", "needs_file"}
STRICTER = {"pass_status", "skip_status", "skip_pattern"}


def ctest_verdicts(project, ctest, folder):
    project.run(ctest, "--test-dir", folder, "--output-junit", project.root / "ctest.xml")
    cases = ET.parse(project.root / "ctest.xml").iter("testcase")
    return {case.get("name"): case.get("status") for case in cases}


@pytest.fixture(scope="module")
def verdicts(module_project, tool):
    module_project.write("a suite/say", PROGRAM).chmod(0o755)
    module_project.write("a suite/CMakeLists.txt", SUITE)
    module_project.write("a suite/cmake/cases.cmake", CASES)
    module_project.write(
        "a suite/sub/CMakeLists.txt", "case(sub NO true PROPERTIES FAIL_REGULAR_EXPRESSION NO)"
    )
    assert module_project.run(tool("cmake"), "-S", "a suite", "-B", "build").status == 0
    return ctest_verdicts(module_project, tool("ctest"), "build")


@pytest.mark.parametrize("file", ["a suite/CMakeLists.txt", "build/CTestTestfile.cmake"])
def test_a_verdict_is_ctests_unless_the_import_says_so(module_project, verdicts, imported, file):
    result = imported("", str(module_project.root / file), "--as-command")
    assert result.status == 1
    assert set(re.findall(r"not imported: (\w+)", result.err)) == LEFT_OUT
    assert set(re.findall(r"not carried over: (\w+)", result.err)) == {*STRICTER, "pass_hit", "pass_miss"}

    module_project.write("regressions/suite.toml", result.text)
    outcomes = module_project.pytest("regressions/suite.toml").outcomes
    red = {name.partition("[")[0] for name, outcome in outcomes.items() if outcome == "failed"}
    failed = {name for name, status in verdicts.items() if status in ("fail", "notrun")}
    assert {name.partition("[")[0] for name in outcomes} == verdicts.keys() - LEFT_OUT
    assert red == (failed | STRICTER) - LEFT_OUT
    assert (len(failed), verdicts["off"]) == (17, "disabled")


PATTERNS = (
    *(
        "OK",
        "^OK",
        "OK$",
        "OK\n$",
        "^a.OK",
        "OK.",
        "OK.*$",
        "(no|OK[^a-z])",
        ".*K.*",
        "a|^O",
        "O(K|x)+",
        "K\n\n",
    ),
    *(
        r"\d",
        "[0-9]+",
        "x{2}",
        r"[\d]",
        r"\[a\]",
        "[]a]",
        "[^]a]",
        "[[:digit:]]",
        "[+--]",
        "a[;x]b",
        " ",
        "é",
    ),
)
OUTPUTS = ("", "OK", "OK\n", "a\nOK\n", "OK\r\nb\n", "OKK 7", "d", "xx", "x{2}", "\\", "[a]", "a;b", ",", "é")


def test_a_pattern_matches_what_it_matches_in_ctest(project, tool):
    lines, ours = [], {}
    for number, printed in enumerate(OUTPUTS):
        (project.root / f"{number}.txt").write_bytes(printed.encode())
        for position, written in enumerate(PATTERNS):
            output = Output([python_pattern(written)])
            output.feed(printed.encode())
            output.finish()
            ours[name := f"t{number}_{position}"] = written, printed, bool(output.matches)
            lines += [
                f"add_test({name} cat {number}.txt)",
                f"set_tests_properties({name} PROPERTIES PASS_REGULAR_EXPRESSION [==[{written}]==])",
            ]
    (project.root / "CTestTestfile.cmake").write_text("\n".join(lines), encoding="utf-8")
    theirs = ctest_verdicts(project, tool("ctest"), ".")
    assert [one for name, one in ours.items() if one[2] != (theirs[name] == "run")] == []
