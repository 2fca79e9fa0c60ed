"""The kit as pytest tests, under the run's own options."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import pytest

from kernward.model.devices import Device
from kernward.model.errors import KernwardError
from kernward.model.families import ALL
from kernward.pytest_plugin.empty_run import KIT_KEYWORD, KIT_REPORT
from kernward.pytest_plugin.run import RUN, Run
from kernward.reports.records import to_record
from kernward.suite.families import read_families
from kernward.suite.nodes import Node
from kernward.suite.settings import switched_off
from kernward.testing.checks import CHECKS
from kernward.testing.problems import USUAL_COUNT
from kernward.testing.solver import CheckResult, KitOptions, SolverUnderTest

_OWN_RUN = pytest.StashKey[Run]()


def conformance(
    solver: str,
    *,
    tiles: Iterable[int] = (),
    problems: int = USUAL_COUNT,
    args: str | Sequence[str] = "",
    cases: str | Sequence[str] = (),
    inputs: str | Sequence[str] = (),
    stress: bool = True,
) -> Callable[..., None]:
    """A test of the installed solver of this name. Assign it to a name that starts with `test_`.

    `tiles` are the sizes at which the solver's work is cut; the values of a tunable with `tile` in its
    name count too. `problems` is the most edge shapes to run. `args` are flags that every shape is given,
    and `cases` are command lines to run as well. `inputs` and `stress` are as in an entry.
    """
    __tracebackhide__ = True
    if not isinstance(solver, str):
        raise KernwardError(f"conformance: solver is {solver!r}; expected an installed solver's name")
    sizes = tuple(tiles) if isinstance(tiles, Iterable) else ()
    if not isinstance(tiles, Iterable) or not all(map(_is_count, sizes)):
        raise KernwardError(f"conformance: tiles is {tiles!r}; expected sizes from 1 up, as in [16, 64]")
    if not _is_count(problems):
        raise KernwardError(f"conformance: problems is {problems!r}; expected a whole number from 1 up")
    try:
        options = KitOptions(
            tiles=sizes,
            count=problems,
            fixed=tuple(_value("args", args).flags()),
            lines=tuple(tuple(line.flags()) for line in _value("cases", cases).items()),
            families=read_families(_value("inputs", inputs)) if inputs else (),
            stress=_value("stress", stress).flag(),
        )
    except KernwardError as error:
        raise KernwardError(f"conformance: {error}") from None

    @pytest.mark.parametrize("check", CHECKS)
    def test(check: str, request: pytest.FixtureRequest) -> None:
        try:
            run = _run_of(request.config)
            reports = [CHECKS[check](tested) for tested in _on_each_device(run, solver, options)]
        except (KernwardError, pytest.UsageError) as error:
            reports = [CheckResult(failures=(str(error),))]
        _keep(request.node, reports)
        _conclude(reports)

    setattr(test, KIT_KEYWORD, True)
    return test


def _value(name: str, value: object) -> Node:
    """An argument, to be read as the entry key of its name is."""
    return Node(list(value) if isinstance(value, tuple) else value, (name,))


def _is_count(value: object) -> bool:
    return isinstance(value, int) and value >= 1


def _run_of(config: pytest.Config) -> Run:
    """The run of the entries, whose children are warm. A project with no entries gets one here."""
    if RUN in config.stash:
        return config.stash[RUN]
    if _OWN_RUN not in config.stash:
        config.stash[_OWN_RUN] = Run(config)
        config.add_cleanup(config.stash[_OWN_RUN].close)
    return config.stash[_OWN_RUN]


def _on_each_device(run: Run, name: str, options: KitOptions) -> Iterator[SolverUnderTest]:
    try:
        solver = run.registry.solver(name)
    except KernwardError as error:
        raise KernwardError(f"{error}\nIs its package installed? `kernward solvers` lists them.") from None
    if run.solvers and solver.name not in run.solvers:
        pytest.skip(f"--kw-solver leaves {solver.name} out")
    if reason := switched_off(run.shell_settings, solver):
        pytest.skip(reason)
    fitting = {one.model: one for one in reversed(run.devices) if not solver.requires.unmet_by(one)}
    devices: list[Device | None] = [one for one in run.devices if one in fitting.values()]
    for device in (devices if run.option.kw_each_device else devices[:1]) or [None]:
        yield SolverUnderTest(
            runner=run.runner,
            solver=solver,
            device=device,
            settings=run.shell_settings,
            options=replace(options, families=options.families or run.families or ALL),
            require_all=run.option.kw_require_all,
        )


def _keep(item: pytest.Item, reports: list[CheckResult]) -> None:
    """As plain data, for the item's report to carry to the process that records the run."""
    command = shlex.join(["pytest", item.nodeid])
    results = [
        replace(result, id=f"{item.nodeid}/{result.id}", entry=item.name, reproduce=command)
        for report in reports
        for result in report.results
    ]
    covered = [
        line
        for report in reports
        if report.coverage
        for line in (report.summary, *(f"  {line}" for line in report.coverage))
    ]
    item.stash[KIT_REPORT] = {"results": to_record(results), "coverage": covered}


def _conclude(reports: list[CheckResult]) -> None:
    if failures := [failure for report in reports for failure in report.failures]:
        pytest.fail("\n\n".join(failures), pytrace=False)
    if not any(report.tried for report in reports):
        pytest.skip(reports[0].summary)
    for report in reports:
        print(report.summary)
