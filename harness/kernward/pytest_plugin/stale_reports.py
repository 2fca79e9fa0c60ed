"""A run that pytest ends before it begins must not leave an older run's verdict in its files."""

import os
import shlex
import sys
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import pytest

from kernward.pytest_plugin.empty_run import only_informs
from kernward.pytest_plugin.options import RESTARTED

_REPORTS = ("--kw-results", "--kw-html")


def withdraw_unless_recorded(config: pytest.Config) -> None:
    """As pytest ends. It reads the words itself, since pytest may have refused to parse them."""
    recording = config.pluginmanager.get_plugin("kernward-recording")
    if (recording and recording.begun) or config.pluginmanager.has_plugin(RESTARTED):
        return
    # A worker has no `workerinput` until its options are parsed, and the variable alone may be inherited.
    starting_worker = "PYTEST_XDIST_WORKER" in os.environ and sys.orig_argv[-2:-1] == ["-c"]
    if only_informs(config) or hasattr(config, "workerinput") or starting_worker:
        return
    words = _words(config)
    if not any(word.startswith(_REPORTS) for word in words):
        return
    from kernward.reports.withdrawing import withdraw_reports

    values = [
        word.partition("=")[::2] if word.startswith("-") else (before, word)
        for before, word in pairwise(["", *words])
    ]
    chosen: list[Path | None] = []
    for option in _REPORTS:
        own = [_file(config, value) for name, value in values if name == option and value]
        # A file that another word names too may be the baseline, even where that option is mistyped.
        others = {_file(config, value) for name, value in values if name != option}
        chosen.append(own[-1] if own and own[-1] not in others else None)
    error = sys.exception()
    # pytest's complaint about its command line comes after the usage.
    cause = "".join(f": {line}" for line in str(error or "").rpartition("error: ")[2].splitlines()[:1])
    withdraw_reports(chosen[0], chosen[1], f"pytest ended before the run began{cause}")


def _words(config: pytest.Config) -> list[str]:
    words: list[str] = []
    with suppress(ValueError, AttributeError):  # The configuration file may be what is wrong.
        words += config.getini("addopts")
    with suppress(ValueError):
        words += shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))
    for word in map(str, config.invocation_params.args):
        listed = [word]
        if word.startswith("@"):
            with suppress(OSError, ValueError):
                listed = _file(config, word[1:]).read_text().splitlines()
        words += listed
    return words


def _file(config: pytest.Config, name: str) -> Path:
    return Path(os.path.realpath(config.invocation_params.dir / os.path.expanduser(name)))  # noqa: PTH111
