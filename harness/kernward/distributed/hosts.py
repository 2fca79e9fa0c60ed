"""The fleet as it is found: each node reached and compared with this one, and asked for its devices."""

import hashlib
import itertools
import os
import pickle
import queue
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

import msgspec

from kernward.disk import drafted, home_folder
from kernward.distributed import probe
from kernward.distributed.launcher import remedy
from kernward.distributed.link import Link, LinkLost, Watchdog
from kernward.distributed.nodes import Node, NodeList
from kernward.distributed.routing import RoutingInfo
from kernward.distributed.synced_files import SyncedFiles
from kernward.model.devices import DEVICE_TYPES, Device, Requires
from kernward.model.errors import KernwardError
from kernward.reports.run_status import some
from kernward.runner.discovery import matches, matching, select
from kernward.suite.settings import is_setting

_FORWARDED = ("KERNWARD_PLUGINS", "PYTEST_ADDOPTS", "PYTEST_PLUGINS")
"""Beside Kernward's settings, these decide what is collected."""
_BLANK = Device(name="", type="", vendor="", arch="", platform="", driver="")


class State(StrEnum):
    READY = "ready"
    UNREACHABLE = "unreachable"
    REFUSED = "refused"
    LOST = "lost"
    QUEUED = "queued"
    """It has a `launch`, and has not joined yet."""
    FAILED = "not launched"
    RELEASED = "released"
    """Its job was ended, as it had nothing left to do."""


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
        """It never joined the run."""
        return self.state in (State.UNREACHABLE, State.REFUSED, State.FAILED)

    @property
    def trouble(self) -> str:
        verb = "is" if self.state in (State.UNREACHABLE, State.QUEUED) else "was"
        return f"node {self.node.name} {verb} {self.state}" + f": {self.cause}" * bool(self.cause)


class Fleet:
    """Nodes are dealt with side by side, and trouble with one is recorded in its host, never raised.

    `survey` reaches the nodes that need no `launch`. The others are queued by `launch`, and each is a host of
    `arrivals` once it is ready or has failed. `_seen` has the devices of each group that has sent one.
    """

    def __init__(self, node_list: NodeList, each_device: bool = False) -> None:
        self.node_list, self.watchdog = node_list, Watchdog()
        self.hosts = [
            Host(node=node, link=Link(node, self.watchdog, node_list.timeout) if node.name else None)
            for node in node_list.nodes
        ]
        for host in self.hosts:
            host.state = State.QUEUED if host.node.launch else State.READY
        self._each_device = each_device
        self._specs: Sequence[str] = ()
        self._seen: dict[str, list[Device]] = {}
        self._arrived: queue.SimpleQueue[tuple[Host, Host]] = queue.SimpleQueue()
        self._deadline = 0.0

    @property
    def ready(self) -> list[Host]:
        return [host for host in self.hosts if host.state is State.READY]

    @property
    def queued(self) -> list[Host]:
        return [host for host in self.hosts if host.state is State.QUEUED]

    @property
    def unknown(self) -> list[Host]:
        """The absent hosts whose devices neither an earlier run nor another node of their group has shown."""
        told = {*self._seen, *(host.node.group for host in self.queued)}
        return [host for host in self.hosts if host.absent and not (host.present or host.node.group in told)]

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
                host.devices = select(host.present, host.node.devices, self._each_device)
                remember_devices(host.node, host.present)

        self._visit, self._sanitize = visit, sanitize
        self._on_each(self.ready, visit)
        for host in self.hosts:
            self._recall_if_absent(host)

    def _recall_if_absent(self, host: Host) -> None:
        if host.absent and not self._sanitize:
            host.present = last_seen_devices(host.node)
            with suppress(KernwardError):
                host.devices = select(host.present, host.node.devices, self._each_device)

    def launch(self, synced: SyncedFiles | None = None) -> None:
        """After `survey`. Each thread works on a copy of its host, so that a host changes only on arrival."""

        def prepare(host: Host, link: Link) -> None:
            self._visit(host, link)
            if synced:
                link.deliver(synced.requests())

        def join(host: Host) -> None:
            found = replace(host, state=State.READY)
            try:
                _attempt(found, prepare)
            except Exception as error:  # Or the run would wait for it to the end of time.
                found.fail(State.FAILED, repr(error))
            self._arrived.put((host, found))

        self._deadline = time.monotonic() + self.node_list.queue_timeout
        for host in self.queued:
            threading.Thread(target=join, args=(host,), daemon=True).start()

    def arrivals(self) -> Iterator[Host]:
        """Those since the last call. It does not wait."""
        while not self._arrived.empty():
            host, found = self._arrived.get()
            if host.state is State.QUEUED:
                vars(host).update(vars(found))
                yield self._settled(host)
        if time.monotonic() > self._deadline:
            for host in self.queued:
                if host.link and not host.link.greeted:
                    waited = f"{self.node_list.queue_timeout:g} s"
                    host.state, host.cause = State.UNREACHABLE, f"still queued after {waited} (queue_timeout)"
                    yield self._settled(host)

    def _settled(self, host: Host) -> Host:
        self._recall_if_absent(host)
        if self._specs:
            self._narrow(host)
        if host.absent:
            self.end_job(host)
        else:
            self._seen.setdefault(host.node.group, host.devices)
        return host

    @staticmethod
    def end_job(host: Host) -> None:
        """Without waiting. `close` does."""
        assert host.link
        threading.Thread(target=host.link.close, daemon=True).start()

    def awaits(self, routing: RoutingInfo, unseen: bool) -> bool:
        """Whether a queued node may be able to run the item; with `unseen`, one unlike those that came."""
        for node in {host.node.group: host.node for host in self.queued}.values():
            if node.group not in self._seen:
                if may_fit(node, routing):
                    return True
            elif not unseen and (not routing.is_case or any(map(routing.fits, self._seen[node.group]))):
                return True
        return False

    def narrow(self, specs: Sequence[str]) -> None:
        """Use only the devices that match a spec. A node's own `devices` still bounds its choice."""
        self._specs = specs
        self.require_specs()
        for host in self.hosts:
            self._narrow(host)

    def _narrow(self, host: Host) -> None:
        allowed = host.devices if host.node.devices else host.present
        host.devices = matching(allowed, self._specs, self._each_device)

    def require_specs(self) -> None:
        """Once no node is queued, each spec must have a device."""
        joined = (host for host in self.hosts if not host.absent)
        usable = [one for host in joined for one in (host.devices if host.node.devices else host.present)]
        for spec in () if self.queued else self._specs:
            if not any(matches(device, spec) for device in usable):
                listed = "; ".join(f"{device}, {device.type}" for device in usable)
                absent = "".join(f"; {host.trouble}" for host in self.hosts if host.absent)
                raise KernwardError(f"no device matches {spec!r}. The fleet has {listed}{absent}")

    def deliver(self, synced: SyncedFiles, hosts: Sequence[Host]) -> None:
        self._on_each(hosts, lambda _, link: link.deliver(synced.requests()))

    def require_one(self) -> None:
        if all(host.absent for host in self.hosts):
            raise KernwardError("\n  ".join(["no node can be used", *(host.trouble for host in self.hosts)]))

    def close(self) -> None:
        links = [host.link for host in self.hosts if host.link]
        with ThreadPoolExecutor(max(len(links), 1)) as pool:
            list(pool.map(Link.close, links))
        self.watchdog.close()

    def _on_each(self, hosts: Sequence[Host], action: Callable[[Host, Link], None]) -> None:
        pool = ThreadPoolExecutor(max(len(hosts), 1))
        try:
            list(pool.map(_attempt, hosts, itertools.repeat(action)))
        finally:
            # After Ctrl-C the threads end when `close` cuts their links.
            pool.shutdown(wait=False)


def _attempt(host: Host, action: Callable[[Host, Link], None]) -> None:
    assert host.link
    try:
        action(host, host.link)
    except LinkLost as lost:
        if host.node.launch and not host.link.opened:
            host.fail(State.FAILED, f"{lost}; {remedy(host.node.launch, host.link.greeted)}")
        else:
            host.fail(State.UNREACHABLE, str(lost))
    except KernwardError as error:
        host.fail(State.REFUSED, str(error))


def _examine(host: Host, link: Link, ours: Mapping[str, Any], sanitize: bool) -> None:
    """In a new process, because the node's `env` must be there when Python and the driver start."""
    with link.guarded():
        gateway = link.spawn("probe")
        channel = gateway.remote_exec(probe)
        if difference := differences(ours, channel.receive()):
            raise KernwardError(difference)
        channel.send(sanitize)
        answer = channel.receive()
        channel.waitclose()  # Or dropping the channel would write to a gateway that has exited.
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


def may_fit(node: Node, routing: RoutingInfo) -> bool:
    """Whether the node's `labels` and `devices` leave it open that it has what the case requires."""
    if not all(node.labels.issuperset(wanted.labels) for wanted in routing.requires):
        return False
    specs = [spec.strip().lower() for spec in node.devices]
    return not specs or any(not any(_excludes(spec, wanted) for wanted in routing.requires) for spec in specs)


def _excludes(spec: str, wanted: Requires) -> bool:
    if re.fullmatch(r"gfx[0-9]{2,3}[0-9a-f]|sm_[0-9]{2,3}", spec):
        return wanted.type == "cpu" or bool(Requires(arch=wanted.arch).unmet_by(replace(_BLANK, arch=spec)))
    for_gpus = bool(wanted.arch) and all(arch.startswith(("gfx", "sm_")) for arch in wanted.arch)
    return spec in DEVICE_TYPES and (wanted.type or ("gpu" if for_gpus else spec)) != spec


def _devices_file(node: Node) -> Path:
    digest = hashlib.sha256(repr((node.group, node.ssh or node.launch)).encode()).hexdigest()[:24]
    return home_folder("nodes") / f"v1-{digest}.json"
