"""Taking probes through the runner, as entries are, and then looking at their scratch memory."""

from collections import Counter
from collections.abc import Sequence

from kernward.child import service
from kernward.child.checking import plan_case
from kernward.child.service import Call
from kernward.model.entries import Case
from kernward.model.findings import Finding, FindingError
from kernward.model.results import Outcome, Result
from kernward.testing.bench import Bench, Probe, Report
from kernward.testing.workspace import PAGE, check_workspace

_MOST_FAILURES = 3
"""One bug fails many shapes, and a crash or a hang is slow, so a check ends after so many."""


def run_probes(bench: Bench, probes: Sequence[Probe]) -> Report:
    """Each cause is shown once, on the first probe that has it."""
    failures: dict[object, str] = {}
    outcomes, skips = Counter[Outcome](), Counter[str]()
    for probe in probes:
        case = bench.case(probe)
        result = bench.runner.run(case, device=bench.device)
        outcome = result.outcome
        if outcome is Outcome.FAILED:
            failures.setdefault(_cause(result.primary), bench.failure(probe, result))
        elif outcome is Outcome.NOT_RUN:
            skips[result.reason] += 1
        elif waste := _waste(bench, case, result):
            outcome = Outcome.FAILED
            failures.setdefault(_cause(waste), bench.own_failure(probe, waste))
        outcomes[outcome] += 1
        if outcomes[Outcome.FAILED] == _MOST_FAILURES:
            break
    left_out = "".join(f"\n  {count} not run: {reason}" for reason, count in skips.most_common())
    if skips and not failures and (skips.total() == len(probes) or bench.require_all):
        lead = "nothing ran" if skips.total() == len(probes) else "--kw-require-all: some cases did not run"
        hint = "choose another device with --kw-device, or check contracts alone with --kw-check-only"
        return Report(failures=(f"{lead} for {bench.solver.name}{left_out}\n  hint: {hint}",))
    tally = f"{outcomes[Outcome.PASSED]} passed, {outcomes[Outcome.CHECKED]} checked only"
    return Report(
        tried=outcomes.total() - skips.total(),
        summary=f"{bench.solver.name} on {bench.device or 'no device'}: {tally}{left_out}",
        failures=tuple(failures.values()),
    )


def _cause(finding: Finding | None) -> object:
    return finding and (finding.code, finding.kernel, finding.subject)


def _waste(bench: Bench, case: Case, result: Result) -> Finding | None:
    runner, written = bench.runner, {}
    try:
        _, plan = plan_case(case, runner.registry, bench.target, bench.settings)
        if plan.scratch and result.outcome is Outcome.PASSED:
            call = Call(service.scratch_written, runner.job(case, bench.device), PAGE)
            written = runner.pool.child(bench.device).call(call)
    except FindingError as error:
        return error.finding
    return next(check_workspace(plan, written), None)
