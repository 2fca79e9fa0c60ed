"""The launch limits of real GPUs, from data files."""

import functools
import re
from dataclasses import fields
from pathlib import Path

from kernward.messages import unknown
from kernward.model.devices import Limits
from kernward.model.errors import KernwardError
from kernward.suite.document import read_document
from kernward.suite.nodes import Node, NodeError, beside

_SHIPPED = Path(__file__).with_name("gpus")


def named_limits(name: str, folder: Path = Path()) -> Limits:
    """The limits of a GPU that Kernward ships, or those in a TOML file, relative to `folder`."""
    shipped = {file.stem: file for file in _SHIPPED.glob("*.toml")}
    if file := shipped.get(name.strip().lower()):
        return _from_file(file)
    if name.lower().endswith(".toml") or "/" in name:
        return _from_file(beside(folder, name))
    raise KernwardError(f"{unknown('GPU', name, shipped)} (a path to a .toml file of limits works too)")


@functools.cache
def limits_of_architecture(arch: str) -> Limits:
    """For code that this machine cannot run. No AMD or NVIDIA GPU allows more than 1,024 work-items."""
    shipped = arch in (file.stem for file in _SHIPPED.glob("*.toml"))
    return named_limits(arch) if shipped else Limits(work_group=1024)


def amd_architecture(name: str) -> str:
    """The name, if it is one such as `gfx908` or `gfx90a:xnack-`."""
    if not re.fullmatch(r"gfx\d{1,2}[0-9a-f]{2}(:[a-z]+[+-]){0,4}", name):
        raise KernwardError(f"a dry run needs an AMD architecture such as gfx908 or gfx90a, not {name!r}")
    return name


def read_limits(node: Node, folder: Path) -> Limits:
    """An entry's `limits`: a table, or a name."""
    if not isinstance(node.value, str):
        return _from_table(node)
    with node.blamed():
        return named_limits(node.text(), folder)


def _from_file(path: Path) -> Limits:
    document = read_document(path)
    if not document.root.value:
        raise KernwardError(f"{path}: sets no limit; add work_group or local_memory")
    try:
        return _from_table(document.root)
    except NodeError as error:
        raise document.failure([error]) from None


def _from_table(node: Node) -> Limits:
    table = node.table(tuple(bound.name for bound in fields(Limits)))
    return Limits(
        work_group=table["work_group"].integer(1) if "work_group" in table else None,
        local_memory=table["local_memory"].size() if "local_memory" in table else None,
        work_items=_per_dimension(table.get("work_items")),
        groups=_per_dimension(table.get("groups")),
        opencl_work_group=table["opencl_work_group"].integer(1) if "opencl_work_group" in table else None,
        shared_memory=table["shared_memory"].size() if "shared_memory" in table else None,
    )


def _per_dimension(node: Node | None) -> tuple[int, ...] | None:
    if node is None:
        return None
    if len(node.items()) != 3:
        raise node.error(f"{node.key}: expected three numbers, one for each dimension")
    return tuple(item.integer(1) for item in node.items())
