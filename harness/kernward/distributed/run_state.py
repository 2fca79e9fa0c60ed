"""What the pytest plugin shares with the controller and the workers, which lie below it."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol

import pytest

from kernward.distributed.nodes import NodeList
from kernward.model.devices import Device
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.families import Family
from kernward.model.results import Result
from kernward.reports.records import result_from, to_record
from kernward.runner.runner import Runner
from kernward.suite.plugins import Registry

if TYPE_CHECKING:
    from kernward.distributed.hosts import Fleet

CASE = pytest.StashKey[Case]()
"""On the item of a case, and on no other."""
DEVICE = pytest.StashKey[Device | None]()
"""On a worker's item: the controller's choice."""


class RunState(Protocol):
    """One pytest process that has entries.

    `assignment` is what the controller tells a worker, and `node_list` has a controller's nodes, if any.
    `notices` says what went wrong with nodes, devices and workers, and `faults` which of that fails the run.
    """

    config: pytest.Config
    option: argparse.Namespace
    assignment: dict[str, Any]
    node_list: NodeList | None
    notices: list[str]
    faults: list[str]

    @property
    def registry(self) -> Registry: ...
    @property
    def families(self) -> tuple[Family, ...]: ...
    @property
    def devices(self) -> list[Device]: ...
    @property
    def fleet(self) -> "Fleet": ...
    @property
    def runner(self) -> Runner: ...
    def validate(self) -> None: ...
    def reproducing_command(self, case: Case) -> str: ...


@contextmanager
def usage_errors() -> Iterator[None]:
    """Have pytest print a KernwardError as one of its own, with no traceback."""
    try:
        yield
    except KernwardError as error:
        raise pytest.UsageError(str(error)) from None


def attach_results(report: pytest.TestReport, results: Sequence[Result]) -> None:
    """As plain data, which travels with the report from a worker to the controller."""
    report.__dict__["kernward"] = to_record(list(results))


def results_of(report: pytest.TestReport | None) -> list[Result]:
    return [result_from(record) for record in getattr(report, "kernward", ())]
