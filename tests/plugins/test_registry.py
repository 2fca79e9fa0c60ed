import sys
import textwrap

import pytest

from kernward import KernwardError
from kernward.suite.plugins import Origin, load_registry

PRELUDE = """
from kernward import Solver, hookimpl

class Mine(Solver):
    name = "Mine"
    op = "conv"
    def plan(self, request): ...

def variant(**attributes):
    return type("Variant", (Mine,), attributes)()
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Writes a module, and with `package` the metadata that pip would install beside it."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("KERNWARD_PLUGINS", raising=False)
    written = []

    def write(body, name="trial_plugin", package=None):
        (tmp_path / f"{name}.py").write_text(PRELUDE + textwrap.dedent(body))
        written.append(name)
        if package:
            info = tmp_path / f"{package}-1.2.dist-info"
            info.mkdir()
            (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.2\n")
            (info / "entry_points.txt").write_text(f"[kernward]\nsolvers = {name}\n")
        return name

    yield write
    for name in written:
        sys.modules.pop(name, None)


def returning(expression, hook="kernward_solvers"):
    return f"@hookimpl\ndef {hook}():\n    return {expression}\n"


def test_packages_are_found_by_entry_point_even_where_two_share_its_name(plugin, monkeypatch):
    plugin(returning("[variant(name='zeta'), Mine()]"), "first_plugin", package="acme")
    plugin(returning("iter([variant(name='Alpha')])"), "second_plugin", package="zenith")
    monkeypatch.setenv("KERNWARD_PLUGINS", "first_plugin")
    registry = load_registry()
    names = [solver.name for solver in registry.solvers_for("CONV")]
    assert [name for name in names if name in ("Alpha", "Mine", "zeta")] == ["Alpha", "Mine", "zeta"]
    assert registry.origin("MINE") == Origin("acme", "1.2")
    assert registry.packages.keys() >= {"acme", "zenith", "kernward"}
    assert "first_plugin" not in registry.packages


def test_the_variable_names_unpackaged_plugins_and_nothing_outlives_a_registry(plugin, monkeypatch):
    monkeypatch.setenv("KERNWARD_PLUGINS", f" {plugin(returning('[Mine()]'))} ,")
    assert load_registry().origin("Mine") == Origin("trial_plugin", "")
    monkeypatch.delenv("KERNWARD_PLUGINS")
    assert "Mine" not in load_registry().solvers


def test_an_unknown_name_gets_a_suggestion():
    registry = load_registry()
    with pytest.raises(KernwardError, match="did you mean 'Direct'"):
        registry.solver("drect")
    with pytest.raises(KernwardError, match="did you mean 'conv'"):
        registry.operation("conv2d")


def test_a_module_that_does_not_exist_is_named(monkeypatch):
    monkeypatch.setenv("KERNWARD_PLUGINS", "no_such_plugin")
    with pytest.raises(KernwardError, match=r"plugin 'no_such_plugin'.*PYTHONPATH"):
        load_registry()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("import absent_dependency", r"cannot be imported: ModuleNotFoundError.*trial_plugin\.py:11"),
        ("def (", "cannot be imported: SyntaxError"),
        ("raise SystemExit(3)", "cannot be imported: SystemExit"),
        ("", "it has no hook"),
        ("def kernward_solvers(): return []", "hook kernward_solvers: .*needs the decorator"),
        ("def kernward_solver(): return []", "needs the decorator .*the name kernward_solvers"),
        (returning("[]", "kernward_solver"), "unknown hook .*did you mean 'kernward_solvers'"),
        ("@hookimpl\ndef kernward_solvers(config): ...", "hook kernward_solvers: .*needs config"),
        ("@hookimpl(wrapper=True)\ndef kernward_solvers(): yield", "cannot be a wrapper"),
        (returning("1 / 0"), "hook kernward_solvers: it raised ZeroDivisionError"),
        (returning("None"), "returned None; expected a list"),
        (returning("Mine()"), "expected a list"),
        (returning("[Mine]"), r"return an instance, Mine\(\)"),
        (
            returning("[Mine()]", "kernward_operations"),
            "hook kernward_operations: .*not a kernward.Operation",
        ),
        (returning("[variant(name=None)]"), "has no `name`"),
        (returning("[variant(name='a b')]"), "goes into case ids"),
        (returning("[variant(name='None')]"), "where no solver applies"),
        (returning("[variant(name='direct')]"), r"already taken by plugin 'builtin' \(package kernward"),
        (returning("[Mine(), Mine()]"), "already taken"),
        (returning("[variant(op=None)]"), "has no `op`"),
        (returning("[variant(op='cnov')]"), "unknown operation 'cnov'; did you mean 'conv'"),
        (returning("[variant(family=3)]"), "family is 3"),
        (returning("[variant(requires={'type': 'gpu'})]"), "expected a kernward.Requires"),
        (returning("[variant(tunables=['tile'])]"), "expected a mapping"),
        (returning("[variant(tunables={'tile': 8})]"), "tunable tile is 8"),
        (returning("[variant(tunables={'tile': ()})]"), "tunable tile"),
        (returning("[variant(tunables={'tile': [(8, 8)]})]"), "tunable tile"),
    ],
)
def test_a_broken_plugin_is_named_with_its_package_and_the_cause(plugin, body, cause):
    plugin(body, package="acme")
    with pytest.raises(KernwardError, match=rf"plugin 'solvers' \(package acme 1\.2\).*{cause}"):
        load_registry()
