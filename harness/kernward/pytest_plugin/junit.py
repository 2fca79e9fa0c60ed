"""Device, driver, finding and issue as properties of JUnit's test cases."""

from collections.abc import Iterator, Sequence

import pytest
from _pytest.junitxml import xml_key

from kernward.model.results import Result
from kernward.pytest_plugin.items import results_of


class JUnitProperties:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # pytest takes `user_properties` from the teardown's report, and a lost worker's case has none.
        if (log := self._config.stash.get(xml_key, None)) and report.when != "teardown":
            for name, value in _properties(results_of(report)):
                log.node_reporter(report).add_property(name, value)


def _properties(results: Sequence[Result]) -> Iterator[tuple[str, str]]:
    for result in results:
        own = {
            "device": result.device,
            "driver": result.driver,
            "node": result.node,
            "outcome": result.outcome.value,
            "finding": result.primary.code.value if result.primary else "",
            "time_ms": f"{result.timing.ms:.6g}" if result.timing else "",
        }
        yield from ((name, value) for name, value in own.items() if value)
    if results and results[0].issue:
        yield "issue", results[0].issue
