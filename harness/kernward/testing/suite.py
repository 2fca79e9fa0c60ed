"""The kit as pytest tests, under the run's own options."""

from collections.abc import Callable, Iterable, Iterator

import pytest

from kernward.model.devices import Device
from kernward.model.errors import KernwardError
from kernward.pytest_plugin.empty_run import KIT_KEYWORD
from kernward.pytest_plugin.run import RUN, Run
from kernward.suite.settings import switched_off
from kernward.testing.checks import CHECKS
from kernward.testing.problems import USUAL_COUNT
from kernward.testing.solver import CheckResult, SolverUnderTest

_OWN_RUN = pytest.StashKey[Run]()


def conformance(
    solver: str, *, tiles: Iterable[int] = (), problems: int = USUAL_COUNT
) -> Callable[..., None]:
    """A test of the installed solver of this name. Assign it to a name that starts with `test_`.

    `tiles` are the sizes at which the solver's work is cut; the values of a tunable with `tile` in its
    name count too. `problems` is the most edge shapes to run.
    """
    __tracebackhide__ = True
    if not isinstance(solver, str):
        raise KernwardError(f"conformance: solver is {solver!r}; expected an installed solver's name")
    sizes = tuple(tiles) if isinstance(tiles, Iterable) else ()
    if not isinstance(tiles, Iterable) or not all(map(_is_count, sizes)):
        raise KernwardError(f"conformance: tiles is {tiles!r}; expected sizes from 1 up, as in [16, 64]")
    if not _is_count(problems):
        raise KernwardError(f"conformance: problems is {problems!r}; expected a whole number from 1 up")

    @pytest.mark.parametrize("check", CHECKS)
    def test(check: str, pytestconfig: pytest.Config) -> None:
        try:
            run = _run_of(pytestconfig)
            reports = [CHECKS[check](tested) for tested in _on_each_device(run, solver, sizes, problems)]
        except (KernwardError, pytest.UsageError) as error:
            reports = [CheckResult(failures=(str(error),))]
        _conclude(reports)

    setattr(test, KIT_KEYWORD, True)
    return test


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


def _on_each_device(run: Run, name: str, tiles: tuple[int, ...], problems: int) -> Iterator[SolverUnderTest]:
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
            tiles=tiles,
            count=problems,
            require_all=run.option.kw_require_all,
        )


def _conclude(reports: list[CheckResult]) -> None:
    if failures := [failure for report in reports for failure in report.failures]:
        pytest.fail("\n\n".join(failures), pytrace=False)
    if not any(report.tried for report in reports):
        pytest.skip(reports[0].summary)
    for report in reports:
        print(report.summary)
