from collections import Counter
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from kernward.distributed.pending import PendingResults
from kernward.distributed.routing import RoutingInfo, estimate
from kernward.distributed.slots import WorkerSlot, deal_devices
from kernward.model.devices import Device, Requires

SMALL = Device(
    name="small", type="gpu", vendor="amd", arch="gfx908", platform="", driver="1", memory=16 << 30
)
TWIN = replace(SMALL, index=1, slot="1")
LARGE = replace(SMALL, name="large", arch="gfx942", index=2, slot="2", memory=192 << 30)
ANY = RoutingInfo("", is_case=True)


def needing(arch):
    return ANY._replace(requires=(Requires(arch=arch),))


def pending_of(device_sets, routings, each=False, absent=None):
    pending = PendingResults(
        [WorkerSlot(node="", devices=own, threads=1) for own in device_sets], each, absent or {}
    )
    pending.open(routings, [{}] * len(routings))
    return pending


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    st.lists(
        st.sampled_from([ANY, needing("gfx908"), needing("gfx942"), needing("sm_90"), RoutingInfo("t")]),
        max_size=12,
    ),
    st.booleans(),
    st.lists(
        st.tuples(st.sampled_from(["done", "decline", "die", "lose", "fault", "steal"]), st.integers(0, 2))
    ),
)
def test_whatever_happens_each_task_is_settled_once(routings, each, events):
    pending = pending_of([(SMALL,), (TWIN, LARGE), (LARGE,)], routings, each)
    settled = Counter()

    def happen(event, slot):
        for number, item, position in pending.tickets(slot):
            device = None if position is None else pending.slots[slot].devices[position]
            assert device == pending.device_of(number)
            assert device is None or (routings[item].fits(device) and device not in pending.gone)
        number, lost_tasks = next(iter(pending.policy.queues[slot]), None), []
        if event in ("die", "lose"):
            lost_tasks = pending.worker_died(slot, True, event == "lose", "why")
            if event == "lose":
                pending.retire(slot, "lost")
        elif event == "fault":
            for holder, numbers in pending.take_out(pending.slots[slot].devices[0], "bad").items():
                pending.give_back(holder, numbers)
        elif event == "steal" and (recall := pending.policy.recall(slot)):
            pending.give_back(*recall)
        elif number is not None and pending.finish(slot, number, event == "decline"):
            settled[pending.item_of(number)] += 1
        settled.update(lost_task.item for lost_task in lost_tasks + pending.stranded())

    for event in [*events, *(("done", slot) for _ in range(24) for slot in range(3))]:
        happen(*event)
    assert settled == {item: 1 + (each and routing == ANY) for item, routing in enumerate(routings)}
    assert pending.settled == pending.total
    assert not +pending.owed


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    st.lists(
        st.sampled_from([ANY, needing("gfx908"), needing("gfx942"), needing("sm_90"), RoutingInfo("t")])
    ),
    st.booleans(),
    st.permutations([SMALL, TWIN, LARGE]),
    st.lists(st.integers(0, 5), min_size=2, max_size=2),
)
def test_whenever_nodes_join_each_case_runs_where_it_would_have(routings, each, queued, paces):
    pending, ran = PendingResults([], each, awaits=lambda *_: bool(queued)), []
    pending.open(routings, [{}] * len(routings))
    for pace in (*paces, 200):
        assert not pending.stranded()
        pending.join([WorkerSlot(node="", devices=(queued.pop(),), threads=1)], {})
        for slot in list(range(len(pending.slots))) * pace:
            pending.tickets(slot)
            if (number := pending.policy.first(slot)) is not None:
                device = pending.device_of(number)
                if pending.finish(slot, number, declined=device in (SMALL, TWIN)):
                    ran.append((pending.item_of(number), device.arch if device else ""))
    assert pending.finished
    assert not +pending.owed
    for item, routing in enumerate(routings):
        fitting = [one.arch for one in (SMALL, LARGE) if routing.is_case and routing.fits(one)] or [""]
        archs = sorted(arch for at, arch in ran if at == item)
        if each:
            assert archs == fitting
        elif "gfx942" not in fitting:
            assert archs in (fitting, [""])
        else:
            assert archs == ["gfx942"]


def test_a_case_that_is_too_large_waits_for_a_queued_node():
    pending = PendingResults(
        [WorkerSlot(node="", devices=(SMALL,), threads=1)], False, awaits=lambda *_: True
    )
    pending.open([ANY], [{}])
    pending.tickets(0)
    assert pending.finish(0, 0, declined=True) is None
    assert (pending.stranded(), pending.only_waits) == ([], True)
    pending.join([WorkerSlot(node="", devices=(LARGE,), threads=1)], {})
    assert (pending.tickets(0), pending.tickets(1)) == ([], [(0, 0, 0)])


def test_a_case_that_is_too_large_moves_to_another_kind_of_device():
    pending = pending_of([(SMALL,), (TWIN,), (LARGE,)], [ANY])
    pending.tickets(0)
    assert pending.finish(0, 0, declined=True) is None
    assert pending.tickets(1) == []
    assert pending.tickets(2) == [(0, 0, 0)]
    assert pending.finish(2, 0, declined=True)


def test_a_lost_node_is_less_blame_than_a_dead_worker():
    for with_node, tries in ((False, 2), (True, 3)):
        pending, lost_tasks = pending_of([(SMALL,)], [ANY]), []
        for _ in range(tries):
            assert pending.tickets(0)
            lost_tasks += pending.worker_died(0, True, with_node, "why")
        assert [lost_task.crashed for lost_task in lost_tasks] == [True]


def test_what_only_an_absent_device_could_run_is_lost():
    pending = pending_of([(SMALL,)], [ANY, needing("gfx942")], absent={LARGE: "node b is unreachable"})
    (lost_task,) = pending.stranded()
    assert (lost_task.item, lost_task.device) == (1, LARGE)
    assert "node b is unreachable" in lost_task.reason


def test_estimates_prefer_a_record_to_the_size():
    assert estimate(ANY._replace(cost=1e12), SMALL, {}) > estimate(ANY._replace(cost=1e6), SMALL, {})
    assert estimate(ANY._replace(cost=1e12), SMALL, {SMALL.model: 3, LARGE.model: 5}) == 3
    assert estimate(ANY, SMALL, {LARGE.model: 5}) == 5


def test_devices_are_dealt_to_workers():
    assert deal_devices([SMALL, TWIN, LARGE], 16, 2) == [(SMALL, LARGE), (TWIN,)]
    assert Counter(deal_devices([SMALL, LARGE], 64)) == {(SMALL,): 4, (LARGE,): 8}
    other_driver = replace(LARGE, driver="2")
    assert Counter(deal_devices([LARGE, other_driver], 64)) == {(LARGE,): 4, (other_driver,): 4}
    assert deal_devices([], 3) == [()] * 3
