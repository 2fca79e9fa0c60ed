"""Recognising a GoogleTest program, and asking it for its tests."""

import json
import mmap
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from kernward.disk import Stamp, stamp_of
from kernward.model.errors import KernwardError
from kernward.model.suites import SuiteTest

_FILTER = "--gtest_filter="
_EXACT = re.compile(r"[^*?:-]+")
"""A filter has no way to quote these characters."""
_MARKS = (b"MakeAndRegisterTestInfo", b"gtest_list_tests")
"""A symbol that a test imports from the shared library, and the static library's help text."""
_SHARDING = ("GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX")
_DISABLED = re.compile(r"(^|[./])DISABLED_")
_PATIENCE = 120


def selected_test(words: Sequence[str]) -> str:
    """The one test that the words name, as those of `gtest_discover_tests` do. Empty for any others."""
    filters = [word.removeprefix(_FILTER) for word in words if word.startswith(_FILTER)]
    return filters[-1] if filters and _EXACT.fullmatch(filters[-1]) else ""


def selecting(words: Sequence[str], names: Sequence[str]) -> tuple[str, ...]:
    """The words, with a filter for exactly these tests."""
    wanted = _FILTER + ":".join(names)
    if any(word.startswith(_FILTER) for word in words):
        return tuple(wanted if word.startswith(_FILTER) else word for word in words)
    return (*words, wanted)


def is_gtest_program(program: Path) -> bool:
    """By its bytes, since any other program might take `--gtest_list_tests` as the word to start work."""
    return _has_marks(program, stamp_of(program))


@cache
def _has_marks(program: Path, stamp: Stamp | None) -> bool:
    try:
        with program.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content[:4] == b"\x7fELF" and any(content.find(mark) >= 0 for mark in _MARKS)
    except (OSError, ValueError):
        return False


def split(whole: SuiteTest, entry_env: Mapping[str, str]) -> list[SuiteTest]:
    """A test for each that the program would run, under its own filter and shard. Raises KernwardError."""
    try:
        env = whole.env_from(os.environ) | dict(entry_env)
    except ValueError as error:
        raise KernwardError(f"ENVIRONMENT_MODIFICATION {error} is not valid") from None
    names = _listed(whole, env)
    if odd := next((name for name in names if not _EXACT.fullmatch(name)), None):
        raise KernwardError(f"--gtest_filter cannot select its test {odd!r}; rename that")
    runs_disabled = env.get("GTEST_ALSO_RUN_DISABLED_TESTS", "0") != "0" or any(
        re.fullmatch("--gtest_also_run_disabled_tests(=[^0fF].*)?", word) for word in whole.words
    )
    unsharded = (*whole.modifications, *(f"{name}=unset:" for name in _SHARDING))
    return [
        replace(
            whole,
            gtest=name,
            words=selecting(whole.words, [name]),
            modifications=unsharded,
            disabled=bool(_DISABLED.search(name)) and not runs_disabled,
        )
        for name in names
    ]


def _listed(whole: SuiteTest, env: Mapping[str, str]) -> list[str]:
    """From a file, as the standard output also has whatever the program prints as it starts."""
    with tempfile.TemporaryDirectory(prefix="kernward-") as scratch:
        listing, log = Path(scratch, "tests.json"), Path(scratch, "log")
        try:
            with log.open("wb") as output:
                status = subprocess.call(
                    [*whole.words, "--gtest_list_tests", f"--gtest_output=json:{listing}"],
                    cwd=whole.folder,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    timeout=whole.timeout or _PATIENCE,
                )
        except OSError as error:
            raise KernwardError(f"it could not be started: {error.strerror}") from None
        except subprocess.TimeoutExpired as error:
            raise KernwardError(f"--gtest_list_tests had no end after {error.timeout:g} s") from None
        if status:
            said = log.read_text(errors="replace").strip().rpartition("\n")[2][:200]
            raise KernwardError(f"--gtest_list_tests ended with status {status}" + f": {said}" * bool(said))
        try:
            suites = json.loads(listing.read_text(errors="replace"), strict=False)["testsuites"]
            return [f"{suite['name']}.{test['name']}" for suite in suites for test in suite["testsuite"]]
        except (OSError, ValueError, KeyError):
            raise KernwardError("it does not list its tests as GoogleTest 1.8.1 and later do") from None
