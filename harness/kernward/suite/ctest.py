"""Asking CTest for the tests of a build folder. CMake does all the interpreting."""

import json
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from kernward.disk import held, stamp_of
from kernward.model.errors import KernwardError
from kernward.model.suites import SuiteTest

_TESTFILE = "CTestTestfile.cmake"
_PATIENCE = 600
"""Seconds. With `DISCOVERY_MODE PRE_TEST`, ctest starts every GoogleTest program before it answers."""
_DEFAULT_TIMEOUT = 1500
"""That of CMake's CTest module."""


def list_tests(build: Path, config: str = "") -> list[SuiteTest]:
    """In CTest's order. Raises KernwardError, with the remedy, unless there is a test that could run."""
    require_configured(build)
    tests = ask(build, config)
    enabled = [test for test in tests if not test.disabled]
    if any(test.words for test in enabled):
        return tests
    choices = cache_entry(build, "CMAKE_CONFIGURATION_TYPES").split(";")
    if any(choices) and config.lower() not in map(str.lower, choices):
        raise KernwardError(f"{build} has several configurations; set config to one of {', '.join(choices)}")
    if enabled:
        raise KernwardError(f"none of the test programs of {build} is built; {how_to_build(build, config)}")
    if tests:
        raise KernwardError(f"every test of {build} is DISABLED; enable one")
    raise KernwardError(
        f"ctest lists no tests in {build}; call add_test or gtest_discover_tests, "
        "and configure with the project's option for tests on"
    )


def how_to_build(build: Path, config: str) -> str:
    return f"run `cmake --build {shlex.quote(str(build))}{f' --config {config}' * bool(config)}`"


def cache_entry(build: Path, name: str) -> str:
    """Of the build tree that the folder is in. Empty if there is none."""
    return _setting(build_tree(build) / "CMakeCache.txt", rf"{name}:\w+=(.*)")


def build_tree(build: Path) -> Path:
    """Some projects enable testing only in a subfolder."""
    return next((one for one in (build, *build.parents) if (one / "CMakeCache.txt").is_file()), build)


def default_timeout(build: Path) -> float:
    written = _setting(build / "DartConfiguration.tcl", r"TimeOut: *([0-9]+(?:\.[0-9]*)?) *")
    return float(written or 0) or _DEFAULT_TIMEOUT


def locks_folder(build: Path) -> Path:
    return build / "Testing" / "Temporary"


def _setting(file: Path, line: str) -> str:
    try:
        match = re.search(f"(?m)^{line}$", file.read_text(errors="replace"))
    except OSError:
        return ""
    return match[1] if match else ""


def require_configured(build: Path) -> None:
    try:
        if (build / _TESTFILE).is_file():
            return
    except OSError as error:
        raise KernwardError(f"cannot read {build}: {error.strerror}") from None
    if (build / "CMakeCache.txt").is_file():
        below = sorted(build.glob(f"*/{_TESTFILE}"))
        raise KernwardError(
            f"testing is not enabled in {build}; "
            + (f"name {below[0].parent}, or " if below else "")
            + "call enable_testing() in the top CMakeLists.txt and configure with its option for tests on"
        )
    if (build / "CMakeLists.txt").is_file():
        raise KernwardError(f"{build} is a source folder; name the build folder, which `cmake -B` makes")
    state = "is not a CMake build folder" if build.exists() else "does not exist"
    folder = shlex.quote(str(build))
    raise KernwardError(f"{build} {state}; run `cmake -B {folder} && cmake --build {folder}` in the project")


def ask(build: Path, config: str) -> list[SuiteTest]:
    if not (ctest := shutil.which("ctest") or shutil.which(cache_entry(build, "CMAKE_CTEST_COMMAND"))):
        raise KernwardError("ctest is not on PATH; install CMake 3.14 or later")
    words = [ctest, "--show-only=json-v1", *(("-C", config) if config else ())]
    try:
        done = _in_turn(words, build)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise KernwardError(f"ctest could not list the tests of {build}: {error}") from None
    # What an included script prints comes first.
    printed = done.stdout.decode(errors="surrogateescape")
    start = max(printed.rfind('{\n  "backtraceGraph"'), 0)
    try:
        listed = None if done.returncode else json.JSONDecoder().raw_decode(printed, start)[0]["tests"]
    except (ValueError, KeyError):
        listed = None
    if listed is None:
        complaint = " ".join((done.stderr or done.stdout).decode(errors="replace").split())[:1000]
        raise KernwardError(
            f"ctest could not list the tests of {build}; {how_to_build(build, config)}, "
            f"with CMake 3.14 or later. It said: {complaint}"
        )
    return [_test(one, number, build) for number, one in enumerate(listed)]


def _in_turn(words: list[str], build: Path) -> "subprocess.CompletedProcess[bytes]":
    """Workers ask at the same moment. The first goes alone, as ctest may write the lists that it reads."""

    def run() -> "subprocess.CompletedProcess[bytes]":
        return subprocess.run(
            words, cwd=build, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE
        )

    marker = locks_folder(build) / "kernward-listed"
    before = stamp_of(marker)
    with held("listing", marker.parent):
        if stamp_of(marker) == before:
            done = run()
            with suppress(OSError):
                marker.touch()
            return done
    return run()


def _test(listed: Mapping[str, Any], number: int, build: Path) -> SuiteTest:
    properties = {one["name"]: one["value"] for one in listed.get("properties", ())}

    def many(name: str) -> tuple[str, ...]:
        return tuple(properties.get(name, ()))

    after_match = properties.get("TIMEOUT_AFTER_MATCH", {})
    words = tuple(listed.get("command", ()))
    return SuiteTest(
        name=listed["name"],
        number=number,
        build=build,
        words=() if words[:1] == ("NOT_AVAILABLE",) else words,
        folder=build / properties.get("WORKING_DIRECTORY", ""),
        environment=many("ENVIRONMENT"),
        modifications=many("ENVIRONMENT_MODIFICATION"),
        labels=many("LABELS"),
        disabled=properties.get("DISABLED", False),
        required_files=many("REQUIRED_FILES"),
        pass_patterns=many("PASS_REGULAR_EXPRESSION"),
        fail_patterns=many("FAIL_REGULAR_EXPRESSION"),
        skip_patterns=many("SKIP_REGULAR_EXPRESSION"),
        skip_status=properties.get("SKIP_RETURN_CODE"),
        will_fail=properties.get("WILL_FAIL", False),
        timeout=properties.get("TIMEOUT"),
        timeout_patterns=tuple(after_match.get("regex", ())),
        timeout_after_match=after_match.get("timeout", 0),
        locks=many("RESOURCE_LOCK"),
        serial=properties.get("RUN_SERIAL", False),
        depends=many("DEPENDS"),
        requires=many("FIXTURES_REQUIRED"),
        sets_up=many("FIXTURES_SETUP"),
        cleans_up=many("FIXTURES_CLEANUP"),
    )
