"""The file of `--kw-nodes`."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kernward.suite.document import read_document
from kernward.suite.nodes import Node as Value
from kernward.suite.nodes import NodeError

DEFAULT_TIMEOUT = 30.0
MAX_WORKERS = 1024
_KEYS = ("name", "ssh", "python", "devices", "workers", "env", "labels")


@dataclass(frozen=True, kw_only=True)
class Node:
    name: str = ""
    """Empty for this machine in a run without a fleet."""
    ssh: tuple[str, ...] = ()
    """ssh's options and destination. Empty for this machine."""
    python: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    workers: int | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    labels: frozenset[str] = frozenset()


@dataclass(frozen=True, kw_only=True)
class NodeList:
    nodes: tuple[Node, ...]
    timeout: float = DEFAULT_TIMEOUT
    """Seconds of silence after which a node is lost."""
    send: tuple[Path, ...] = ()
    """Files and folders that nodes need, beyond what the entries name."""


def read_nodes(path: Path) -> NodeList:
    document = read_document(path)
    try:
        table = document.root.table(("node", "timeout", "send"))
        if "node" not in table:
            raise document.root.error('it lists no node; add one, as in [[node]] name = "a" ssh = "host"')
        nodes: dict[str, Node] = {}
        for value in table["node"].some_items():
            node = _read_node(value)
            if nodes.setdefault(node.name, node) is not node:
                raise value.table()["name"].error(f"two nodes are named {node.name!r}")
        return NodeList(
            nodes=tuple(nodes.values()),
            timeout=table["timeout"].amount("seconds") if "timeout" in table else DEFAULT_TIMEOUT,
            send=tuple(_existing(item, path.absolute().parent) for item in _items(table.get("send"))),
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
    return Node(
        name=name.text(),
        ssh=_ssh_words(table["ssh"]) if "ssh" in table else (),
        python=tuple(item.text() for item in _items(table.get("python"))),
        devices=tuple(item.word() for item in _items(table.get("devices"))),
        workers=workers,
        env=_variables(table["env"]) if "env" in table else {},
        labels=frozenset(item.text().lower() for item in _items(table.get("labels"))),
    )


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
