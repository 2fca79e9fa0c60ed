"""A quick start: what is done before the rest of Kernward is imported."""

import gc

import pytest

from kernward.pytest_plugin.empty_run import only_informs
from kernward.runner.interpreters import close_spare, start_spare

_ALLOCATIONS = 50_000
"""Between collections of the youngest objects."""


class StartUp:
    """Starts the first child, which loads its modules while this process loads its own and collects.

    It also holds the garbage collector back, since modules, cases and reports all live to the end.
    """

    def __init__(self, config: pytest.Config, leading: bool) -> None:
        if not (only_informs(config) or config.option.kw_sanitize or config.option.kw_nodes):
            threads = getattr(config, "workerinput", {}).get("kernward", {}).get("threads")
            start_spare(1 if leading else threads, for_cases=not leading)
        config.add_cleanup(close_spare)
        self._thresholds = gc.get_threshold()
        if self._thresholds[0]:
            gc.set_threshold(max(self._thresholds[0], _ALLOCATIONS))
        config.add_cleanup(self._restore)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        from kernward.distributed.run_state import CASE

        if all(CASE in item.stash for item in session.items):
            gc.freeze()
        else:  # Other tests may look at the collector.
            self._restore()

    def _restore(self) -> None:
        gc.set_threshold(*self._thresholds)
