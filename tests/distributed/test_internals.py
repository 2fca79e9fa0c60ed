"""The private parts of pytest, xdist and execnet: they are where we expect, and only one file uses them."""

import ast
import inspect
import pkgutil
from pathlib import Path

import pytest

import kernward

HARNESS = Path(kernward.__file__).parent
MOVED = "{} has moved in this version: adapt kernward/distributed/internals.py, or cap the version"

CALLED = {
    "_pytest.junitxml:xml_key": None,
    "_pytest.junitxml:LogXML.node_reporter": "self report",
    "_pytest.junitxml:_NodeReporter.add_property": "self name value",
    "_pytest._io:TerminalWriter.width_of_current_line": None,
    "execnet:Gateway._rinfo": "self",
    "execnet:Gateway._send": "self msgcode",
    "execnet:Group._cleanup_atexit": "self",
    "execnet:Group._register": "self gateway",
    "execnet.gateway_base:ChannelFactory._local_close": "self id",
    "execnet.gateway_base:Message.GATEWAY_TERMINATE": None,
    "execnet.gateway_base:Popen2IO": "outfile infile execmodel",
    "execnet.gateway_bootstrap:bootstrap": "io spec",
    "execnet.gateway_io:popen_bootstrapline": None,
    "xdist.dsession:Interrupted": None,
    "xdist.dsession:DSession": "config",
    "xdist.dsession:DSession._handlefailures": "self rep",
    "xdist.dsession:DSession.worker_collectionfinish": "self node ids",
    "xdist.dsession:DSession.worker_errordown": "self node error",
    "xdist.dsession:DSession.worker_internal_error": "self node formatted_error",
    "xdist.dsession:DSession.worker_workerfinished": "self node",
    "xdist.dsession:DSession.worker_workerready": "self node workerinfo",
    "xdist.remote:WorkerInteractor.sendevent": "self name kwargs",
    "xdist.workermanage:Marker.END": None,
    "xdist.workermanage:NodeManager": "config",
    "xdist.workermanage:WorkerController": "nodemanager gateway config putevent",
    "xdist.workermanage:WorkerController.process_from_remote": "self eventcall",
    "xdist.workermanage:WorkerController.setup": "self",
    "xdist.workermanage:parse_tx_spec_config": "config",
}
"""With the parameters that need a value."""

MENTIONED = {
    "_pytest.cacheprovider:Cache": ("_cachedir", '_CACHE_PREFIX_VALUES = "v"'),
    "_pytest.terminal:TerminalReporter": ("self._tw", "self.currentfspath"),
    "execnet.gateway_base:BaseGateway": ("self._io", "self._error", "self._channelfactory"),
    "xdist.dsession:DSession": ("self.queue", "self._session", "self.nodemanager", '"terminaldistreporter"'),
    "xdist.plugin": ('"dsession"',),
    "xdist.remote": (
        *("self.item_index", '"logstart"', '"logfinish"', 'sendevent("testreport", data='),
        *('["exitstatus"]', '["shouldfail"]', '["shouldstop"]'),
        "workerinput, args, option_dict, change_sys_path = channel.receive()",
    ),
}
"""Attributes of instances and parts of messages, which only the source shows."""


def found(name):
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        pytest.fail(MOVED.format(name), pytrace=False)


@pytest.mark.parametrize("name", CALLED)
def test_a_private_name_is_where_it_is_expected(name):
    part = found(name)
    if CALLED[name]:
        needed = [one.name for one in inspect.signature(part).parameters.values() if one.default is one.empty]
        assert needed == CALLED[name].split(), MOVED.format(f"a parameter of {name}")


@pytest.mark.parametrize("name", MENTIONED)
def test_private_state_is_where_it_is_expected(name):
    source = inspect.getsource(found(name))
    for words in MENTIONED[name]:
        assert words in source, MOVED.format(f"{words} of {name}")


def private_uses(source):
    """Imports of private modules and, in a file that uses pytest or execnet, others' private attributes."""
    nodes = list(ast.walk(ast.parse(source)))
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    uses = [name for name in modules if name.startswith(("_pytest", "xdist", "execnet.", "pluggy."))]
    if {"pytest", "execnet", "kernward.distributed.internals"}.isdisjoint(modules):
        return uses
    names = []
    for node in nodes:
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self":
            names.append(node.attr)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "hasattr", "setattr"):
            names += [one.value for one in node.args[1:2] if isinstance(one, ast.Constant)]
    return uses + [name for name in names if name[0] == "_" and name[-1] != "_" and name != "_replace"]


def test_only_one_file_uses_private_parts():
    uses = {str(file.relative_to(HARNESS)): private_uses(file.read_bytes()) for file in HARNESS.rglob("*.py")}
    assert {"_pytest.junitxml", "xdist.dsession", "_rinfo", "_error"} <= {
        *uses.pop("distributed/internals.py")
    }
    assert {file: names for file, names in uses.items() if names} == {}
