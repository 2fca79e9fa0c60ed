import pytest

SHAPE = "--input 1 4 8 8 --weights 6 4 1 1"
TEST = "add_test(NAME a COMMAND prog x)\n"


@pytest.fixture
def lists(imported):
    return lambda text, *options: imported(text, "--as-command", *options, name="CMakeLists.txt")


def commands(result):
    return {entry["name"]: entry["command"] for entry in result.entries}


def test_properties_become_keys(lists):
    result = lists(f"""\
        {TEST}
        add_test(NAME b COMMAND prog x)
        set_tests_properties(a PROPERTIES TIMEOUT 20 LABELS "gpu;two words;skip" COST 3
            FAIL_REGULAR_EXPRESSION "^A;B\\\\.")
        set_tests_properties(a PROPERTIES ENVIRONMENT "A='1';B=x y")
        add_test(NAME off COMMAND prog y)
        set_tests_properties(off PROPERTIES DISABLED ON DEPENDS a RUN_SERIAL ON)
    """)
    a, b, off = result.entries
    assert result.status == 0
    assert (a["timeout"], a["tags"]) == (20, ["gpu", "two-words", "label-skip"])
    assert (a["fail_on"], a["env"]) == ([r"\AA", r"B\."], {"A": "'1'", "B": "x y"})
    assert b == {"name": "b", "stage": "smoke", "command": "prog", "cases": ["x"]}
    assert off["check_only"]
    assert "# not carried over: COST\n" in result.text


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ("DEPENDS b", "any order"),
        ("FIXTURES_CLEANUP f", "any order"),
        ('TIMEOUT_AFTER_MATCH "1;go"', "one timeout"),
        ("TIMEOUT soon", "a number of seconds"),
        ("SKIP_RETURN_CODE 0", "a skip would pass"),
        ("WILL_FAIL ON SKIP_RETURN_CODE 77", "cannot tell which failure"),
        ("ENVIRONMENT_MODIFICATION PATH=path_list_prepend:/x", "whole values"),
        ("ENVIRONMENT A=$ENV{B}", "${ENV{B}} is not known"),
        ("WORKING_DIRECTORY ${CMAKE_BINARY_DIR}", "CTestTestfile.cmake"),
        ("WORKING_DIRECTORY data", "starts in the build folder"),
        ('FAIL_REGULAR_EXPRESSION "(?i)error"', "cannot stand there"),
        ('PASS_REGULAR_EXPRESSION "(a"', "missing )"),
        ("${SHARED}", "${SHARED} is not known"),
    ],
)
def test_a_test_that_could_pass_wrongly_gets_no_entry(lists, properties, cause):
    result = lists(f"{TEST}add_test(b prog)\nset_tests_properties(a PROPERTIES {properties})")
    assert (result.status, list(commands(result))) == (1, ["b"])
    assert result.err.startswith("CMakeLists.txt:1: not imported: a: ")
    assert cause in result.err
    assert "# not carried over from CMakeLists.txt:1: a: " in result.text


@pytest.mark.parametrize("properties", ["RUN_SERIAL ON", "RESOURCE_LOCK gpu", "TIMEOUT 0"])
def test_a_test_that_could_only_fail_wrongly_keeps_its_entry(lists, properties):
    result = lists(f"{TEST}set_tests_properties(a PROPERTIES {properties})")
    assert (result.status, list(commands(result))) == (1, ["a"])
    assert f"CMakeLists.txt:1: not carried over: a: {properties}: " in result.err
    assert f"# not carried over: {properties}: " in result.text


def test_a_property_that_depends_on_the_configuration_is_not_guessed(lists):
    result = lists(f"""\
        {TEST}
        if(NOT GPU_FOUND)
            set_tests_properties(a PROPERTIES DISABLED ON)
            add_test(NAME b COMMAND prog cpu)
        else()
            add_test(NAME b COMMAND prog gpu)
            set_tests_properties(b PROPERTIES TIMEOUT 5)
        endif()
    """)
    assert [(entry["cases"], entry.get("timeout")) for entry in result.entries] == [
        (["cpu"], None),
        (["gpu"], 5),
    ]
    assert "a: DISABLED: CMake sets it only if NOT GPU_FOUND" in result.err


@pytest.mark.parametrize(
    "text",
    [
        "gtest_discover_tests(unit)",
        "gtest_add_tests(TARGET unit)",
        "rocm_add_test(NAME b COMMAND prog)",
        "add_subdirectory(missing)",
        "include(missing.cmake)",
        "include(${CMAKE_BINARY_DIR}/more.cmake)",
        "set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES more.cmake)",
        "set(CMAKE_TEST_LAUNCHER valgrind)",
        "set_tests_properties(${ALL} PROPERTIES WILL_FAIL ON)",
        "add_test(NAME b COMMAND prog ${CMAKE_BINARY_DIR}/data)",
        "add_test(NAME b COMMAND valgrind $<TARGET_FILE:prog>)",
        "if(UNIX) set(STRICT a) endif() set_property(TEST ${STRICT} PROPERTY WILL_FAIL ON)",
    ],
)
def test_what_is_not_followed_is_reported(lists, text):
    result = lists(TEST + text)
    assert (result.status, list(commands(result))) == (1, ["a"])
    assert result.err.startswith("CMakeLists.txt:2: not ")
    assert "# not carried over from CMakeLists.txt:2: " in result.text


def test_other_files_are_followed_and_programs_keep_their_subfolders(lists, project):
    project.write("cmake/More.cmake", "include(More)\nset(SIZE 3)\nadd_test(NAME module COMMAND sh -c true)")
    project.write("sub/CMakeLists.txt", "add_executable(inner x.c)\nadd_test(NAME sub COMMAND inner ${SIZE})")
    text = f"""\
        project(p)
        include(CTest)
        include(absent.cmake OPTIONAL)
        set(CMAKE_MODULE_PATH ${{CMAKE_SOURCE_DIR}}/cmake)
        include(More)
        add_executable(prog x.c)
        {TEST}
        add_subdirectory(sub)
    """
    result = lists(text, "--programs", "../build")
    assert result.status == 0
    assert commands(result) == {"a": "../build/prog", "module": "sh", "sub": "../build/sub/inner"}
    assert "# from sub/CMakeLists.txt:2\n" in result.text
    flat = lists("set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)\n" + text, "--programs", "bin")
    assert commands(flat)["sub"] == "bin/inner"


def test_a_build_folder_gives_discovered_tests_and_starts_them_in_their_folder(imported, project):
    project.write("sub/unit", '#!/bin/sh\ntest -f CTestTestfile.cmake && echo "$1"').chmod(0o755)
    unit, listed = project.root / "sub/unit", project.root / "sub/unit[1]_tests.cmake"
    listed.write_text(f"""\
        add_test([=[Suite.One]=] {unit} [==[--gtest_filter=Suite.One]==])
        set_tests_properties([=[Suite.One]=] PROPERTIES FAIL_REGULAR_EXPRESSION A)
        set_tests_properties([=[Suite.One]=] PROPERTIES FAIL_REGULAR_EXPRESSION B)
    """)
    project.write(
        "sub/CTestTestfile.cmake",
        f'if(EXISTS "{listed}")\ninclude("{listed}")\nelse()\nadd_test(NOT_BUILT NOT_BUILT)\nendif()',
    )
    result = imported('subdirs("sub")', "--as-command", "--programs", "sub", name="CTestTestfile.cmake")
    (entry,) = result.entries
    assert (result.status, entry["name"], entry["fail_on"]) == (0, "Suite.One", ["A", "B"])
    assert project.pytest("out.toml").status == 0


def test_miopens_programs_keep_failed_beside_their_properties(lists):
    result = lists(f"""\
        add_custom_test(a COMMAND test_conv2d {SHAPE})
        add_test(NAME b COMMAND MIOpenDriver conv -n 2)
        set_tests_properties(a b PROPERTIES FAIL_REGULAR_EXPRESSION "FAILED;nan")
    """)
    assert [entry["fail_on"] for entry in result.entries] == [
        ["FAILED", "nan"],
        ["FAILED", "Convolution.* Failed", "nan"],
    ]


def test_an_op_entry_takes_what_is_not_about_the_program(imported):
    result = imported(f"""\
        add_test(NAME a COMMAND test_conv2d {SHAPE})
        add_test(NAME b COMMAND test_conv2d {SHAPE} --half)
        set_tests_properties(a PROPERTIES DISABLED ON LABELS long TIMEOUT 5)
        set_tests_properties(b PROPERTIES WILL_FAIL ON)
    """)
    (entry,) = result.entries
    assert (result.status, entry["check_only"], entry["tags"]) == (1, True, ["long"])
    assert "# not carried over: its TIMEOUT" in result.text
    assert "suite.txt:2: not imported: b: WILL_FAIL" in result.err


ADD_TWO = "add_test(NAME a COMMAND prog a)\nadd_test(NAME b COMMAND prog b)\n"
MARK = "set_tests_properties(${n} PROPERTIES FAIL_REGULAR_EXPRESSION WRONG)"


@pytest.mark.parametrize(
    ("script", "marked"),
    [
        (f'foreach(n a b)\nif(n STREQUAL "a")\ncontinue()\nendif()\n{MARK}\nendforeach()', "b"),
        (f"foreach(n a b)\n{MARK}\nbreak()\nendforeach()", "a"),
        (f'function(f n)\nif(n STREQUAL "a")\nreturn()\nendif()\n{MARK}\nendfunction()\nf(a)\nf(b)', "b"),
        (f"set(n a)\nfunction(f)\nset(n b PARENT_SCOPE)\nendfunction()\nf()\n{MARK}", "b"),
        (f"set(n a)\nfunction(f)\nset(n b PARENT_SCOPE)\n{MARK}\nendfunction()\nf()", "a"),
    ],
)
def test_a_property_reaches_the_tests_that_cmake_gives_it_to(lists, script, marked):
    result = lists(ADD_TWO + script)
    assert (result.status, len(result.entries)) == (0, 2)
    assert [entry["name"] for entry in result.entries if entry.get("fail_on")] == [marked]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (f"set(n a)\nif(EARLY)\nreturn()\nendif()\n{MARK}", "only if no return() comes first"),
        (f"set(n A)\nstring(TOLOWER ${{n}} n)\n{MARK}", "is not known"),
        ("while(MORE)\nadd_test(NAME c COMMAND prog c)\nendwhile()", "only the first pass"),
        ("add_test(NAME c COMMAND $<$<BOOL:>:valgrind> echo hi)", "names no program"),
    ],
)
def test_what_cannot_be_followed_is_reported(lists, script, cause):
    result = lists(ADD_TWO + script)
    assert result.status == 1
    assert cause in result.err


@pytest.mark.parametrize(
    "script",
    [
        f"add_test(NAME a COMMAND test_pooling2d --all)\nadd_custom_test(b COMMAND test_conv2d {SHAPE})",
        f"add_test(NAME a COMMAND timeout 60 ../b/test_conv2d {SHAPE})",
    ],
)
def test_miopens_programs_are_watched_for_their_word_of_failure(lists, script):
    assert lists(script).entries[0]["fail_on"] == ["FAILED"]
