"""The state of one pytest process that has entries."""

import os
import pickle
import re
import shlex
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from kernward.distributed.nodes import Node, NodeList
from kernward.distributed.run_state import usage_errors
from kernward.model.devices import Device, Limits
from kernward.model.entries import Case, Stage
from kernward.model.errors import KernwardError
from kernward.model.families import Family
from kernward.model.results import Observation, RunRecord
from kernward.model.settings import Settings
from kernward.pytest_plugin.entry_files import as_text
from kernward.reports.results_file import read_results
from kernward.reports.timings import checked_threshold
from kernward.runner.discovery import chosen_devices
from kernward.runner.dumping import Dump
from kernward.runner.health import taken_out
from kernward.runner.reruns import Reruns
from kernward.runner.runner import Observe, Runner, RunOptions, Step
from kernward.runner.timing import Baseline, TimingGate
from kernward.suite.families import read_families
from kernward.suite.limits import named_limits
from kernward.suite.nodes import Node as Value
from kernward.suite.plugins import Registry, load_registry
from kernward.suite.settings import is_setting, parse_settings

if TYPE_CHECKING:
    from kernward.distributed.hosts import Fleet

_SENT = "kernward_baseline"


class Gates:
    """`--kw-reruns` and `--kw-baseline`, as steps of the runner.

    Only the controller reads the baseline: a worker may be on another host, or find it replaced.
    """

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

    def steps(self) -> tuple[Step, ...]:
        """Timing is outermost, so a flaky case is not timed and a slow one is not taken for flaky."""
        return (self.timing, Reruns(self._option.kw_reruns)) if self._option.kw_reruns > 0 else (self.timing,)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_SENT] = pickle.dumps(self.timing.baseline)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self.timing.id = item.nodeid


class Run:
    """The options, parsed, and what they lead to: a `RunState`. Each part is worked out on first use."""

    def __init__(self, config: pytest.Config, leading: bool = False) -> None:
        self.config, self.option, self._leading = config, config.option, leading
        self.is_worker = hasattr(config, "workerinput")
        self.assignment: dict[str, Any] = getattr(config, "workerinput", {}).get("kernward", {})
        self.node_list: NodeList | None = None
        self.notices: list[str] = []
        self.faults: list[str] = []
        self.gates = Gates(config)
        self._closing = ExitStack()
        self.stage = Stage(self.option.kw_stage or ("nightly" if self.option.kw_check_only else "regression"))

    def validate(self) -> None:
        """Refuse a bad option, variable or plugin before any case starts."""
        with usage_errors():
            _ = self.shell_settings, self.solvers, self.families, self.limits, self._dumping
            if not self.option.collectonly:
                _ = self.devices

    @cached_property
    def registry(self) -> Registry:
        """Only options bring optional solvers in, or hosts would collect different cases."""
        registry = load_registry()
        named = (name for listed in self.option.kw_solver or () for name in listed.split(","))
        asked = [self.option.kw_runtime or "", *(registry.solver(name).name for name in named)]
        return replace(registry, wanted=frozenset(asked))

    @cached_property
    def shell_settings(self) -> Settings:
        return parse_settings(os.environ, self.registry)

    @cached_property
    def solvers(self) -> set[str]:
        """Those that `--kw-solver` names."""
        names = (name for listed in self.option.kw_solver or () for name in listed.split(","))
        return {self.registry.solver(name).name for name in names}

    @cached_property
    def families(self) -> tuple[Family, ...]:
        """Those that `--kw-inputs` names."""
        return read_families(Value(self.option.kw_inputs, ("--kw-inputs",))) if self.option.kw_inputs else ()

    @cached_property
    def limits(self) -> Limits:
        name = self.option.kw_limits
        return named_limits(name, self.config.invocation_params.dir) if name else Limits()

    @cached_property
    def devices(self) -> list[Device]:
        """This process's devices, or a controller's fleet's. Only `--kw-check-only` may have none."""
        if self.assignment:
            assigned: list[Device] = pickle.loads(self.assignment["devices"])
            return assigned
        specs = self.option.kw_device or ()
        if self.option.kw_sanitize and specs:
            raise KernwardError("--kw-sanitize runs on Oclgrind, so it cannot be given with --kw-device")
        if self.node_list:
            return [device for host in self.fleet.ready for device in host.devices]
        option = self.option
        return chosen_devices(
            specs,
            sanitize=option.kw_sanitize,
            check_only=option.kw_check_only,
            each_device=option.kw_each_device,
            runtime=option.kw_runtime,
            keep=not self._leading,
        )

    @cached_property
    def fleet(self) -> "Fleet":
        """A controller's hosts. Without a list of nodes, this machine is the only one."""
        from kernward.distributed.hosts import Fleet
        from kernward.distributed.slots import host_cores

        fleet = Fleet(self.node_list or NodeList(nodes=(Node(),)), self.option.kw_each_device)
        self._closing.callback(fleet.close)
        if not self.node_list:
            fleet.hosts[0].devices, fleet.hosts[0].cores = self.devices, host_cores()
            return fleet
        fleet.survey(self.option.kw_sanitize, need_device=not self.option.kw_check_only)
        fleet.require_one()
        if self.option.kw_device:
            fleet.narrow(self.option.kw_device)
        return fleet

    @cached_property
    def _dumping(self) -> tuple[Step, ...]:
        if self.option.kw_dump is None:
            return ()
        folder = self.config.invocation_params.dir / Path(self.option.kw_dump).expanduser()
        if not next(one for one in (folder, *folder.parents) if one.exists()).is_dir():
            raise KernwardError(f"--kw-dump: {folder} cannot be a folder, since a file is in its way")
        return (Dump(folder),)

    @cached_property
    def runner(self) -> Runner:
        options = RunOptions(
            steps=(*self._dumping, *self.gates.steps(), _find_budget, self._suite, _command),
            check_only=self.option.kw_check_only,
            stress=self.option.kw_stress,
            limits=self.limits,
            runtime=self.option.kw_runtime,
            threads=self.assignment.get("threads"),
        )
        return self._closing.enter_context(Runner(self.devices, self.registry, options))

    def _suite(self, runner: Runner, case: Case, device: Device | None, inner: Observe) -> Observation:
        return self._suites(runner, case, device, inner) if case.test else inner(case, device)

    @cached_property
    def _suites(self) -> Step:
        from kernward.commands.suites import Suites

        return Suites()

    def reproducing_command(self, case: Case) -> str:
        option = self.option
        file, start = _relative(case.entry.file, self.config.invocation_params.dir)
        id = f"{file}::{case.name}"
        words = ["pytest", id] if start is None else ["pytest", start, f"--kw-case={id}"]
        words += [f"--kw-device={spec}" for spec in option.kw_device or ()]
        words += [f"--kw-inputs={names}" for names in option.kw_inputs or ()]
        words += ["--kw-check-only"] * option.kw_check_only + ["--kw-sanitize"] * option.kw_sanitize
        words += ["--kw-each-device"] * option.kw_each_device + ["--kw-stress"] * option.kw_stress
        # With a baseline, a run that has no timed case fails for comparing nothing.
        for name in ("nodes", "runtime", "limits", "reruns", *("baseline", "threshold") * case.entry.timed):
            if value := getattr(option, f"kw_{name}"):
                words.append(f"--kw-{name}={value}")
        return self._variables + shlex.join(words)

    @cached_property
    def _variables(self) -> str:
        """Those of the shell that decide which cases there are, and what they do."""
        names = [name for name in os.environ if is_setting(name) and "_LOG" not in name]
        names = sorted(filter(os.environ.get, [*names, "KERNWARD_PLUGINS"]))
        return "".join(f"{name}={shlex.quote(os.environ[name])} " for name in names)

    def notice_faulty_devices(self) -> None:
        """Where there is no controller to do it."""
        notices = (taken_out(device, self.runner.complaint(device)) for device in self.runner.faults)
        self.notices += [notice for notice in notices if notice not in self.notices]

    def close(self) -> None:
        self._closing.close()


@lru_cache(maxsize=64)
def _relative(entry_file: Path, folder: Path) -> tuple[str, str | None]:
    """The file as a user would name it, and the folder to give pytest if it cannot be given the file."""
    file = Path(os.path.relpath(entry_file, folder))
    # pytest takes no path with a bracket, and its workers none that is not UTF-8.
    start = next(one for one in (file, *file.parents) if not re.search(r"\[|[\ud800-\udfff]", str(one)))
    return as_text(file), None if start == file else str(start)


# These steps, like that of live suites, are imported for the first case that needs them.


def _find_budget(runner: Runner, case: Case, device: Device | None, inner: Observe) -> Observation:
    if case.entry.find_budget is None:
        return inner(case, device)
    from kernward.tuning.find import check_find_budget

    return check_find_budget(runner, case, device, inner)


def _command(runner: Runner, case: Case, device: Device | None, inner: Observe) -> Observation:
    if case.entry.command is None:
        return inner(case, device)
    from kernward.commands.step import observe_command

    return observe_command(runner, case, device, inner)


RUN = pytest.StashKey[Run]()
