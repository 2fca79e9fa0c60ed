"""How many workers a host's devices can keep busy, and which device each gets."""

import itertools
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from kernward.distributed.hosts import Host
from kernward.model.devices import Device

_MOST_FOR_A_GPU = 8
"""Throughput on small cases peaks at 4 to 8 processes, and falls by 16."""
_MOST_FOR_A_CPU = 32
_GPU_MEMORY_EACH = 4 << 30
"""A worker's children take about half a GiB each for their contexts, outside the memory reservations."""
_CPU_MEMORY_EACH = 1 << 30


@dataclass(frozen=True, kw_only=True)
class WorkerSlot:
    """A place for one worker, and for those that replace it."""

    node: str
    devices: tuple[Device, ...]
    threads: int
    runs_tests: bool = True
    """Whether it takes ordinary pytest tests."""


def host_cores() -> int:
    """Slurm may allot cores without binding a job to them."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    allotted = os.environ.get("SLURM_CPUS_ON_NODE", "")
    return min(cores, max(1, int(allotted))) if allotted.isdecimal() else cores


def workers_for(device: Device, cores: int) -> int:
    """`cores` is the device's share of the host's."""
    most, each = (
        (_MOST_FOR_A_GPU, _GPU_MEMORY_EACH) if device.type == "gpu" else (_MOST_FOR_A_CPU, _CPU_MEMORY_EACH)
    )
    # Oclgrind's memory is a made-up figure.
    by_memory = device.memory // each if device.type in ("gpu", "cpu") else most
    return max(1, min(most, cores, by_memory))


def worker_devices(devices: Sequence[Device], cores: int) -> list[Device]:
    """A device for each worker, taking turns, so that any prefix is spread evenly too."""
    # Two drivers for one card divide its workers between them.
    drivers = Counter(device.slot for device in devices)
    shares = [
        [device] * max(1, workers_for(device, cores // len(drivers)) // drivers[device.slot])
        for device in devices
    ]
    return [device for turn in itertools.zip_longest(*shares) for device in turn if device]


def deal_devices(
    devices: Sequence[Device], cores: int, workers: int | None = None
) -> list[tuple[Device, ...]]:
    """Each worker's devices: one, or several where there are fewer workers than devices."""
    if not devices:
        return [()] * (workers or cores)
    if workers and workers < len(devices):
        return [tuple(devices[first::workers]) for first in range(workers)]
    turns = worker_devices(devices, cores)
    return [(device,) for device in itertools.islice(itertools.cycle(turns), workers or len(turns))]


def worker_slots(
    hosts: Sequence[Host], workers: int | None = None, most: int | None = None, any_local: bool = False
) -> list[WorkerSlot]:
    """`workers` is the number on a node that does not give its own, and `most` a bound on any node's.

    Ordinary tests stay on this machine if it has workers, since all their files are here.
    """
    any_local = any_local or any(not host.node.remote for host in hosts)
    slots = []
    for host in hosts:
        device_sets = deal_devices(host.devices, host.cores, host.node.workers or workers)
        if most and len(device_sets) > most:
            device_sets = deal_devices(host.devices, host.cores, most)
        threads, runs_tests = max(1, host.cores // len(device_sets)), not (host.node.remote and any_local)
        slots += [
            WorkerSlot(node=host.node.name, devices=own, threads=threads, runs_tests=runs_tests)
            for own in device_sets
        ]
    return slots
