"""What the controller does about each thing that a worker says, and about its death."""

import pickle
from collections import Counter
from collections.abc import Callable, Sequence

import pytest

from kernward.distributed.hosts import Host, State
from kernward.distributed.pending import LostTask, PendingResults
from kernward.distributed.pool import Worker, WorkerPool
from kernward.distributed.progress import Display
from kernward.distributed.relay import ReportRelay, has_failed, seconds_taken, was_declined
from kernward.distributed.routing import recorded_durations
from kernward.distributed.run_state import RunState
from kernward.distributed.slots import WorkerSlot
from kernward.reports.run_status import some
from kernward.runner.health import taken_out

_MOST_FAILED_STARTS = 3
"""A slot is given up after so many workers in a row have died with no item to blame."""


class Dispatch:
    """`ids` is the first collection, which all must equal, and `collector` names the worker that made it.

    `_relay` is there once the items' routings are known, and `_describer` is the worker asked for them.
    `_idle` holds the slots whose worker waits for work.
    """

    def __init__(
        self,
        run: RunState,
        pending: PendingResults,
        pool: WorkerPool,
        display: Display,
        on_report: Callable[[pytest.TestReport], None],
    ) -> None:
        self.ids: Sequence[str] = ()
        self.collector = ""
        self.stopping = False
        self._run, self._pending, self._pool, self._display = run, pending, pool, display
        self._on_report = on_report
        self._relay: ReportRelay | None = None
        self._describer: Worker | None = None
        self._idle: set[int] = set()
        self._failed_starts: Counter[int] = Counter()
        self._deaths = 0

    @property
    def finished(self) -> bool:
        return self._relay is not None and self._pending.finished

    def stop(self) -> None:
        if not self.stopping:
            self.stopping = True
            for worker in self._pool.workers.values():
                worker.tell("stop")
                if not worker.collected:
                    self._pool.expect(worker, promptly=True)

    def close(self) -> None:
        if self._relay:
            self._relay.release_failures()

    def joined(self, host: Host, slots: Sequence[WorkerSlot]) -> None:
        """A node has left the queue, with these slots or with none."""
        first, absent = len(self._pending.slots), dict.fromkeys(host.devices * host.absent, host.trouble)
        settled = self._pending.join(slots, absent)
        for slot in range(first, len(self._pending.slots)):
            self._pool.start(slot)
        if not (slots or host.absent):
            self._end_job(host, "it has none of the devices asked for")
        for item in settled:
            self._release(item)
        self._advance()

    def collected(self, worker: Worker, ids: Sequence[str]) -> None:
        who = _name(worker)
        if not self.collector:
            self.ids, self.collector = ids, who
        elif ids != self.ids:
            self._run.faults.append(_difference(self.collector, self.ids, who, ids))
            self.stop()
        worker.collected = True
        self._idle.add(worker.slot)
        self._advance()

    def described(self, worker: Worker, pickled: bytes) -> None:
        routings = pickle.loads(pickled)
        self._pending.open(routings, recorded_durations(self.ids))
        self._relay = ReportRelay(self._run, self.ids, routings)
        self._display.begin(self.ids)
        self._advance()

    def started(self, worker: Worker) -> None:
        worker.running = True

    def done(self, worker: Worker, number: int, pickled: bytes) -> None:
        assert self._relay
        events, worker.running = self._relay.unpack(pickled, worker.node), False
        self._failed_starts[worker.slot] = 0
        task = self._pending.finish(worker.slot, number, was_declined(events))
        if task:
            item = self._pending.item_of(number)
            self._relay.hold(item, events)
            self._display.count(self._pending.device_of(number), has_failed(events))
            self._display.note_duration(task.seconds, seconds_taken(events))
            self._release(item)
        self._feed(worker)
        if not task:
            self._advance()

    def wants_more(self, worker: Worker) -> None:
        worker.tell("run", [] if self.stopping else self._pending.tickets(worker.slot, at_least_one=True))

    def returned(self, worker: Worker, numbers: list[int]) -> None:
        self._pending.give_back(worker.slot, numbers)
        self._advance()
        self._feed(worker)

    def faulty(self, worker: Worker, number: int, complaint: str) -> None:
        if self.stopping:  # The queues of workers that have left are no longer kept up.
            return
        device = self._pending.device_of(number)
        assert device
        self._pending.give_back(worker.slot, [number])
        if device not in self._pending.gone:
            self._notice(taken_out(device, complaint))
            for slot, numbers in self._pending.take_out(device, complaint).items():
                if numbers:
                    self._pool.workers[slot].tell("return", numbers)
        self._advance()
        self._feed(worker)

    def usage_error(self, worker: Worker, messages: list[str]) -> None:
        scratch = worker.host.link.scratch if worker.host.link else ""
        raise pytest.UsageError(*(message.replace(scratch, "") for message in messages))

    def died(self, worker: Worker, cause: str) -> None:
        """The worker has left its slot already."""
        host, slot = worker.host, worker.slot
        self._idle.discard(slot)
        if host.state is State.RELEASED:
            self.left(host)
            return
        if host.link and not host.link.alive and host.state is State.READY:
            host.fail(State.LOST, host.link.cause())
            self._notice(host.trouble)
        with_node = host.state is State.LOST
        cause = host.trouble if with_node else f"{_name(worker)}: {cause}"
        if self.stopping:
            return
        item = self._pending.first_item(slot) if worker.running else None
        # Jobs end by pre-emption and time limits, often several together, and no case is to blame for that.
        blamed = worker.running and not (with_node and host.node.launch)
        self._report_lost(self._pending.worker_died(slot, blamed, with_node, cause))
        if with_node:
            self._pending.retire(slot, cause)
        else:
            self._replace(worker, cause if item is None else f"{cause}, in {self.ids[item]}")
        if self._describer is worker:
            self._describer = None
        self._advance()

    def left(self, host: Host) -> None:
        """A released node's job ends with its last worker."""
        if not any(worker.host is host for worker in self._pool.workers.values()):
            self._run.fleet.end_job(host)

    def end_idle_jobs(self) -> None:
        """If all that is left is for queued jobs: those may be waiting for the very GPUs that these hold."""
        if self.stopping or not self._pending.only_waits:
            return
        busy = {worker.host for slot, worker in self._pool.workers.items() if slot not in self._idle}
        for host in self._run.fleet.ready:
            if host.node.launch and host not in busy:
                self._end_job(host, "all that was left was for queued nodes")

    def _end_job(self, host: Host, cause: str) -> None:
        host.fail(State.RELEASED, cause)
        self._display.say(f"kernward: {host.trouble}")
        for slot, worker in self._pool.workers.items():
            if worker.host is host:
                self._idle.discard(slot)
                self._pending.retire(slot, host.trouble)
                worker.tell("stop")
        self.left(host)

    def _replace(self, worker: Worker, cause: str) -> None:
        self._deaths += 1
        self._failed_starts[worker.slot] += not worker.running
        allowed = self._run.option.maxworkerrestart
        if allowed is not None and self._deaths > int(allowed):
            cause += f"; it was not replaced, as --max-worker-restart is {allowed}"
        elif self._failed_starts[worker.slot] >= _MOST_FAILED_STARTS:
            cause += f"; it was not replaced after {_MOST_FAILED_STARTS} tries"
        else:
            self._notice(f"{cause}; it was replaced")
            self._pool.start(worker.slot)
            return
        self._notice(cause)
        self._pending.retire(worker.slot, cause)

    def _advance(self) -> None:
        """After any change but the end of a task: there may be work for the idle, or for no one."""
        if self.stopping:
            return
        if self._relay:
            self._report_lost(self._pending.stranded())
            for slot in sorted(self._idle):
                self._feed(self._pool.workers[slot])
        elif self._idle and not self._describer:
            self._describer = self._pool.workers[min(self._idle)]
            self._describer.tell("describe")

    def _feed(self, worker: Worker) -> None:
        if self.stopping:
            return
        policy = self._pending.policy
        if tickets := self._pending.tickets(worker.slot):
            worker.tell("run", tickets)
        if queue := policy.queues[worker.slot]:
            self._idle.discard(worker.slot)
            self._pool.expect(worker, promptly=not next(iter(queue.values())).deferred)
            return
        self._idle.add(worker.slot)
        self._pool.expect(worker, promptly=True)
        if recall := policy.recall(worker.slot):
            self._pool.workers[recall[0]].tell("return", recall[1])

    def _report_lost(self, lost_tasks: list[LostTask]) -> None:
        for lost_task in lost_tasks:
            assert self._relay
            self._relay.hold_lost(lost_task)
            self._display.count(lost_task.device, failed=True)
        for item in sorted({lost_task.item for lost_task in lost_tasks}):
            self._release(item)

    def _release(self, item: int) -> None:
        assert self._relay
        if not self._pending.owed[item]:
            for report in self._relay.release(item):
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
            parts.append(f"only {who} has {some(only)}")
    return f"{first} and {second} collected different items: {'; '.join(parts) or 'their order differs'}"
