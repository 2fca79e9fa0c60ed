"""One run of a program as a case for the installed solvers, with as much of its env as means something."""

from dataclasses import dataclass

from kernward.importing.found import DRIVER, TYPE_FLAGS, Env, Invocation, file_name, line_of
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.operations import Problem
from kernward.suite.cases import cases_for_line
from kernward.suite.plugins import Registry
from kernward.suite.settings import PIN, is_setting, own_name, parse_settings


@dataclass(frozen=True, kw_only=True)
class Carried:
    op: str
    line: str
    dtype: str
    """For the entry's `dtypes`; empty where the line states it."""
    problems: tuple[Problem, ...]
    env: Env
    dropped: tuple[str, ...]
    """A comment for each variable that is not in `env`."""


def carry(run: Invocation, registry: Registry) -> Carried:
    """Raises KernwardError where the entry would not load, or would fail for want of a solver."""
    if not run.args:
        raise KernwardError(f"{file_name(run.program)} is given no arguments; --as-command keeps it")
    try:
        cases = cases_for_line(line_of(run.args), registry, _operation(run, registry))
    except KernwardError as error:
        as_type = f"as {run.built_for}: " * (run.built_for not in ("", "float"))
        raise KernwardError(as_type + str(error).partition("; the choices are")[0]) from None
    if finding := next((case.finding for case in cases if case.finding), None):
        raise KernwardError(finding.message)
    op = cases[0].entry.op
    assert op
    problems = tuple(dict.fromkeys(case.problem for case in cases if case.problem))
    dtype = problems[0].dtype if run.built_for else ""
    words = [word for word in run.args if not (dtype and word in TYPE_FLAGS.values())]
    line = registry.operation(op).format(problems[0]) if run.derived else line_of(words or run.args)
    env, dropped = _sorted_env(run, op, registry)
    return Carried(op=op, line=line, dtype=dtype, problems=problems, env=env, dropped=dropped)


def _operation(run: Invocation, registry: Registry) -> str | None:
    """None where the program's name says nothing, so that each operation is asked."""
    is_driver = run.stem == DRIVER.lower()
    subject = run.args[0] if is_driver else run.stem.removeprefix("test_").removeprefix("immed_")
    if named := [name for name in registry.operations if subject.lower().startswith(name.lower())]:
        return max(named, key=len)
    if (is_driver and not subject.startswith("-")) or (run.stem.startswith("test_") and not _has_shape(run)):
        what = f"{DRIVER} {subject}" if is_driver else file_name(run.program)
        raise KernwardError(f"no installed operation does what {what} does; --as-command keeps it")
    return None


def _has_shape(run: Invocation) -> bool:
    return {"--input", "--weights", "--pads_strides_dilations"} <= set(run.args)


def _sorted_env(run: Invocation, op: str, registry: Registry) -> tuple[Env, tuple[str, ...]]:
    kept: dict[str, str] = {}
    dropped, pins, switches = [], [], []
    installed = {solver.name.lower(): solver.name for solver in registry.solvers_for(op)}
    for name, value in run.env:
        try:
            if not is_setting(name):
                raise KernwardError("means nothing to the installed solvers")
            settings = parse_settings({name: value}, registry)
        except KernwardError as error:
            dropped.append(f"{name}={value}: {str(error).removeprefix(f'{name}: ')}")
            continue
        if own_name(name) == PIN:
            known = [installed[pin.lower()] for pin in settings.only_solvers if pin.lower() in installed]
            if len(known) < len(settings.only_solvers):
                dropped.append(f"{name}={value}: pins a solver that is not installed")
            if known:
                kept[name] = ";".join(known)
                pins.append(name)
            continue
        kept[name] = value
        switches += [name] * bool(settings.disabled_families)
    for blamed in ([], switches, pins, switches + pins):
        env = {name: value for name, value in kept.items() if name not in blamed}
        if blamed == switches + pins or _is_served(cases_for_line(line_of(run.args), registry, op, env)):
            break
    dropped += (f"{name}={kept[name]}: would leave a case without a solver" for name in blamed)
    return tuple(env.items()), tuple(dropped)


def _is_served(cases: list[Case]) -> bool:
    return not any(case.finding for case in cases)
