"""What is imported is what CMake or a compiler would make of the input, and the rest is reported."""

import json
import re

import pytest

VALUES = r"""
cmake_minimum_required(VERSION 3.20)
project(values NONE)
enable_testing()
set(forced old CACHE STRING "")
set(forced new CACHE STRING "" FORCE)
set(internal one CACHE INTERNAL "")
set(internal two CACHE INTERNAL "")
set(hidden 1)
set(hidden 2 CACHE STRING "" FORCE)
separate_arguments(quoted UNIX_COMMAND "--name 'a b' --n \"3\"")
separate_arguments(escaped UNIX_COMMAND "'a\\ b'")
set(EMPTY "")
set(GONE x)
unset(GONE)
set(ZERO 0.0)
set(defined no)
set(zero no)
set(version old)
set(matches no)
set(plain no)
set(follows no)
if(DEFINED EMPTY AND NOT GONE STREQUAL "")
    set(defined yes)
endif()
if(ZERO)
    set(zero $<BOOL:00>)
endif()
if(3.10 VERSION_GREATER 3.9)
    set(version new)
    add_test(NAME inside COMMAND echo inside)
endif()
if(version STREQUAL "new")
    set(follows yes)
endif()
if("gfx90a" MATCHES "^gfx9[0-9]+a$")
    set(matches yes)
endif()
if("gfx90a" MATCHES "^gfx9" OR 1.0 VERSION_LESS 2.0)
    set(plain yes)
endif()
set(GAPS "a;;b")
list(APPEND GAPS c)
add_test(NAME gaps COMMAND echo gaps "${GAPS}")
foreach(name forced internal hidden quoted escaped defined zero version follows matches plain)
    add_test(NAME ${name} COMMAND echo ${name} ${${name}})
endforeach()
"""


def test_values_are_cmakes_or_the_test_is_not_imported(project, tool, imported, capfd):
    file = project.write("source/CMakeLists.txt", VALUES)
    assert project.run(tool("cmake"), "-S", "source", "-B", "build").status == 0
    listed = json.loads(project.run(tool("ctest"), "--test-dir", "build", "--show-only=json-v1").out)["tests"]
    theirs = {test["name"]: tuple(test["command"][1:]) for test in listed}
    capfd.readouterr()
    result = imported("", str(file), "--as-command")
    ours = {case.words[0]: case.words for case in result.cases}
    assert ours == {name: theirs[name] for name in ours}
    assert theirs.keys() - ours.keys() == {"hidden", "escaped", "version", "inside", "follows", "matches"}
    assert result.status == 1
    assert len(re.findall("not imported: .*import the build folder", result.err)) == 6


def test_a_loop_past_the_limit_is_refused_before_its_first_pass(imported):
    result = imported("foreach(i RANGE 100000000)\n  set(A ${i})\nendforeach()\n")
    assert (result.status, "suite.txt:1: the script takes more than" in result.err) == (2, True)
    three = imported("foreach(i RANGE 2)\n  add_test(t${i} echo ${i})\nendforeach()\n", "--as-command")
    assert len(three.cases) == 3


def test_a_bare_program_is_looked_for_in_the_working_folder(project, imported):
    project.write("build/my_test", "#!/bin/sh\ntest -x my_test").chmod(0o755)
    file = project.write("build/CTestTestfile.cmake", 'add_test(t1 "my_test")\nadd_test(t2 "true")')
    result = imported("", str(file), "--as-command")
    project.write("regressions/suite.toml", result.text)
    assert result.status == 0
    assert list(project.pytest("regressions/suite.toml").outcomes.values()) == ["passed", "passed"]


def test_a_bare_program_in_a_source_file_needs_its_folder(imported):
    unplaced = imported("add_test(t1 my_test)", "--as-command")
    assert (unplaced.status, "name that with --programs" in unplaced.err) == (1, True)
    placed = imported("add_test(t1 my_test)", "--as-command", "--programs", "../build")
    assert (placed.status, placed.entries[0]["command"]) == (0, "../build/my_test")


SHAPE = "--input 2 4 8 8 --weights 4 4 3 3"


@pytest.mark.parametrize(
    "joined",
    [
        f'{{"{SHAPE}" + stride + trans}},',
        f'{{flags + " {SHAPE}"}},',
        f'std::string("{SHAPE}") + more,',
        f'"{SHAPE}"\n    " --cmode trans",',
        f'"{SHAPE}"\n    + more,',
        f'flags +\n    " {SHAPE}",',
        f'line << "{SHAPE}" << more;',
    ],
)
def test_a_string_that_cpp_joins_to_another_is_not_imported(imported, joined):
    result = imported(f'{joined}\n{{"{SHAPE} --half"}},\n"{SHAPE} --bfloat16",\n', name="cases.cpp")
    assert result.status == 1
    assert "cases.cpp:1: not imported: the program joins this string" in result.err
    assert {case.problem.dtype for case in result.cases} == {"half", "bfloat16"}
