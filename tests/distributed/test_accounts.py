from collections import Counter
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from kernward.distributed.accounts import Accounts, Seat
from kernward.distributed.demands import Demand, estimate
from kernward.distributed.seating import deal_devices
from kernward.model.devices import Device, Requires

SMALL = Device(
    name="small", type="gpu", vendor="amd", arch="gfx908", platform="", driver="1", memory=16 << 30
)
TWIN = replace(SMALL, index=1, slot="1")
LARGE = replace(SMALL, name="large", arch="gfx942", index=2, slot="2", memory=192 << 30)
ANY = Demand("", is_case=True)


def needing(arch):
    return ANY._replace(requires=(Requires(arch=arch),))


def accounts_of(hands, demands, each=False, absent=None):
    accounts = Accounts([Seat(node="", devices=own, threads=1) for own in hands], each, absent or {})
    accounts.open(demands, [{}] * len(demands))
    return accounts


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    st.lists(
        st.sampled_from([ANY, needing("gfx908"), needing("gfx942"), needing("sm_90"), Demand("t")]),
        max_size=12,
    ),
    st.booleans(),
    st.lists(
        st.tuples(st.sampled_from(["done", "decline", "die", "lose", "fault", "steal"]), st.integers(0, 2))
    ),
)
def test_whatever_happens_each_task_is_settled_once(demands, each, events):
    accounts = accounts_of([(SMALL,), (TWIN, LARGE), (LARGE,)], demands, each)
    settled = Counter()

    def happen(event, seat):
        for number, item, position in accounts.tickets(seat):
            device = None if position is None else accounts.seats[seat].devices[position]
            assert device == accounts.device_of(number)
            assert device is None or (demands[item].fits(device) and device not in accounts.gone)
        number, forfeits = next(iter(accounts.policy.queues[seat]), None), []
        if event in ("die", "lose"):
            forfeits = accounts.bury(seat, True, event == "lose", "why")
            if event == "lose":
                accounts.vacate(seat, "lost")
        elif event == "fault":
            for holder, numbers in accounts.take_out(accounts.seats[seat].devices[0], "bad").items():
                accounts.give_back(holder, numbers)
        elif event == "steal" and (recall := accounts.policy.recall(seat)):
            accounts.give_back(*recall)
        elif number is not None and accounts.finish(seat, number, event == "decline"):
            settled[accounts.item_of(number)] += 1
        settled.update(forfeit.item for forfeit in forfeits + accounts.stranded())

    for event in [*events, *(("done", seat) for _ in range(24) for seat in range(3))]:
        happen(*event)
    assert settled == {item: 1 + (each and demand == ANY) for item, demand in enumerate(demands)}
    assert accounts.settled == accounts.total
    assert not +accounts.owed


def test_a_case_that_is_too_large_moves_to_another_kind_of_device():
    accounts = accounts_of([(SMALL,), (TWIN,), (LARGE,)], [ANY])
    accounts.tickets(0)
    assert accounts.finish(0, 0, declined=True) is None
    assert accounts.tickets(1) == []
    assert accounts.tickets(2) == [(0, 0, 0)]
    assert accounts.finish(2, 0, declined=True)


def test_a_lost_node_is_less_blame_than_a_dead_worker():
    for with_node, tries in ((False, 2), (True, 3)):
        accounts, forfeits = accounts_of([(SMALL,)], [ANY]), []
        for _ in range(tries):
            assert accounts.tickets(0)
            forfeits += accounts.bury(0, True, with_node, "why")
        assert [forfeit.crashed for forfeit in forfeits] == [True]


def test_what_only_an_absent_device_could_run_is_forfeit():
    accounts = accounts_of([(SMALL,)], [ANY, needing("gfx942")], absent={LARGE: "node b is unreachable"})
    (forfeit,) = accounts.stranded()
    assert (forfeit.item, forfeit.device) == (1, LARGE)
    assert "node b is unreachable" in forfeit.reason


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
