"""What a node that could not be used would have run, going by the devices that it had the last time."""

import hashlib
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kernward.disk import drafted, home_folder
from kernward.distributed.demands import Demand
from kernward.distributed.nodes import Node
from kernward.model.devices import Device, Requires
from kernward.model.errors import KernwardError

_WORDS = ("name", "type", "vendor", "arch", "platform", "driver")
_BLANK = Device(name="", type="", vendor="", arch="", platform="", driver="")


def remember(node: Node, devices: list[Device]) -> None:
    listed = [
        {key: getattr(device, key) for key in (*_WORDS, "index", "memory", "extensions")}
        for device in devices
    ]
    with suppress(OSError, KernwardError), drafted(_file(node)) as draft:
        draft.write_text(json.dumps(listed, default=sorted))


def last_seen(node: Node) -> list[Device]:
    """Empty for a node that has never been reached from this home."""
    with suppress(OSError, ValueError, TypeError, KeyError, KernwardError):
        return [
            Device(
                **{key: str(one[key]) for key in _WORDS},  # type: ignore[arg-type]
                index=int(one["index"]),
                memory=int(one["memory"]),
                extensions=frozenset(one["extensions"]),
                node=node.name,
                labels=node.labels,
            )
            for one in json.loads(_file(node).read_bytes())
        ]
    return []


def is_meant_for(node: Node, demand: Demand) -> bool:
    """Whether the node's `labels` or `devices` name something that the case requires."""
    labels = {label for wanted in demand.requires for label in wanted.labels}
    specs = [spec.strip().lower() for spec in node.devices]
    named = any(_names(spec, wanted) for spec in specs for wanted in demand.requires)
    return labels <= node.labels and (bool(labels) or named)


def _names(spec: str, wanted: Requires) -> bool:
    is_arch = wanted.arch and not Requires(arch=wanted.arch).unmet_by(replace(_BLANK, arch=spec))
    return bool(is_arch) or (not wanted.arch and spec in (wanted.type, *wanted.vendor))


def _file(node: Node) -> Path:
    digest = hashlib.sha256(repr((node.name, node.ssh)).encode()).hexdigest()[:24]
    return home_folder("nodes") / f"v1-{digest}.json"
