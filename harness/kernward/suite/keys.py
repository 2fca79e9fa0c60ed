"""The keys that entries of every kind share, each read from its value."""

import re
from collections.abc import Iterable

from kernward.messages import nearest, unknown
from kernward.model.devices import DEVICE_TYPES, RUNTIMES, Requires
from kernward.model.entries import Expectation, Tolerance
from kernward.model.errors import KernwardError
from kernward.model.findings import Code
from kernward.suite.families import read_families
from kernward.suite.nodes import Node, Table
from kernward.suite.plugins import Registry
from kernward.suite.settings import heeded, own_name, parse_settings

CASE_FILTERS = ("solver", "dtype", "direction")
MAX_NAME = 200

_REQUIRES = ("type", "vendor", "arch", "extensions", "memory", "labels", "runtime")
_VENDORS = ("amd", "apple", "arm", "intel", "mesa", "nvidia", "oclgrind", "pocl", "qualcomm")
_BREAKS_AN_ID = re.compile(r"::|^:|:$|[\[\]/\\@\x00-\x1f\x7f-\x9f\u2028\u2029]")
_PYTEST_MARKS = frozenset(
    ("skip", "skipif", "xfail", "parametrize", "usefixtures", "filterwarnings", "tryfirst", "trylast")
) | {"xdist_group", "timeout"}


def read_name(node: Node) -> str:
    name = node.word().strip()
    if not 0 < len(name) <= MAX_NAME:
        raise node.error(f"a name has 1 to {MAX_NAME} characters")
    if _BREAKS_AN_ID.search(name):
        safe = re.sub(r"[^\w.+]+", "-", name).strip("-") or "my-entry"
        raise node.error(
            f"pytest cannot select a name with :: [ ] / \\ @ or a control character; try {safe!r}"
        )
    return name


def read_tags(node: Node) -> tuple[str, ...]:
    for item in node.items():
        tag = item.text()
        if tag.lower() in _PYTEST_MARKS:
            hint = "use expect for a known failure" if tag.lower() == "xfail" else "choose another word"
            raise item.error(f"the tag {tag!r} is one of pytest's own marks; {hint}")
        if not re.fullmatch(r"[^\W_][\w.+-]*", tag) or tag in ("and", "or", "not"):
            raise item.error(
                f"pytest -m cannot select the tag {tag!r}; use one word of letters, digits, _ or -"
            )
    return tuple(dict.fromkeys(item.text() for item in node.items()))


def label_tags(labels: Iterable[str]) -> tuple[str, ...]:
    """CTest's labels, as tags that `pytest -m` can select."""
    tags: list[str] = []
    for label in labels:
        tag = re.sub(r"[^\w.+-]+", "-", label).strip("-")
        try:
            tags += read_tags(Node(tag))
        except KernwardError:
            tags.append(f"label-{tag}")
    return tuple(tags)


def merged_env(tables: Iterable[Node]) -> Table:
    """Each table over those before it, whichever of a setting's two names they use."""
    merged: dict[str, Node] = {}
    for node in tables:
        if not isinstance(node.value, dict):
            raise node.expected('a table, as in env = { NAME = "value" }')
        replaced = set(map(own_name, node.value))
        merged = {name: value for name, value in merged.items() if own_name(name) not in replaced}
        merged.update(node.table())
    return merged


def read_env(variables: Table, registry: Registry, *, is_command: bool = False) -> dict[str, str]:
    env = {}
    for name, node in variables.items():
        if not re.fullmatch(r"[^=\s\0]+", name):
            raise node.error(f"{name!r} cannot be the name of an environment variable")
        if not isinstance(node.value, str | int | float):
            raise node.expected("a string, a number or a boolean")
        env[name] = str(int(node.value)) if isinstance(node.value, bool) else node.word()
        with node.blamed():
            parse_settings(heeded({name: env[name]}, is_command=is_command), registry)
    return env


def read_requires(node: Node) -> Requires:
    return _requires(node.table(_REQUIRES))


def read_tolerance(node: Node) -> Tolerance:
    if not isinstance(node.value, dict):
        return Tolerance(relative=node.amount("a number or { relative, absolute }", zero=True))
    table = node.table(("relative", "absolute"))
    return Tolerance(**{key: value.amount("a number", zero=True) for key, value in table.items()})


def read_patterns(node: Node) -> tuple[str, ...]:
    for item in node.items():
        item.text()
        try:
            re.compile(item.string())
        except (re.error, OverflowError, RecursionError) as error:
            raise item.error(
                f"{item.key}: {item.value[:80]!r} is not a regular expression: {error}"
            ) from None
    return tuple(item.string() for item in node.items())


def expectation_filters(node: Node) -> Table:
    """The `on` table of one `expect`."""
    if not isinstance(node.value, dict):
        raise node.expected('a table, as in expect = { finding = "arg-count", reason = "..." }')
    table = node.table(("finding", "reason", "on"))
    return table["on"].table((*CASE_FILTERS, "inputs", "where", *_REQUIRES)) if "on" in table else {}


def read_expectation(node: Node) -> Expectation:
    """One `expect`, less its `where` and `CASE_FILTERS`: those can only be read against the entry's cases."""
    filters, table = expectation_filters(node), node.table()
    return Expectation(
        codes=tuple(map(_code, node.need("finding", '"arg-count"').some_items())),
        reason=table["reason"].string() if "reason" in table else "",
        families=read_families(filters["inputs"]) if "inputs" in filters else (),
        device=_requires(filters),
    )


def _code(node: Node) -> Code:
    try:
        return Code(node.text().lower().strip("[]").replace("_", "-"))
    except ValueError:
        raise node.error(unknown("finding", node.text(), [code.value for code in Code])) from None


def _requires(table: Table) -> Requires:
    def listed(key: str) -> list[Node]:
        return table[key].items() if key in table else []

    return Requires(
        type=table["type"].choice("device type", DEVICE_TYPES) if "type" in table else None,
        vendor=tuple(map(_vendor, listed("vendor"))),
        arch=tuple(map(_arch, listed("arch"))),
        extensions=tuple(item.text() for item in listed("extensions")),
        memory=table["memory"].size() if "memory" in table else 0,
        labels=tuple(item.text() for item in listed("labels")),
        runtime=tuple(item.choice("runtime", RUNTIMES) for item in listed("runtime")),
    )


def _vendor(node: Node) -> str:
    """Any vendor is allowed, but a near miss of a known one would skip the entry for ever."""
    vendor = node.text().lower()
    if vendor not in _VENDORS and nearest(vendor, _VENDORS):
        raise node.error(unknown("vendor", node.text(), _VENDORS))
    return vendor


def _arch(node: Node) -> str:
    arch = node.text().lower()
    if misspelt := re.fullmatch(r"sm-?(\d.*)", arch):
        raise node.error(f"unknown architecture {arch!r}; did you mean 'sm_{misspelt[1]}'?")
    if re.search(r"[\s,;]", arch) or (arch.endswith("+") and not re.fullmatch(r"(sm_|gfx)[0-9a-f]+\+", arch)):
        raise node.expected('a name, a pattern or a lower bound, or a list of them: ["gfx9*", "sm_80+"]')
    return arch
