"""An entry's `find_budget`: a Find of the case's problem may take only so long."""

from dataclasses import replace

from kernward.model.devices import SIMULATOR, Device
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.findings import Code, Finding, FindingError, Table, in_order
from kernward.model.results import Observation, Reach
from kernward.runner.runner import Observe, Runner
from kernward.tuning.find import find, precompile
from kernward.tuning.queries import query_for
from kernward.tuning.results import FindResult
from kernward.tuning.session import FindSession

_TRIES = 3
"""After `precompile` every Find does the same work, so the best of a few tells it from a busy machine."""


def check_find_budget(runner: Runner, case: Case, device: Device | None, inner: Observe) -> Observation:
    budget = case.entry.find_budget
    if budget is None or not runner.launches(case) or device is None or case.unfit(device):
        return inner(case, device)
    if device.type == SIMULATOR:
        seen = inner(case, device)
        return replace(seen, notes=(*seen.notes, "find_budget is not judged on Oclgrind"))
    try:
        # Before the case, whose own build would hide a cold store.
        found = _timed_find(FindSession(runner, device), case, budget)
        findings = [_too_slow(found, budget)] if found.seconds > budget else []
    except (KernwardError, FindingError) as error:
        findings = [Finding(code=Code.CRASH, message=f"the Find for find_budget failed: {error}")]
    seen = inner(case, device)
    return replace(seen, findings=in_order([*seen.findings, *findings])) if seen.reach is Reach.RAN else seen


def _time_table(found: FindResult) -> Table:
    longest = max(found.spent, key=lambda one: one.seconds)
    return Table(
        columns=("stage", "ms", "", ""),
        rows=tuple(
            (one.stage, f"{1000 * one.seconds:.2f}", one.detail, "the most" * (one is longest))
            for one in found.spent
        ),
    )


def _timed_find(session: FindSession, case: Case, budget: float) -> FindResult:
    query = query_for(case, session.registry)
    if not case.entry.precompile:
        return find(session, query)
    precompile(session, query)
    tries = [find(session, query)]
    while tries[-1].seconds > budget and len(tries) < _TRIES:
        tries.append(find(session, query))
    return min(tries, key=lambda one: one.seconds)


def _too_slow(found: FindResult, budget: float) -> Finding:
    return Finding(
        code=Code.SLOW,
        message=f"Find took {found.seconds:.3g} s, and the entry's find_budget is {budget:g} s",
        subject="find_budget",
        expected=f"at most {budget:g} s",
        actual=f"{found.seconds:.3g} s",
        table=_time_table(found),
        hint="it compiled: run `kernward precompile` first, or set precompile = true" * bool(found.compiles),
    )
