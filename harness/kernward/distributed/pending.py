"""What a run owes: a result for each item on each device asked for, whatever becomes of the workers."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from kernward.distributed.policy import Places, Policy, Task
from kernward.distributed.routing import RoutingInfo, estimate
from kernward.distributed.slots import WorkerSlot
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


class _Demand(NamedTuple):
    requires: tuple[Requires, ...]
    model: str = ""
    """For one of a case's tasks on each device."""
    tried: frozenset[tuple[str, int]] = frozenset()
    """The model and memory of each device that has declined it."""

    def met_by(self, device: Device) -> bool:
        untried = self.model in ("", device.model) and (device.model, device.memory) not in self.tried
        return untried and not any(wanted.unmet_by(device) for wanted in self.requires)


class PendingResults:
    """Turns items into tasks, and follows each until it is settled. Slots and items go by their position.

    `owed` counts each item's unsettled tasks. `gone` says why a device takes no more cases.
    `_places` numbers the kinds of device, and `_demands` has what each task asks of its device.
    `_bound` holds the device that a task was last sent to. `_out_of_tests` holds the slots whose worker has
    run out of ordinary tests and so ended its session's fixtures; they get more only if no other can.

    `_parked` holds the tasks that only a queued node may run. `_open_items` holds the cases that are to run
    on each device, and so are owed one more result than their tasks for as long as another kind may come.
    """

    def __init__(
        self,
        slots: Sequence[WorkerSlot],
        each_device: bool,
        absent: Mapping[Device, str] = {},
        awaits: Callable[[RoutingInfo, bool], bool] = lambda *_: False,
    ) -> None:
        """`absent` says why devices that were asked for are missing. `awaits` is `Fleet.awaits`."""
        self.policy = Policy()
        self.owed: Counter[int] = Counter()
        self.gone: dict[Device, str] = {}
        self.total = self.settled = 0
        self.slots: list[WorkerSlot] = []
        self.devices: list[Device] = []
        self._each_device, self._awaits = each_device, awaits
        self._kinds: dict[Device, int] = {}
        self._places: dict[Device, int] = {}
        self._own: list[list[int]] = []
        self._retired: dict[int, str] = {}
        self._out_of_tests: set[int] = set()
        self._routings: Sequence[RoutingInfo] = ()
        self._recorded: Sequence[Mapping[str, float]] = ()
        self._items: list[int] = []
        self._demands: list[_Demand] = []
        self._routes: dict[_Demand, tuple[Places, list[Device]]] = {}
        self._bound: dict[int, Device | None] = {}
        self._deaths: Counter[int] = Counter()
        self._parked: list[Task] = []
        self._open_items: set[int] = set()
        self.join(slots, absent)

    @property
    def finished(self) -> bool:
        return self.settled == self.total and not self._open_items

    @property
    def only_waits(self) -> bool:
        """Whether all that is left is for queued nodes."""
        return self.settled + len(self._parked) == self.total and not self.finished

    def open(self, routings: Sequence[RoutingInfo], recorded: Sequence[Mapping[str, float]]) -> None:
        self._routings, self._recorded = routings, recorded
        for item, routing in enumerate(routings):
            if not (routing.is_case and self._each_device):
                self._add(item)
                continue
            for model in self._models(routing):
                self._add(item, model)
            if self._awaits(routing, True):
                self._open_items.add(item)
                self.owed[item] += 1
            elif not self.owed[item]:
                self._add(item)

    def join(self, slots: Sequence[WorkerSlot], absent: Mapping[Device, str]) -> list[int]:
        """A node has come with these slots, or will not come. Returns the items that this leaves settled."""
        kinds, models = len(self._kinds), {device.model for device in self.devices}
        for device in (*(device for slot in slots for device in slot.devices), *absent):
            kind = replace(device, node="", index=0, ordinal=0, slot="")
            self._places[device] = self._kinds.setdefault(kind, len(self._kinds))
        self.devices, self._routes = list(self._places), {}
        self.gone |= absent
        for slot in slots:
            self.slots.append(slot)
            self._own.append([self._places[device] for device in slot.devices])
            self._offer(len(self.slots) - 1)
        if len(self._kinds) > kinds:
            self.policy.reroute(self._places_for)
        while self._parked:
            self._queue(self._parked.pop())
        return [item for item in sorted(self._open_items) if self._extend(item, models)]

    def _extend(self, item: int, former: set[str]) -> bool:
        """Give an open item its tasks on new models. Returns whether it is owed nothing any more."""
        routing = self._routings[item]
        fitting = self._models(routing)
        for model in fitting:
            if model not in former:
                self._add(item, model)
        if not self._awaits(routing, True):
            self._open_items.remove(item)
            self.owed[item] -= 1
            if not fitting:
                self._add(item)
        return not self.owed[item]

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
            demand = self._demands[number]
            self._demands[number] = demand._replace(tried=demand.tried | {(device.model, device.memory)})
            if (places := self._places_for(task)) != _ANYWHERE:
                self.policy.add(replace(task, places=places))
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
        working = (other for at, other in enumerate(self.slots) if at not in self._retired)
        for device in set(self.slots[slot].devices).difference(*(other.devices for other in working)):
            self.gone.setdefault(device, reason)

    def take_out(self, device: Device, reason: str) -> dict[int, list[int]]:
        """Give the device no more cases. Returns the tasks for it that each slot holds."""
        self.gone[device] = reason
        slots = [at for at, slot in enumerate(self.slots) if device in slot.devices]
        for slot in slots:
            self._offer(slot)
        return {at: [one for one in self.policy.queues[at] if self._bound[one] == device] for at in slots}

    def stranded(self) -> list[LostTask]:
        """Settle the tasks that nothing is left to run, and nothing may come to."""
        testers = {at for at, slot in enumerate(self.slots) if slot.runs_tests and at not in self._retired}
        if testers <= self._out_of_tests:
            self._out_of_tests.clear()
            for slot in testers:
                self._offer(slot)
        lost_tasks = []
        for task in self.policy.stranded():
            routing = self._routings[self._items[task.number]]
            if self._awaits(RoutingInfo(routing.file) if task.places == _ANYWHERE else routing, False):
                self._parked.append(task)
                continue
            devices = self._devices_of(task)
            causes = [self.gone[device] for device in devices] or self._retired.values()
            what = "device that fits" if devices else "worker"
            reason = f"it did not run, as no {what} is left: {'; '.join(dict.fromkeys(causes))}"
            lost_tasks.append(
                LostTask(item=self._settle(task), device=next(iter(devices), None), reason=reason)
            )
        return lost_tasks

    def _route(self, demand: _Demand) -> tuple[Places, list[Device]]:
        if demand not in self._routes:
            fitting = [device for device in self.devices if demand.met_by(device)]
            self._routes[demand] = self._places_of(fitting), fitting
        return self._routes[demand]

    def _models(self, routing: RoutingInfo) -> list[str]:
        return list(dict.fromkeys(device.model for device in self._route(_Demand(routing.requires))[1]))

    def _places_for(self, task: Task) -> Places:
        """A case that fits no device has none while one may come, and else any worker checks it."""
        if task.places in (_TESTS, _ANYWHERE):
            return task.places
        places, routing = self._route(self._demands[task.number])[0], self._routings[self._items[task.number]]
        return places if places or self._awaits(routing, True) else _ANYWHERE

    def _add(self, item: int, model: str = "") -> None:
        routing = self._routings[item]
        task = Task(
            number=self.total,
            seconds=_TEST_SECONDS,
            places=frozenset() if routing.is_case else _TESTS,
            env=routing.env,
            program=routing.program,
            inseparable=routing.inseparable,
            # A case between two ordinary tests would end the session's fixtures.
            deferred=not routing.is_case,
        )
        self._items.append(item)
        self._demands.append(_Demand(routing.requires, model))
        self.owed[item] += 1
        self.total += 1
        self._queue(task)

    def _queue(self, task: Task) -> None:
        if task.places != _TESTS:
            item, fitting = self._items[task.number], self._route(self._demands[task.number])[1]
            seconds = estimate(self._routings[item], next(iter(fitting), None), self._recorded[item])
            task = replace(task, places=self._places_for(task), seconds=seconds)
        self.policy.add(task)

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
        return [device for device, place in self._places.items() if place in task.places]
