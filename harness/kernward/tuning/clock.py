"""Where a Find's time went."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from kernward.child.protocol import Attempt, Stage
from kernward.tuning.results import Spent

_UNCOUNTED = (Stage.START, Stage.WAIT)


class Clock:
    """`_seconds` holds each stage's time by solver, under "" where it is no one solver's.

    `_compiles` holds the number of builds from source of each solver that was attempted.
    """

    def __init__(self) -> None:
        self._started = time.perf_counter()
        self._seconds: dict[Stage, defaultdict[str, float]] = {stage: defaultdict(float) for stage in Stage}
        self._compiles: defaultdict[str, int] = defaultdict(int)
        self._booked = 0.0

    @contextmanager
    def stage(self, stage: Stage, solver: str = "") -> Iterator[None]:
        """Time that is booked inside the block is not booked again."""
        started, booked = time.perf_counter(), self._booked
        try:
            yield
        finally:
            self._book(stage, solver, time.perf_counter() - started - (self._booked - booked))

    def add(self, solver: str, attempt: Attempt) -> None:
        self.count(solver, attempt.compiles)
        for stage, seconds in attempt.seconds.items():
            self._book(Stage(stage), solver, seconds)

    def count(self, solver: str, compiles: int) -> None:
        self._compiles[solver] += compiles

    @property
    def compiles(self) -> int:
        return sum(self._compiles.values())

    @property
    def uncounted(self) -> dict[str, float]:
        return {stage.value: sum(self._seconds[stage].values()) for stage in _UNCOUNTED}

    def spent(self, look_up: str) -> tuple[Spent, ...]:
        """The stages that count. `look_up` says what the find-db had."""
        self._book(Stage.OTHER, "", time.perf_counter() - self._started - self._booked)
        details = {Stage.LOOK_UP: look_up, Stage.BUILD: self._cache_report()}
        return tuple(
            Spent(
                stage=stage.value, seconds=sum(shares.values()), detail=details.get(stage) or _listed(shares)
            )
            for stage, shares in self._seconds.items()
            if stage not in _UNCOUNTED and (shares or stage is not Stage.TUNE)
        )

    def _book(self, stage: Stage, solver: str, seconds: float) -> None:
        self._seconds[stage][solver] += seconds
        self._booked += seconds

    def _cache_report(self) -> str:
        shares = self._seconds[Stage.BUILD]
        return ", ".join(
            f"{solver} {1000 * shares.get(solver, 0):.1f} (cache {'miss' if compiles else 'hit'})"
            for solver, compiles in self._compiles.items()
        )


def _listed(shares: dict[str, float]) -> str:
    return ", ".join(f"{solver} {1000 * seconds:.1f}" for solver, seconds in shares.items() if solver)
