"""The fleet as it is found: each node reached and compared with this one, its devices, and its workers."""

import hashlib
import itertools
import os
import pickle
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

import msgspec

from kernward.disk import drafted, home_folder
from kernward.distributed import probe
from kernward.distributed.link import Link, LinkLost, Watchdog
from kernward.distributed.nodes import Node, NodeList
from kernward.distributed.routing import RoutingInfo
from kernward.distributed.synced_files import SyncedFiles
from kernward.model.devices import Device, Requires
from kernward.model.errors import KernwardError
from kernward.reports.run_status import some
from kernward.runner.discovery import matches, select
from kernward.suite.settings import is_setting

_MOST_FOR_A_GPU = 8
"""Throughput on small cases peaks at 4 to 8 processes, and falls by 16."""
_MOST_FOR_A_CPU = 32
_GPU_MEMORY_EACH = 4 << 30
"""A worker's children take about half a GiB each for their contexts, outside the memory reservations."""
_CPU_MEMORY_EACH = 1 << 30

_FORWARDED = ("KERNWARD_PLUGINS", "PYTEST_ADDOPTS", "PYTEST_PLUGINS")
"""Beside Kernward's settings, these decide what is collected."""
_BLANK = Device(name="", type="", vendor="", arch="", platform="", driver="")


class State(StrEnum):
    READY = "ready"
    UNREACHABLE = "unreachable"
    REFUSED = "refused"
    LOST = "lost"


@dataclass(kw_only=True, eq=False)
class Host:
    """A node, and what is known of it.

    `devices` holds those of `present` that the run asks for. An absent node's are as last seen.
    """

    node: Node
    link: Link | None = None
    """None for this machine in a run without a fleet."""
    state: State = State.READY
    cause: str = ""
    present: list[Device] = field(default_factory=list)
    devices: list[Device] = field(default_factory=list)
    cores: int = 1

    def fail(self, state: State, cause: str) -> None:
        if self.state is State.READY:
            self.state, self.cause = state, cause

    @property
    def absent(self) -> bool:
        """From the start of the run."""
        return self.state in (State.UNREACHABLE, State.REFUSED)

    @property
    def trouble(self) -> str:
        verb = "is" if self.state is State.UNREACHABLE else "was"
        return f"node {self.node.name} {verb} {self.state}: {self.cause}"


class Fleet:
    """Nodes are dealt with side by side, and trouble with one is recorded in its host, never raised."""

    def __init__(self, node_list: NodeList) -> None:
        self.node_list, self.watchdog = node_list, Watchdog()
        self.hosts = [
            Host(node=node, link=Link(node, self.watchdog, node_list.timeout) if node.name else None)
            for node in node_list.nodes
        ]

    @property
    def ready(self) -> list[Host]:
        return [host for host in self.hosts if host.state is State.READY]

    def survey(self, sanitize: bool = False, need_device: bool = True) -> None:
        ours = probe.installed()
        if ours["error"]:
            raise KernwardError(ours["error"])
        shell = {name: value for name, value in os.environ.items() if is_setting(name) or name in _FORWARDED}

        def visit(host: Host, link: Link) -> None:
            link.open(shell | dict(host.node.env))
            _examine(host, link, ours, sanitize)
            if sanitize or not (host.present or host.node.devices or need_device):
                host.devices = host.present
            else:
                host.devices = select(host.present, host.node.devices)
                remember_devices(host.node, host.present)

        self._on_each(self.hosts, visit)
        for host in self.hosts:
            if host.absent and not sanitize:
                host.present = last_seen_devices(host.node)
                with suppress(KernwardError):
                    host.devices = select(host.present, host.node.devices)

    def narrow(self, specs: Sequence[str]) -> None:
        """Use only the devices that match a spec. A node's own `devices` still bounds its choice."""
        allowed = {host: host.devices if host.node.devices else host.present for host in self.hosts}
        usable = [device for host in self.ready for device in allowed[host]]
        for spec in specs:
            if not any(matches(device, spec) for device in usable):
                listed = "; ".join(f"{device}, {device.type}" for device in usable)
                absent = "".join(f"; {host.trouble}" for host in self.hosts if host.absent)
                raise KernwardError(f"no device matches {spec!r}. The fleet has {listed}{absent}")
        for host, devices in allowed.items():
            host.devices = [device for device in devices if any(matches(device, spec) for spec in specs)]

    def deliver(self, synced: SyncedFiles, hosts: Sequence[Host]) -> None:
        self._on_each(hosts, lambda _, link: link.deliver(synced.requests()))

    def require_one(self) -> None:
        if not self.ready:
            raise KernwardError("\n  ".join(["no node can be used", *(host.trouble for host in self.hosts)]))

    def close(self) -> None:
        links = [host.link for host in self.hosts if host.link]
        with ThreadPoolExecutor(max(len(links), 1)) as pool:
            list(pool.map(Link.close, links))
        self.watchdog.close()

    def _on_each(self, hosts: Sequence[Host], action: Callable[[Host, Link], None]) -> None:
        def attempt(host: Host) -> None:
            assert host.link
            try:
                action(host, host.link)
            except LinkLost as lost:
                host.fail(State.UNREACHABLE, str(lost))
            except KernwardError as error:
                host.fail(State.REFUSED, str(error))

        pool = ThreadPoolExecutor(max(len(hosts), 1))
        try:
            list(pool.map(attempt, hosts))
        finally:
            # After Ctrl-C the threads end when `close` cuts their links.
            pool.shutdown(wait=False)


def _examine(host: Host, link: Link, ours: Mapping[str, Any], sanitize: bool) -> None:
    """In a new process, because the node's `env` must be there when Python and the driver start."""
    with link.guarded():
        gateway = link.spawn("probe")
        channel = gateway.remote_exec(probe)
        if difference := differences(ours, channel.receive()):
            raise KernwardError(difference)
        channel.send(sanitize)
        answer = channel.receive()
        gateway.exit()
    if answer["error"]:
        raise KernwardError(answer["error"])
    host.present, host.cores = _on_node(host.node, pickle.loads(answer["devices"])), answer["cores"]


def _on_node(node: Node, devices: Sequence[Device]) -> list[Device]:
    return [replace(device, node=node.name, labels=node.labels) for device in devices]


def differences(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> str:
    """How a node's installation differs from this machine's; empty if it does not."""

    def version(packages: Mapping[str, str], name: str) -> str:
        return (packages[name] or "installed") if name in packages else "missing"

    here, there = ours["packages"], theirs["packages"]
    # After an error, the list of the node's plugins is not complete.
    names = there if theirs["error"] else here | there
    found = [
        f"{name} is {version(there, name)} there and {version(here, name)} here"
        for name in sorted(names)
        if here.get(name) != there.get(name)
    ]
    if found or theirs["error"]:
        return "; ".join(filter(None, (*found, theirs["error"])))
    files = sorted({name for name, _ in ours["files"].items() ^ theirs["files"].items()})
    return f"the versions are equal, but the files differ: {some(files)}" if files else ""


def remember_devices(node: Node, devices: list[Device]) -> None:
    """So that a later run knows what the node would have run, should it be absent."""
    with suppress(OSError, KernwardError), drafted(_devices_file(node)) as draft:
        draft.write_bytes(msgspec.json.encode(devices))


def last_seen_devices(node: Node) -> list[Device]:
    """Empty for a node that has never been reached from this home."""
    with suppress(OSError, ValueError, msgspec.DecodeError, KernwardError):
        return _on_node(node, msgspec.json.decode(_devices_file(node).read_bytes(), type=list[Device]))
    return []


def is_meant_for(node: Node, routing: RoutingInfo) -> bool:
    """Whether the node's `labels` or `devices` name something that the case requires."""
    labels = {label for wanted in routing.requires for label in wanted.labels}
    specs = [spec.strip().lower() for spec in node.devices]
    named = any(_names(spec, wanted) for spec in specs for wanted in routing.requires)
    return labels <= node.labels and (bool(labels) or named)


def _names(spec: str, wanted: Requires) -> bool:
    is_arch = wanted.arch and not Requires(arch=wanted.arch).unmet_by(replace(_BLANK, arch=spec))
    return bool(is_arch) or (not wanted.arch and spec in (wanted.type, *wanted.vendor))


def _devices_file(node: Node) -> Path:
    digest = hashlib.sha256(repr((node.name, node.ssh)).encode()).hexdigest()[:24]
    return home_folder("nodes") / f"v1-{digest}.json"


@dataclass(frozen=True, kw_only=True)
class WorkerSlot:
    """A place for one worker, and for those that replace it."""

    node: str
    devices: tuple[Device, ...]
    threads: int
    runs_tests: bool = True
    """Whether it takes ordinary pytest tests."""


def host_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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
    hosts: Sequence[Host], workers: int | None = None, most: int | None = None
) -> list[WorkerSlot]:
    """`workers` is the number on a node that does not give its own, and `most` a bound on any node's.

    Ordinary tests stay on this machine if it has workers, since all their files are here.
    """
    any_local = any(not host.node.ssh for host in hosts)
    slots = []
    for host in hosts:
        device_sets = deal_devices(host.devices, host.cores, host.node.workers or workers)
        if most and len(device_sets) > most:
            device_sets = deal_devices(host.devices, host.cores, most)
        threads, runs_tests = max(1, host.cores // len(device_sets)), not (host.node.ssh and any_local)
        slots += [
            WorkerSlot(node=host.node.name, devices=own, threads=threads, runs_tests=runs_tests)
            for own in device_sets
        ]
    return slots
