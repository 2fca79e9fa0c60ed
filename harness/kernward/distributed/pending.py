"""What a run owes: a result for each item on each device asked for, whatever becomes of the workers."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from kernward.distributed.hosts import WorkerSlot
from kernward.distributed.policy import Places, Policy, Task
from kernward.distributed.routing import RoutingInfo, by_model, estimate
from kernward.model.devices import Device, Requires

_CASE_TRIES = 2
"""For a case whose worker dies under it. An ordinary test gets one, since it runs in the worker itself.

Either gets one more if the whole node went, as it is then less likely to blame.
"""
_ANYWHERE = frozenset({"anywhere"})
_TESTS = frozenset({"ordinary tests"})
_TEST_SECONDS = 0.05


@dataclass(frozen=True, kw_only=True)
class LostTask:
    """A task that no worker will finish."""

    item: int
    device: Device | None
    reason: str
    crashed: bool = False


class PendingResults:
    """Turns items into tasks, and follows each until it is settled. Slots and items go by their position.

    `owed` counts each item's unsettled tasks. `gone` says why a device takes no more cases.
    `_bound` holds the device that a task was last sent to. `_out_of_tests` holds the slots whose worker has
    run out of ordinary tests and so ended its session's fixtures; they get more only if no other can.
    """

    def __init__(
        self, slots: Sequence[WorkerSlot], each_device: bool, absent: Mapping[Device, str] = {}
    ) -> None:
        """`absent` holds the devices that were asked for and are missing, with the reasons."""
        self.policy = Policy()
        self.owed: Counter[int] = Counter()
        self.gone = dict(absent)
        self.total = self.settled = 0
        self.slots, self._each_device = slots, each_device
        self.devices = list(dict.fromkeys([*(device for slot in slots for device in slot.devices), *absent]))
        self._places = {device: place for place, device in enumerate(self.devices)}
        self._own = [[self._places[device] for device in slot.devices] for slot in slots]
        self._retired: dict[int, str] = {}
        self._out_of_tests: set[int] = set()
        self._items: list[int] = []
        self._bound: dict[int, Device | None] = {}
        self._deaths: Counter[int] = Counter()
        for slot in range(len(slots)):
            self._offer(slot)

    def open(self, routings: Sequence[RoutingInfo], recorded: Sequence[Mapping[str, float]]) -> None:
        routes: dict[tuple[Requires, ...], list[tuple[Places, Device | None]]] = {}
        for item, routing in enumerate(routings):
            if not routing.is_case:
                self._add(item, routing, _TESTS, _TEST_SECONDS)
                continue
            if routing.requires not in routes:
                routes[routing.requires] = self._routes(routing)
            for places, device in routes[routing.requires]:
                self._add(item, routing, places, estimate(routing, device, recorded[item]))

    def tickets(self, slot: int, at_least_one: bool = False) -> list[tuple[int, int, int | None]]:
        """More work for a slot: each task's number, its item, and which of the slot's devices it is for."""
        devices, tickets = self.slots[slot].devices, []
        for task in self.policy.take(slot, at_least_one):
            fitting = (at for at, place in enumerate(self._own[slot]) if place in task.places)
            position = next((at for at in fitting if devices[at] not in self.gone), None)
            self._bound[task.number] = None if position is None else devices[position]
            tickets.append((task.number, self._items[task.number], position))
        if at_least_one and not tickets:
            self._out_of_tests.add(slot)
            self._offer(slot)
        return tickets

    def item_of(self, number: int) -> int:
        return self._items[number]

    def first_item(self, slot: int) -> int | None:
        number = self.policy.first(slot)
        return None if number is None else self._items[number]

    def device_of(self, number: int) -> Device | None:
        return self._bound.get(number)

    def finish(self, slot: int, number: int, declined: bool) -> Task | None:
        """Settle the task, or return None if its device `declined` it and another kind is to have a try."""
        task, device = self.policy.release(slot, number), self._bound[number]
        if declined and device and not self._each_device:
            tried = (device.model, device.memory)
            if others := [one for one in self._devices_of(task) if (one.model, one.memory) != tried]:
                self.policy.add(replace(task, places=self._places_of(others)))
                return None
        self._settle(task)
        return task

    def give_back(self, slot: int, numbers: Iterable[int]) -> None:
        for number in list(numbers):
            self.policy.add(self.policy.release(slot, number))

    def worker_died(self, slot: int, running: bool, with_node: bool, cause: str) -> list[LostTask]:
        """The slot's worker is dead. Its tasks wait again, unless the running one has had its tries."""
        queue, lost_tasks = self.policy.queues[slot], []
        if running and (number := self.policy.first(slot)) is not None:
            deaths = self._deaths[number] = self._deaths[number] + 1
            if deaths >= (1 if queue[number].places == _TESTS else _CASE_TRIES) + with_node:
                when = "under it:" if deaths == 1 else f"in each of {deaths} tries; the last time,"
                reason = f"its worker died {when} {cause}"
                item = self._settle(self.policy.release(slot, number))
                lost_tasks.append(
                    LostTask(item=item, device=self._bound[number], reason=reason, crashed=True)
                )
        self.give_back(slot, queue)
        return lost_tasks

    def retire(self, slot: int, reason: str) -> None:
        """The slot will have no more workers."""
        self._retired[slot] = reason
        self._offer(slot)
        with_workers = {place for at, own in enumerate(self._own) if at not in self._retired for place in own}
        for place in set(self._own[slot]) - with_workers:
            self.gone.setdefault(self.devices[place], reason)

    def take_out(self, device: Device, reason: str) -> dict[int, list[int]]:
        """Give the device no more cases. Returns the tasks for it that each slot holds."""
        self.gone[device] = reason
        slots = [at for at, slot in enumerate(self.slots) if device in slot.devices]
        for slot in slots:
            self._offer(slot)
        return {at: [one for one in self.policy.queues[at] if self._bound[one] == device] for at in slots}

    def stranded(self) -> list[LostTask]:
        """Settle the tasks that nothing is left to run."""
        testers = {at for at, slot in enumerate(self.slots) if slot.runs_tests and at not in self._retired}
        if testers <= self._out_of_tests:
            self._out_of_tests.clear()
            for slot in testers:
                self._offer(slot)
        lost_tasks = []
        for task in self.policy.stranded():
            devices = self._devices_of(task)
            causes = [self.gone[device] for device in devices] or self._retired.values()
            what = "device that fits" if devices else "worker"
            reason = f"it did not run, as no {what} is left: {'; '.join(dict.fromkeys(causes))}"
            lost_tasks.append(
                LostTask(item=self._settle(task), device=next(iter(devices), None), reason=reason)
            )
        return lost_tasks

    def _routes(self, routing: RoutingInfo) -> list[tuple[Places, Device | None]]:
        """For each task of a case, its places and a typical device. With none, any worker checks it."""
        fitting = [device for device in self.devices if routing.fits(device)]
        if not fitting:
            return [(_ANYWHERE, None)]
        groups = by_model(fitting) if self._each_device else [fitting]
        return [(self._places_of(group), group[0]) for group in groups]

    def _add(self, item: int, routing: RoutingInfo, places: Places, seconds: float) -> None:
        task = Task(
            number=self.total,
            seconds=seconds,
            places=places,
            env=routing.env,
            program=routing.program,
            inseparable=routing.inseparable,
            # A case between two ordinary tests would end the session's fixtures.
            deferred=not routing.is_case,
        )
        self.policy.add(task)
        self._items.append(item)
        self.owed[item] += 1
        self.total += 1

    def _settle(self, task: Task) -> int:
        item = self._items[task.number]
        self.owed[item] -= 1
        self.settled += 1
        return item

    def _offer(self, slot: int) -> None:
        working = self._places_of(one for one in self.slots[slot].devices if one not in self.gone)
        tests = _TESTS if self.slots[slot].runs_tests and slot not in self._out_of_tests else ()
        self.policy.offer(slot, () if slot in self._retired else (*working, *_ANYWHERE, *tests))

    def _places_of(self, devices: Iterable[Device]) -> Places:
        return frozenset(self._places[device] for device in devices)

    def _devices_of(self, task: Task) -> list[Device]:
        return [device for place, device in enumerate(self.devices) if place in task.places]
