"""The state of one pytest process that has entries."""

import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import pytest

from kernward.commands.step import observe_command
from kernward.entries.limits import named_limits
from kernward.entries.settings import parse_settings
from kernward.execute.discovery import discover, discover_sanitizer, select
from kernward.execute.runner import Runner, RunOptions
from kernward.model.devices import Device, Limits
from kernward.model.entries import Stage
from kernward.model.errors import KernwardError
from kernward.model.settings import Settings
from kernward.plugins.registry import Registry, load_registry
from kernward.pytest_plugin import gates
from kernward.search.budget import check_find_budget


@contextmanager
def usage_errors() -> Iterator[None]:
    """Have pytest print a KernwardError as one of its own, with no traceback."""
    try:
        yield
    except KernwardError as error:
        raise pytest.UsageError(str(error)) from None


class Run:
    """The options, parsed, and what they lead to. Each part is worked out on first use."""

    def __init__(self, config: pytest.Config) -> None:
        self.config, self.option = config, config.option
        self.is_worker = hasattr(config, "workerinput")
        self._assignment = getattr(config, "workerinput", {}).get("kernward")
        self.stage = Stage(self.option.kw_stage or ("nightly" if self.option.kw_check_only else "regression"))

    def validate(self) -> None:
        """Refuse a bad option, variable or plugin before any case starts."""
        with usage_errors():
            _ = self.shell_settings, self.solvers, self.limits
            if not self.option.collectonly:
                _ = self.devices

    @cached_property
    def registry(self) -> Registry:
        return load_registry()

    @cached_property
    def shell_settings(self) -> Settings:
        return parse_settings(os.environ, self.registry)

    @cached_property
    def solvers(self) -> set[str]:
        """Those that `--kw-solver` names."""
        names = (name for listed in self.option.kw_solver or () for name in listed.split(","))
        return {self.registry.solver(name).name for name in names}

    @cached_property
    def limits(self) -> Limits:
        name = self.option.kw_limits
        return named_limits(name, self.config.invocation_params.dir) if name else Limits()

    @cached_property
    def devices(self) -> list[Device]:
        """This process's devices, the preferred one first. Only `--kw-check-only` may have none."""
        if self._assignment:
            assigned: list[Device] = pickle.loads(self._assignment["devices"])
            return assigned
        specs = self.option.kw_device or ()
        if self.option.kw_sanitize:
            if specs:
                raise KernwardError("--kw-sanitize runs on Oclgrind, so it cannot be given with --kw-device")
            return [discover_sanitizer()]
        present = discover()
        return select(present, specs) if present or specs or not self.option.kw_check_only else []

    @cached_property
    def runner(self) -> Runner:
        threads = self._assignment["threads"] if self._assignment else None
        options = RunOptions(
            steps=(*gates.steps(self.config), check_find_budget, observe_command),
            check_only=self.option.kw_check_only,
            limits=self.limits,
            threads=threads,
        )
        return Runner(self.devices, self.registry, options)

    def close(self) -> None:
        if "runner" in self.__dict__:
            self.runner.close()


RUN = pytest.StashKey[Run]()
