"""Searching a solver's declared parameters for the fastest that give the right answer."""

import math
import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from kernward.child.protocol import Attempt, Keep
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.findings import Code
from kernward.model.operations import Param
from kernward.reports.log import Level, Log
from kernward.tuning.candidates import candidates, failure_of, left_out
from kernward.tuning.queries import Query
from kernward.tuning.results import Failure
from kernward.tuning.session import FindSession, as_measured, measurement_of
from kernward.tuning.stores import Measurement

_PATIENCE = 30.0
"""The fewest seconds after which a choice counts as hung."""
_MARGIN = 0.98
"""A challenger must be this much faster, or noise would choose among equals."""

Params = Mapping[str, Param]


@dataclass(frozen=True, kw_only=True)
class Tuning:
    best: Measurement | None
    """None where no choice of parameters passed verification."""
    default_ms: float | None = None
    verified: int = 0
    """Distinct plans that were verified and timed."""
    rejected: tuple[Failure, ...] = ()
    skipped: str = ""
    """Why the solver's own choice could not run on the device."""
    complete: bool = False
    """Every combination was tried."""


def tune_all(
    session: FindSession, queries: Sequence[Query], budget: float, force: bool
) -> Iterator[tuple[Query, Case, str, Tuning]]:
    """Each tunable solver of each query within one budget, with its status: `tuned`, `stored` or `failed`."""
    level = queries[0].settings.find_enforce
    if level == "db_clean":
        raise KernwardError("the enforce level is db_clean, which drops parameters; unset it to tune")
    force = force or level.endswith("db_update")
    work = [
        (query, one)
        for query in queries
        for one in candidates(session, query)
        if session.registry.solver(one.case.solver).tunables
    ]
    if not work:
        reasons = {case.solver: "it declares no parameters" for case in queries[0].cases}
        reasons |= left_out(session, queries[0])
        raise KernwardError(
            "there is nothing to tune" + "".join(f"\n  {name}: {why}" for name, why in reasons.items())
        )
    left = sum(force or not one.tuning for _, one in work)
    if left:
        session.start(queries[0])
    deadline = time.monotonic() + budget
    for query, one in work:
        if one.case.finding:
            rejected = (failure_of(one.case, [one.case.finding]),)
            yield query, one.case, "failed", Tuning(best=None, rejected=rejected)
        elif one.tuning and not force:
            yield query, one.case, "stored", Tuning(best=one.tuning)
        else:
            # What one solver leaves of its share goes to the others.
            tuning = tune(session, query, one.case, (deadline - time.monotonic()) / left)
            left -= 1
            yield query, one.case, "tuned" if tuning.best else "failed", tuning


def tune(session: FindSession, query: Query, case: Case, budget: float) -> Tuning:
    """Search for `budget` seconds, and store the best. The solver's own choice is always measured."""
    search = _Search(session, query, replace(case, params={}))
    session.start(query)
    started = time.monotonic()
    default = search.consider({}, None)
    # Or one choice that hangs would use up the budget of all the others.
    patience = max(_PATIENCE, 10 * (time.monotonic() - started))
    complete = not default.skipped
    if complete:
        tunables = session.registry.solver(case.solver).tunables
        for params in proposals(tunables, lambda: search.best.params if search.best else {}):
            left = started + budget - time.monotonic()
            if (
                left <= 0
                or search.consider(params, min(left, patience), last=left < patience) is _OUT_OF_TIME
            ):
                complete = False
                break
    search.store()
    return Tuning(
        best=search.best,
        default_ms=default.time_ms,
        verified=search.verified,
        rejected=tuple(search.rejected),
        skipped=default.skipped,
        complete=complete,
    )


def proposals(tunables: Mapping[str, Sequence[Param]], best: Callable[[], Params]) -> Iterator[Params]:
    """One parameter at a time around the best so far, while that helps; then every combination, shuffled."""
    start = None
    while start != best():
        start = best()
        for name, values in tunables.items():
            for value in values:
                yield {**best(), name: value}
    # A stride that is coprime with the count visits each combination once, without listing them.
    count, generator = math.prod(map(len, tunables.values())), random.Random(0)
    stride = next(step for step in iter(lambda: generator.randint(1, count), 0) if math.gcd(step, count) == 1)
    for visit in range(count):
        number, params = visit * stride % count, {}
        for name, values in tunables.items():
            number, place = divmod(number, len(values))
            params[name] = values[place]
        yield params


_OUT_OF_TIME = Attempt(skipped="the budget ran out")


class _Search:
    """`_seen` holds the parameters, and the fingerprints of the plans, that have been tried."""

    def __init__(self, session: FindSession, query: Query, case: Case) -> None:
        self._session, self._query, self._case = session, query, case
        self._seen: set[object] = set()
        self.best: Measurement | None = None
        self.verified = 0
        self.rejected: list[Failure] = []

    def consider(self, params: Params, seconds: float | None, *, last: bool = False) -> Attempt:
        """`last` says that `seconds` is the rest of the budget, so that taking longer is no fault."""
        case = replace(self._case, params=params)
        if not (self._is_new(frozenset(params.items())) and self._is_new_plan(case, seconds)):
            return Attempt()
        attempt = self._session.attempt(self._query, case, Keep.NOTHING, seconds)
        self._session.clock.count(case.solver, attempt.compiles)
        if attempt.findings:
            if last and attempt.findings[0].code is Code.TIMEOUT:
                return _OUT_OF_TIME
            self.rejected.append(failure_of(case, attempt.findings))
        elif attempt.time_ms is not None:
            self.verified += 1
            Log(self._query.settings).at(Level.INFO, f"{case.solver} with {params}: {attempt.time_ms:.4} ms")
            if self.best is None or attempt.time_ms < _MARGIN * self.best.time_ms:
                self.best = measurement_of(self._query, case, attempt)
        return attempt

    def store(self) -> None:
        """The winner runs once more: the least of many noisy times flatters it, and a race may show."""
        if self.best:
            case = as_measured(self._case, self.best)
            attempt = self._session.attempt(self._query, case, Keep.BINARIES)
            if attempt.findings:
                self.rejected.append(failure_of(case, attempt.findings))
            self.best = None if attempt.time_ms is None else measurement_of(self._query, case, attempt)
        for store in (self._session.perf_db, self._session.find_db):
            if self.best:
                store.put([self.best])
            else:
                store.delete(self._query.key, self._case.solver)

    def _is_new_plan(self, case: Case, seconds: float | None) -> bool:
        fingerprint = self._session.summaries(self._query, [case], seconds=seconds)[0].fingerprint
        return not fingerprint or self._is_new(fingerprint)

    def _is_new(self, mark: object) -> bool:
        new = mark not in self._seen
        self._seen.add(mark)
        return new
