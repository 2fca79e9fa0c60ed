"""Which worker gets which task. No clock, process or file is involved, so it can be simulated."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from heapq import heappop, heappush

Places = frozenset[Hashable]

_COLD_START = 0.5
"""Seconds that a new child or program costs. Order is not worth more than it gains."""
_CRITICAL = 0.25
"""A task longer than this share of the time left must start now: its estimate may be well short."""
_AHEAD_SECONDS = 0.5
_AHEAD_TASKS = 32
"""A worker holds this much, so that short tasks do not wait for a round trip each."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Task:
    number: int
    seconds: float
    """An estimate."""
    places: Places
    """Any worker that offers one of these can run it."""
    env: str = ""
    program: str = ""
    inseparable: bool = False
    """All tasks of its env and program go to one worker."""
    deferred: bool = False
    """A worker takes it only when it has nothing else to take."""


class _Lane:
    """The waiting tasks that have the same places.

    `_heaps` orders them longest first: all of them, those of each env, and those of each env and
    program. `_unclaimed` orders those whose env and program no worker has begun. A task that has left
    `waiting` stays in the heaps until it comes to the top.
    """

    def __init__(self, places: Places, deferred: bool) -> None:
        self.places, self.deferred = places, deferred
        self.waiting: dict[int, Task] = {}
        self.seconds = 0.0
        self.takers = 0
        self._heaps: dict[tuple[str, ...], list[tuple[float, int]]] = defaultdict(list)
        self._unclaimed: list[tuple[float, int]] = []
        self._claimed: set[tuple[str, str]] = set()

    @property
    def horizon(self) -> float:
        """Seconds to empty the lane, if every worker that can did nothing else."""
        return self.seconds / self.takers

    def urgency(self) -> tuple[bool, float]:
        longest = self.longest()
        return not self.deferred, max(self.horizon, longest.seconds if longest else 0)

    def add(self, task: Task) -> None:
        self.waiting[task.number] = task
        self.seconds += task.seconds
        entry = (-task.seconds, task.number)
        for key in ((), (task.env,), (task.env, task.program)):
            heappush(self._heaps[key], entry)
        heappush(self._unclaimed, entry)

    def remove(self, task: Task) -> Task:
        self.seconds -= task.seconds
        self._claimed.add((task.env, task.program))
        return self.waiting.pop(task.number)

    def longest(self, *key: str) -> Task | None:
        heap = self._heaps.get(key)
        while heap and heap[0][1] not in self.waiting:
            heappop(heap)
        return self.waiting[heap[0][1]] if heap else None

    def next_after(self, former: Task | None) -> Task:
        longest = self.longest()
        assert longest
        warm = former and (self.longest(former.env, former.program) or self.longest(former.env))
        near = warm or self._longest_unclaimed() or longest
        pressing = longest.seconds > max(near.seconds + _COLD_START, _CRITICAL * self.horizon)
        return longest if pressing else near

    def _longest_unclaimed(self) -> Task | None:
        while self._unclaimed:
            task = self.waiting.get(self._unclaimed[0][1])
            if task and (task.env, task.program) not in self._claimed:
                return task
            heappop(self._unclaimed)
        return None


class Policy:
    """Each task is in a lane or in one worker's queue, from `add` until `release`.

    A worker serves the most urgent of its lanes, so that the few devices that can run some tasks are not
    kept busy with tasks that any could run. `queues` holds what each worker was given, the running task
    first. `_spare` holds the queued tasks that may be recalled for an idle worker.
    """

    def __init__(self) -> None:
        self.queues: dict[int, dict[int, Task]] = defaultdict(dict)
        self._offers: dict[int, Places] = {}
        self._lanes: dict[tuple[Places, bool], _Lane] = {}
        self._served: dict[int, list[_Lane]] = defaultdict(list)
        self._latest: dict[int, Task] = {}
        self._spare: dict[int, dict[int, Task]] = {}

    def offer(self, worker: int, places: Iterable[Hashable]) -> None:
        """Say what a worker can run from now on. It counts even while it is being restarted."""
        for lane in self._served.pop(worker, ()):
            lane.takers -= 1
        self._offers[worker] = frozenset(places)
        for lane in self._lanes.values():
            self._join(worker, lane)

    def add(self, task: Task) -> None:
        key = task.places, task.deferred
        if key not in self._lanes:
            self._lanes[key] = _Lane(*key)
            for worker in self._offers:
                self._join(worker, self._lanes[key])
        self._lanes[key].add(task)

    def reroute(self, places_of: Callable[[Task], Places]) -> None:
        """Give every task, waiting or queued, the places that it has from now on."""
        for lane in list(self._lanes.values()):
            for task in list(lane.waiting.values()):
                if (places := places_of(task)) != task.places:
                    self.add(replace(lane.remove(task), places=places))
        for held in (*self.queues.values(), *self._spare.values()):
            held.update({number: replace(task, places=places_of(task)) for number, task in held.items()})

    def take(self, worker: int, at_least_one: bool = False) -> list[Task]:
        """More for the worker's queue, if that is getting short."""
        queue, taken = self.queues[worker], list[Task]()
        if len(queue) > _AHEAD_TASKS // 2 and not at_least_one:
            return taken
        held = sum(task.seconds for task in queue.values())
        while lanes := [lane for lane in self._served[worker] if lane.waiting]:
            lane = max(lanes, key=_Lane.urgency)
            ahead = min(_AHEAD_SECONDS, lane.horizon / 2)
            full = held >= (ahead if taken else ahead / 2) or len(queue) >= _AHEAD_TASKS
            if full and queue and (taken or not at_least_one):
                break
            task: Task | None = lane.next_after(self._latest.get(worker))
            while task:
                if queue and not task.inseparable:
                    self._spare.setdefault(worker, {})[task.number] = task
                queue[task.number] = self._latest[worker] = lane.remove(task)
                taken.append(task)
                held += task.seconds
                task = lane.longest(task.env, task.program) if task.inseparable else None
        return taken

    def first(self, worker: int) -> int | None:
        """The number of the task that the worker is running, or is about to."""
        return next(iter(self.queues[worker]), None)

    def release(self, worker: int, number: int) -> Task:
        """The worker has finished the task or given it back. To have it run again, `add` it."""
        queue = self.queues[worker]
        task = queue.pop(number)
        self._keep(worker, [number, next(iter(queue), number)])
        return task

    def recall(self, idle: int) -> tuple[int, list[int]] | None:
        """The busiest worker with tasks that the idle one could run, and the half of them to ask it for."""
        offered = self._offers[idle]
        suitable = {
            worker: [task for task in spare.values() if not offered.isdisjoint(task.places)]
            for worker, spare in self._spare.items()
        }
        busiest = max(suitable, key=lambda one: sum(task.seconds for task in suitable[one]), default=None)
        if busiest is None or not suitable[busiest]:
            return None
        numbers = [task.number for task in suitable[busiest][len(suitable[busiest]) // 2 :]]
        self._keep(busiest, numbers)
        return busiest, numbers

    def stranded(self) -> list[Task]:
        """Remove and return the waiting tasks that no worker can run."""
        lanes = (lane for lane in self._lanes.values() if not lane.takers)
        return [lane.remove(task) for lane in lanes for task in list(lane.waiting.values())]

    def seconds_left(self) -> float:
        """By the estimates."""
        workers = sum(map(bool, self._offers.values()))
        lanes = [lane for lane in self._lanes.values() if lane.takers]
        queued = [sum(task.seconds for task in queue.values()) for queue in self.queues.values()]
        spread = (sum(lane.seconds for lane in lanes) + sum(queued)) / max(workers, 1)
        return max([spread, *(lane.horizon for lane in lanes), *queued])

    def _join(self, worker: int, lane: _Lane) -> None:
        if not lane.places.isdisjoint(self._offers[worker]):
            self._served[worker].append(lane)
            lane.takers += 1

    def _keep(self, worker: int, numbers: Iterable[int]) -> None:
        """These tasks are no longer to be recalled."""
        if spare := self._spare.get(worker):
            for number in numbers:
                spare.pop(number, None)
            if not spare:
                del self._spare[worker]
