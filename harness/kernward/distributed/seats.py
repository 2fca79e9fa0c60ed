"""From hosts to the seats of their workers."""

from collections.abc import Sequence

from kernward.distributed.accounts import Seat
from kernward.distributed.hosts import Host
from kernward.distributed.seating import deal_devices


def seats_of(hosts: Sequence[Host], workers: int | None = None, most: int | None = None) -> list[Seat]:
    """`workers` is the number on a node that does not give its own, and `most` a bound on any node's.

    Ordinary tests stay on this machine if it has workers, since all their files are here.
    """
    any_local = any(not host.node.ssh for host in hosts)
    seats = []
    for host in hosts:
        hands = deal_devices(host.devices, host.cores, host.node.workers or workers)
        if most and len(hands) > most:
            hands = deal_devices(host.devices, host.cores, most)
        threads, runs_tests = max(1, host.cores // len(hands)), not (host.node.ssh and any_local)
        seats += [
            Seat(node=host.node.name, devices=own, threads=threads, runs_tests=runs_tests) for own in hands
        ]
    return seats
