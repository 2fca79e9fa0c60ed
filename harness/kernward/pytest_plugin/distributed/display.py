"""The controller's view of a run, for the progress display."""

import os
import sys
import time
from collections import Counter
from collections.abc import Generator, Sequence
from typing import Any

import pytest

from kernward.distributed.accounts import Accounts
from kernward.distributed.progress import DeviceState, Lines, Pace, Snapshot
from kernward.model.devices import Device
from kernward.pytest_plugin.distributed.crew import Crew


class Display:
    """The live table stands in for pytest's dots. `-v`, `-q` and `-s` keep pytest's own output."""

    def __init__(self, config: pytest.Config, accounts: Accounts, crew: Crew) -> None:
        self._accounts, self._crew = accounts, crew
        self._terminal: Any = config.pluginmanager.getplugin("terminalreporter")
        verbosity = config.getoption("verbose", 0)
        self._quiet = not self._terminal or verbosity < 0
        plain = verbosity or config.getoption("capture", "no") == "no" or os.environ.get("CI")
        self._live = not (plain or self._quiet or os.environ.get("TERM") == "dumb") and sys.stdout.isatty()
        self._output = _board(config) if self._live else Lines(self._write)
        self._ids: Sequence[str] = ()
        self._done: Counter[Device | None] = Counter()
        self._failed: Counter[Device | None] = Counter()
        self._pace = Pace()

    def begin(self, ids: Sequence[str]) -> None:
        self._ids = ids

    def count(self, device: Device | None, failed: bool) -> None:
        self._done[device] += 1
        self._failed[device] += failed

    def note_pace(self, estimated: float, taken: float) -> None:
        self._pace.note(estimated, taken, time.monotonic())

    def say(self, line: str) -> None:
        if not self._quiet:
            self._output.say(line)

    def refresh(self) -> None:
        if not self._quiet:
            self._output.show(self._snapshot)

    def close(self) -> None:
        self._output.close()
        self._live = False

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(self) -> Generator[None, Any, Any]:
        status = yield
        return (status[0], "", status[2]) if self._live and status else status

    def _write(self, line: str) -> None:
        # pytest does not count a row of dots from workers as an open line.
        if self._terminal._tw.width_of_current_line and not self._terminal.currentfspath:
            self._terminal.line("")
        self._terminal.write_line(line)

    def _snapshot(self) -> Snapshot:
        accounts, running, ready = self._accounts, {}, set[Device]()
        for seat, worker in self._crew.seated.items():
            if worker.collected:
                ready.update(accounts.seats[seat].devices)
            if (number := accounts.policy.first(seat)) is not None:
                running[accounts.device_of(number)] = self._ids[accounts.item_of(number)].partition("::")[2]
        states = []
        for device in accounts.devices:
            at_work = "running" if device in running else "idle" if device in ready else "starting"
            states.append(
                DeviceState(
                    name=f"{device.node} {device.index}: {device.name}".lstrip(),
                    state="out" if device in accounts.gone else at_work,
                    done=self._done[device],
                    failed=self._failed[device],
                    detail=(accounts.gone.get(device) or running.get(device, "")).partition("\n")[0],
                )
            )
        return Snapshot(
            done=accounts.settled,
            total=accounts.total,
            failed=self._failed.total(),
            seconds_left=self._pace.seconds_left(accounts.policy.seconds_left(), time.monotonic()),
            devices=states,
        )


def _board(config: pytest.Config) -> Lines:
    """rich is slow to import, so only a terminal pays for it."""
    from rich.console import Console

    from kernward.distributed.board import Board

    return Board(Console(file=sys.stdout, no_color=config.getoption("color") == "no" or None))
