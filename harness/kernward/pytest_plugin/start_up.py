"""A quick start: what is done before the rest of Kernward is imported."""

import atexit
import gc
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder

import pytest

from kernward.pytest_plugin.empty_run import only_informs
from kernward.runner.interpreters import close_spare, start_spare

_ALLOCATIONS = 50_000
"""Between collections of the youngest objects."""


class _OwnModules:
    """Finds Kernward's modules ahead of pytest, which would compile them anew to rewrite their asserts.

    It does that to every module of a plugin, and in every process where it cannot write bytecode.
    """

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        ours = name.startswith(("kernward.", "kernward_solvers."))
        return PathFinder.find_spec(name, path) if ours else None


class StartUp:
    """Starts the first child, which loads its modules while this process loads its own and collects.

    It also holds the garbage collector back, since modules, cases and reports all live to the end.
    """

    def __init__(self, config: pytest.Config, leading: bool) -> None:
        if not (only_informs(config) or config.option.kw_sanitize or config.option.kw_nodes):
            threads = getattr(config, "workerinput", {}).get("kernward", {}).get("threads")
            start_spare(1 if leading else threads, for_cases=not leading)
        config.add_cleanup(close_spare)
        self._finder = _OwnModules()
        sys.meta_path.insert(0, self._finder)
        config.add_cleanup(self._remove_finder)
        self._thresholds, self._frozen = gc.get_threshold(), False
        if self._thresholds[0]:
            gc.set_threshold(max(self._thresholds[0], _ALLOCATIONS))
        config.add_cleanup(self._restore)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        from kernward.distributed.run_state import CASE

        cases = [CASE in item.stash for item in session.items]
        if not any(cases):
            close_spare()
        if cases and all(cases):
            self._frozen = True
            gc.freeze()
        else:  # Other tests may look at the collector.
            self._restore()

    def _remove_finder(self) -> None:
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self._finder]

    def _restore(self) -> None:
        gc.set_threshold(*self._thresholds)
        if self._frozen:
            gc.unfreeze()  # A program that called pytest may go on.
            atexit.register(gc.freeze)
