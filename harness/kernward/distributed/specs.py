"""xdist's `--tx` and `--px` specs, as nodes."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

from execnet import XSpec

from kernward.distributed.nodes import Node, Roster
from kernward.model.errors import KernwardError


def roster_of(specs: Sequence[str], proxies: Sequence[str] = ()) -> Roster:
    """Each spec is one worker, and equal specs share a node."""
    by_id = {spec.id: spec for spec in map(_parsed, proxies)}
    nodes: list[Node] = []
    for text in specs:
        node = _node(_parsed(text), by_id)
        same = next((at for at, other in enumerate(nodes) if replace(other, workers=None) == node), None)
        if same is None:
            nodes.append(replace(node, workers=1))
        else:
            nodes[same] = replace(node, workers=(nodes[same].workers or 0) + 1)
    names = [node.name for node in nodes]
    return Roster(
        nodes=tuple(
            replace(node, name=f"{node.name}-{at + 1}") if names.count(node.name) > 1 else node
            for at, node in enumerate(nodes)
        )
    )


def _parsed(text: str) -> XSpec:
    try:
        spec = XSpec(text)
        shlex.split(str(spec.python))
    except (ValueError, IndexError, AttributeError) as error:
        raise KernwardError(f"--tx {text}: not a spec of execnet's: {error}") from None
    if not (spec.popen or isinstance(spec.ssh, str)):
        raise KernwardError(f"--tx {text}: entries run through `popen` or `ssh=HOST` only")
    return spec


def _node(spec: XSpec, proxies: Mapping[str | None, XSpec]) -> Node:
    if spec.via and (spec.via not in proxies or spec.ssh):
        raise KernwardError(f"--tx {spec}: `via` needs `popen`, and a --px with id={spec.via}")
    host = proxies[spec.via] if spec.via else spec
    ssh = (host.ssh or "").split()
    return Node(
        name=host.id or (ssh[-1] if ssh else "local"),
        ssh=(*(("-F", str(host.ssh_config)) if ssh and host.ssh_config else ()), *ssh),
        python=tuple(shlex.split(str(spec.python or host.python or ""))),
        env={name: str(value) for name, value in (host.env | spec.env).items()},
    )
