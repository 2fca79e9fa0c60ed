"""The file of `--kw-nodes`."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from kernward.suite.document import read_document
from kernward.suite.nodes import Node as Value
from kernward.suite.nodes import NodeError

DEFAULT_TIMEOUT = 30.0
DEFAULT_QUEUE_TIMEOUT = 3600.0
MAX_WORKERS = MAX_COUNT = 1024
_KEYS = ("name", "ssh", "launch", "count", "python", "devices", "workers", "env", "labels")


@dataclass(frozen=True, kw_only=True)
class Node:
    name: str = ""
    """Empty for this machine in a run without a fleet."""
    ssh: tuple[str, ...] = ()
    """ssh's options and destination."""
    launch: tuple[str, ...] = ()
    """A command that runs a program on the node, perhaps after a wait in a queue."""
    copy_of: str = ""
    """The name in the file, for a node that `count` repeats."""
    python: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    workers: int | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    labels: frozenset[str] = frozenset()

    @property
    def remote(self) -> bool:
        return bool(self.ssh or self.launch)

    @property
    def group(self) -> str:
        """Nodes of one group are taken to be alike."""
        return self.copy_of or self.name


@dataclass(frozen=True, kw_only=True)
class NodeList:
    nodes: tuple[Node, ...]
    timeout: float = DEFAULT_TIMEOUT
    """Seconds of silence after which a node is lost."""
    queue_timeout: float = DEFAULT_QUEUE_TIMEOUT
    """Seconds after which a node that is still queued is given up."""
    send: tuple[Path, ...] = ()
    """Files and folders that nodes need, beyond what the entries name."""


def read_nodes(path: Path) -> NodeList:
    document = read_document(path)
    try:
        table = document.root.table(("node", "timeout", "queue_timeout", "send"))
        if "node" not in table:
            raise document.root.error('it lists no node; add one, as in [[node]] name = "a" ssh = "host"')
        nodes: dict[str, Node] = {}
        for value in table["node"].some_items():
            for node in _copies(_read_node(value), value.table().get("count")):
                if nodes.setdefault(node.name, node) is not node:
                    raise value.table()["name"].error(f"two nodes are named {node.name!r}")
        limits = {key: table[key].amount("seconds") for key in ("timeout", "queue_timeout") if key in table}
        return NodeList(
            nodes=tuple(nodes.values()),
            send=tuple(_existing(item, path.absolute().parent) for item in _items(table.get("send"))),
            **limits,
        )
    except NodeError as error:
        raise document.failure([error]) from None


def _read_node(value: Value) -> Node:
    table = value.table(_KEYS)
    name = value.need("name", '"gpu-1"')
    if not name.text().isprintable():
        raise name.expected("a name on one line")
    workers = table["workers"].integer(1) if "workers" in table else None
    if workers and workers > MAX_WORKERS:
        raise table["workers"].expected(f"at most {MAX_WORKERS}")
    if "launch" in table and "ssh" in table:
        raise table["launch"].error("launch and ssh both say how to reach the node; give one of them")
    if "launch" in table and not any(table["launch"].words()):
        raise table["launch"].error('launch is empty; give a command, as in launch = "srun --gpus=1"')
    return Node(
        name=name.text(),
        ssh=_ssh_words(table["ssh"]) if "ssh" in table else (),
        launch=tuple(table["launch"].words()) if "launch" in table else (),
        python=tuple(item.text() for item in _items(table.get("python"))),
        devices=tuple(item.word() for item in _items(table.get("devices"))),
        workers=workers,
        env=_variables(table["env"]) if "env" in table else {},
        labels=frozenset(item.text().lower() for item in _items(table.get("labels"))),
    )


def _copies(node: Node, count: Value | None) -> list[Node]:
    if count is None or count.integer(1) == 1:
        return [node]
    if not node.launch:
        raise count.error("count repeats a node's launch, and this node has none; did you mean workers?")
    if count.integer() > MAX_COUNT:
        raise count.expected(f"at most {MAX_COUNT}")
    return [replace(node, name=f"{node.name}-{at + 1}", copy_of=node.name) for at in range(count.integer())]


def _items(value: Value | None) -> list[Value]:
    return value.items() if value else []


def _ssh_words(value: Value) -> tuple[str, ...]:
    words = value.words()
    if not any(words):
        raise value.error("ssh is empty; give a host, or leave the key out for this machine")
    return tuple(words[1:] if words[0] == "ssh" and words[1:] else words)


def _variables(value: Value) -> dict[str, str]:
    variables = {}
    for name, item in value.table().items():
        if not re.fullmatch(r"[^=\0]+", name):
            raise item.error(f"{name!r} cannot be the name of a variable")
        variables[name] = str(int(item.value)) if isinstance(item.value, bool) else item.word()
    return variables


def _existing(value: Value, folder: Path) -> Path:
    path = folder / value.text()
    if not os.path.exists(path):  # noqa: PTH110 (Path's raises for a name that is too long)
        raise value.error(f"send: there is no {path}; paths are relative to this file")
    return path
