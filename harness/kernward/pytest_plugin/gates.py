"""`--kw-reruns` and `--kw-baseline`, as steps of the runner."""

import pickle
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from kernward.model.errors import KernwardError
from kernward.model.results import RunRecord
from kernward.reports.results_file import read_results
from kernward.reports.timings import checked_threshold
from kernward.runner.reruns import Reruns
from kernward.runner.runner import Step
from kernward.runner.timing import Baseline, TimingGate

_GATES = pytest.StashKey["Gates"]()
_SENT = "kernward_baseline"


class Gates:
    """Only the controller reads the baseline: a worker may be on another host, or find it replaced."""

    def __init__(self, config: pytest.Config) -> None:
        self._config, self._option = config, config.option

    def validate(self) -> None:
        if self._option.kw_reruns < 0:
            raise KernwardError(f"--kw-reruns is {self._option.kw_reruns}; expected 0 or more")
        _ = self.timing

    @cached_property
    def baseline_file(self) -> Path | None:
        name = self._option.kw_baseline
        return None if name is None else self._config.invocation_params.dir / Path(name).expanduser()

    @cached_property
    def older_run(self) -> RunRecord | None:
        try:
            return read_results(self.baseline_file) if self.baseline_file else None
        except KernwardError as error:
            raise KernwardError(f"--kw-baseline: {error}") from None

    @cached_property
    def timing(self) -> TimingGate:
        if hasattr(self._config, "workerinput"):
            sent = self._config.workerinput.get(_SENT)
            return TimingGate(pickle.loads(sent)) if sent else TimingGate()
        threshold = checked_threshold(self._option.kw_threshold, "--kw-threshold")
        return TimingGate(Baseline.of(self.older_run, threshold)) if self.older_run else TimingGate()

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_SENT] = pickle.dumps(self.timing.baseline)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self.timing.id = item.nodeid


def gates_of(config: pytest.Config) -> Gates:
    return config.stash.setdefault(_GATES, Gates(config))


def steps(config: pytest.Config) -> tuple[Step, ...]:
    """Timing is outermost, so a flaky case is not timed and a slow one is not taken for flaky."""
    reruns = [Reruns(config.option.kw_reruns)] if config.option.kw_reruns > 0 else []
    return (gates_of(config).timing, *reruns)
