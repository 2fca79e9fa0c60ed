"""From what happened to a case, and what its entry expects, to its outcome."""

from collections.abc import Sequence

from kernward.model.devices import Device, Requires
from kernward.model.entries import Case, Expectation
from kernward.model.findings import Code, errors
from kernward.model.results import Condition, Observation, Outcome, Reach

NO_BASELINE = "[slow] is not judged: no time was held to a baseline"
"""The timing gate's note on a case whose entry expects that finding."""

_CLEAN = {
    Reach.NOTHING: Outcome.NOT_RUN,
    Reach.CHECKED: Outcome.CHECKED,
    Reach.SKIPPED: Outcome.NOT_RUN,
    Reach.RAN: Outcome.PASSED,
}


def verdict(case: Case, device: Device | None, seen: Observation) -> tuple[Outcome, str]:
    """The outcome and its reason. `device` is None where the case fitted none."""
    expected = [one for one in case.entry.expect if _applies(one, case, device)]
    if found := errors(seen.findings):
        code = found[0].code
        if seen.reach is Reach.NOTHING:
            return Outcome.FAILED, "the case was never tried, so `expect` does not apply" * bool(expected)
        if match := next((one for one in expected if code in one.codes), None):
            return Outcome.EXPECTED, f"[{code}] {match.reason}".rstrip()
        return Outcome.FAILED, f"the entry expects {_listed(expected)}, not [{code}]" if expected else ""
    guarded = bool(case.entry.command and case.entry.command.guard and device and not device.instrumented)
    if due := [one for one in expected if _could_be_seen(one, device, seen, guarded)]:
        because = f" ({due[0].reason})" if due[0].reason else ""
        return Outcome.FAILED, (
            f"the entry expects {_listed(due)}{because}, and there was no finding; "
            "if it is fixed, remove `expect`"
        )
    return _CLEAN[seen.reach], seen.reason


def _applies(expectation: Expectation, case: Case, device: Device | None) -> bool:
    problem = case.problem
    filters = (
        (expectation.solvers, case.solver),
        (expectation.families, case.family),
        (expectation.dtypes, problem.dtype if problem else ""),
        (expectation.directions, problem.direction if problem else ""),
    )
    return all(not wanted or value in wanted for wanted, value in filters) and not (
        device and expectation.device.unmet_by(device)
    )


def _could_be_seen(expectation: Expectation, device: Device | None, seen: Observation, guarded: bool) -> bool:
    """Whether the absence of a finding proves the expectation wrong."""
    if seen.reach is Reach.NOTHING or (device is None and expectation.device != Requires()):
        return False
    if seen.reach is not Reach.RAN:
        return all(code.before_launch for code in expectation.codes)
    simulated = device is not None and device.instrumented
    blind = {
        Code.FLAKY: True,  # A flaky case may pass.
        # Delays show a race only by chance, and some races never.
        Code.RACE: not (simulated or Condition.OCLGRIND in seen.stress),
        Code.UNINITIALISED: Condition.POISON not in seen.stress and not guarded,
        Code.OUT_OF_BOUNDS: Condition.FENCES in seen.stress_missing,
        Code.SLOW: NO_BASELINE in seen.notes,
    }
    return not any(map(blind.get, expectation.codes))


def _listed(expectations: Sequence[Expectation]) -> str:
    return " or ".join(dict.fromkeys(f"[{code}]" for one in expectations for code in one.codes))
