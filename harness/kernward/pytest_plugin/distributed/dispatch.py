"""The controller's side of the scheduling: what to do about each thing that a worker says, or its death."""

import pickle
from collections import Counter
from collections.abc import Callable, Sequence

import pytest

from kernward.distributed import durations
from kernward.distributed.accounts import Accounts, Forfeit
from kernward.distributed.hosts import State
from kernward.pytest_plugin.distributed.crew import Crew, Worker
from kernward.pytest_plugin.distributed.delivery import Delivery, has_failed, seconds_taken, was_declined
from kernward.pytest_plugin.distributed.display import Display
from kernward.pytest_plugin.run import Run
from kernward.runner.health import taken_out

_FRUITLESS_STARTS = 3
"""A seat is given up after so many workers in a row have died with no item to blame."""
_IDS_NAMED = 3


class Dispatch:
    """`ids` is the first collection, which all must equal, and `collector` names the worker that made it.

    `_delivery` is there once the items' demands are known, and `_describer` is the worker asked for them.
    `_idle` holds the seats whose worker waits for work.
    """

    def __init__(
        self,
        run: Run,
        accounts: Accounts,
        crew: Crew,
        display: Display,
        on_report: Callable[[pytest.TestReport], None],
    ) -> None:
        self.ids: Sequence[str] = ()
        self.collector = ""
        self.stopping = False
        self._run, self._accounts, self._crew, self._display = run, accounts, crew, display
        self._on_report = on_report
        self._delivery: Delivery | None = None
        self._describer: Worker | None = None
        self._idle: set[int] = set()
        self._fruitless: Counter[int] = Counter()
        self._deaths = 0

    @property
    def finished(self) -> bool:
        return self._delivery is not None and self._accounts.settled == self._accounts.total

    def stop(self) -> None:
        if not self.stopping:
            self.stopping = True
            for worker in self._crew.seated.values():
                worker.tell("stop")
                if not worker.collected:
                    self._crew.expect(worker, promptly=True)

    def close(self) -> None:
        if self._delivery:
            self._delivery.release_failures()

    def collected(self, worker: Worker, ids: Sequence[str]) -> None:
        who = _name(worker)
        if not self.collector:
            self.ids, self.collector = ids, who
        elif ids != self.ids:
            self._run.faults.append(_difference(self.collector, self.ids, who, ids))
            self.stop()
        worker.collected = True
        self._idle.add(worker.seat)
        self._advance()

    def described(self, worker: Worker, pickled: bytes) -> None:
        demands = pickle.loads(pickled)
        self._accounts.open(demands, durations.recorded(self.ids))
        absent = [host for host in self._run.fleet.hosts if host.absent and not host.present]
        self._delivery = Delivery(self._run, self.ids, demands, absent)
        self._display.begin(self.ids)
        self._advance()

    def started(self, worker: Worker) -> None:
        worker.running = True

    def done(self, worker: Worker, number: int, pickled: bytes) -> None:
        assert self._delivery
        events, worker.running = self._delivery.unpack(pickled, worker.gateway.node), False
        self._fruitless[worker.seat] = 0
        task = self._accounts.finish(worker.seat, number, was_declined(events))
        if task:
            item = self._accounts.item_of(number)
            self._delivery.hold(item, events)
            self._display.count(self._accounts.device_of(number), has_failed(events))
            self._display.note_pace(task.seconds, seconds_taken(events))
            self._release(item)
        self._feed(worker)
        if not task:
            self._advance()

    def hungry(self, worker: Worker) -> None:
        worker.tell("run", [] if self.stopping else self._accounts.tickets(worker.seat, at_least_one=True))

    def returned(self, worker: Worker, numbers: list[int]) -> None:
        self._accounts.give_back(worker.seat, numbers)
        self._advance()
        self._feed(worker)

    def faulty(self, worker: Worker, number: int, complaint: str) -> None:
        if self.stopping:  # The queues of workers that have left are no longer kept up.
            return
        device = self._accounts.device_of(number)
        assert device
        self._accounts.give_back(worker.seat, [number])
        if device not in self._accounts.gone:
            self._notice(taken_out(device, complaint))
            for seat, numbers in self._accounts.take_out(device, complaint).items():
                if numbers:
                    self._crew.seated[seat].tell("return", numbers)
        self._advance()
        self._feed(worker)

    def misused(self, worker: Worker, messages: list[str]) -> None:
        scratch = worker.host.link.scratch if worker.host.link else ""
        raise pytest.UsageError(*(message.replace(scratch, "") for message in messages))

    def died(self, worker: Worker, cause: str) -> None:
        """The worker has left its seat already."""
        host, seat = worker.host, worker.seat
        self._idle.discard(seat)
        if host.link and not host.link.alive and host.state is State.READY:
            host.fail(State.LOST, host.link.cause())
            self._notice(host.trouble)
        with_node = host.state is State.LOST
        cause = host.trouble if with_node else f"{_name(worker)}: {cause}"
        if self.stopping:
            return
        item = self._accounts.first_item(seat) if worker.running else None
        self._forfeit(self._accounts.bury(seat, worker.running, with_node, cause))
        if with_node:
            self._accounts.vacate(seat, cause)
        else:
            self._replace(worker, cause if item is None else f"{cause}, in {self.ids[item]}")
        if self._describer is worker:
            self._describer = None
        self._advance()

    def _replace(self, worker: Worker, cause: str) -> None:
        self._deaths += 1
        self._fruitless[worker.seat] += not worker.running
        allowed = self._run.option.maxworkerrestart
        if allowed is not None and self._deaths > int(allowed):
            cause += f"; it was not replaced, as --max-worker-restart is {allowed}"
        elif self._fruitless[worker.seat] >= _FRUITLESS_STARTS:
            cause += f"; it was not replaced after {_FRUITLESS_STARTS} tries"
        else:
            self._notice(f"{cause}; it was replaced")
            self._crew.start(worker.seat)
            return
        self._notice(cause)
        self._accounts.vacate(worker.seat, cause)

    def _advance(self) -> None:
        """After any change but the end of a task: there may be work for the idle, or for no one."""
        if self.stopping:
            return
        if self._delivery:
            self._forfeit(self._accounts.stranded())
            for seat in sorted(self._idle):
                self._feed(self._crew.seated[seat])
        elif self._idle and not self._describer:
            self._describer = self._crew.seated[min(self._idle)]
            self._describer.tell("describe")

    def _feed(self, worker: Worker) -> None:
        if self.stopping:
            return
        policy = self._accounts.policy
        if tickets := self._accounts.tickets(worker.seat):
            worker.tell("run", tickets)
        if queue := policy.queues[worker.seat]:
            self._idle.discard(worker.seat)
            self._crew.expect(worker, promptly=not next(iter(queue.values())).deferred)
            return
        self._idle.add(worker.seat)
        self._crew.expect(worker, promptly=True)
        if recall := policy.recall(worker.seat):
            self._crew.seated[recall[0]].tell("return", recall[1])

    def _forfeit(self, forfeits: list[Forfeit]) -> None:
        for forfeit in forfeits:
            assert self._delivery
            self._delivery.hold_forfeit(forfeit)
            self._display.count(forfeit.device, failed=True)
        for item in sorted({forfeit.item for forfeit in forfeits}):
            self._release(item)

    def _release(self, item: int) -> None:
        assert self._delivery
        if not self._accounts.owed[item]:
            for report in self._delivery.release(item):
                self._on_report(report)

    def _notice(self, line: str) -> None:
        self._run.notices.append(line)
        self._display.say(f"kernward: {line}")


def _name(worker: Worker) -> str:
    return f"worker {worker.id}" + f" on {worker.host.node.name}" * bool(worker.host.node.name)


def _difference(first: str, ours: Sequence[str], second: str, theirs: Sequence[str]) -> str:
    parts = []
    for who, own, other in ((first, ours, theirs), (second, theirs, ours)):
        if only := sorted(set(own) - set(other)):
            more = f" and {len(only) - _IDS_NAMED} more" * (len(only) > _IDS_NAMED)
            parts.append(f"only {who} has {', '.join(only[:_IDS_NAMED])}{more}")
    return f"{first} and {second} collected different items: {'; '.join(parts) or 'their order differs'}"
