"""Running an attempt, and saying whether it fails as the original does."""

from dataclasses import replace

from kernward.execute.runner import Runner
from kernward.execute.supervisor import DEFAULT_TIMEOUT
from kernward.model.cases import Case
from kernward.model.errors import KernwardError
from kernward.model.findings import Code, Finding
from kernward.model.results import Outcome, Result
from kernward.shrinking.restating import Attempt, Restatement

HANG_SECONDS = 10.0
"""How long an attempt runs before it counts as a hang, until the entry's own timeout confirms it."""
_LEAST_PATIENCE = 30.0


class Trials:
    """Runs the original case once, to learn `finding` and the device that it shows on.

    `_check_only` says that the finding shows without a launch, so that no attempt needs one.
    """

    def __init__(self, case: Case, restatement: Restatement, runner: Runner) -> None:
        self._restatement, self._runner = restatement, runner
        self.runs = 1
        plain = replace(case, entry=replace(case.entry, expect=()))
        first = runner.run(plain)
        self.finding = _finding_of(first)
        self.device = next((one for one in runner.devices if _ran_on(first) == (one.name, one.driver)), None)
        self._patience = max(_LEAST_PATIENCE, 4 * first.seconds)
        self._check_only = False
        if self.finding.code.before_launch and not case.entry.command:
            self._check_only = self._shows(replace(plain, entry=replace(plain.entry, check_only=True)))

    def fails(self, attempt: Attempt, seconds_left: float) -> bool:
        """Quickly: an attempt that hangs is cut short."""
        case = self._restatement.case(attempt)
        # A short timeout would itself cause the finding, so the budget does not shorten a hang's.
        patience = HANG_SECONDS if self.finding.code is Code.TIMEOUT else min(self._patience, seconds_left)
        timeout = min(case.entry.timeout or DEFAULT_TIMEOUT, max(patience, 0.1))
        check_only = case.entry.check_only or self._check_only
        return self._shows(replace(case, entry=replace(case.entry, timeout=timeout, check_only=check_only)))

    def confirms(self, attempt: Attempt) -> bool:
        """As pytest will: in a fresh process, and with the entry's own timeout."""
        self._runner.pool.close()
        return self._shows(self._restatement.case(attempt))

    def _shows(self, case: Case) -> bool:
        self.runs += 1
        result = self._runner.run(case, device=self.device)
        if self.device in self._runner.faults:
            raise KernwardError(result.reason)
        return result.primary is not None and _identity(result.primary) == _identity(self.finding)


def _ran_on(result: Result) -> tuple[str, str]:
    return result.device, result.driver


def _finding_of(result: Result) -> Finding:
    if result.primary:
        return result.primary
    where = f" on {result.device}" * bool(result.device)
    if result.outcome is Outcome.PASSED:
        raise KernwardError(f"{result.id} passes{where}, so there is nothing to shrink")
    if result.outcome is Outcome.CHECKED:
        raise KernwardError(f"{result.id} passes its contract checks, so there is nothing to shrink")
    raise KernwardError(f"{result.id} did not run: {result.reason}")


def _identity(finding: Finding) -> tuple[Code, str]:
    """A program has many ways to fail, and one without its library path has found another."""
    return finding.code, finding.message if finding.code is Code.COMMAND_FAILED else finding.kernel
