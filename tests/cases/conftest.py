"""A toy operation, `copy -n N [-d DIRECTIONS] [--half] [--no-check]`, and three solvers for it."""

import sys
import textwrap
import types
from dataclasses import dataclass

import pytest

from kernward import KernwardError, Operation, Problem, ProblemError, Requires, Solver, Tensor, hookimpl
from kernward.suite.cases import collect
from kernward.suite.plugins import load_registry


@dataclass(frozen=True, kw_only=True)
class CopyProblem(Problem):
    n: int


class Copy(Operation):
    name = "copy"
    dtypes = ("float", "half", "int8")

    def parse(self, words, dtype):
        values, rest = {"-n": "1", "-d": "fwd"}, iter(words)
        for word in rest:
            if word not in ("-n", "-d", "--half", "--no-check", "copy"):
                raise ProblemError(f"unknown flag {word}", word)
            values[word] = next(rest) if word in ("-n", "-d") else True
        dtype = dtype or ("half" if "--half" in values else "float")
        return [
            CopyProblem(n=int(values["-n"]), dtype=dtype, direction=way, validate="--no-check" not in values)
            for way in values["-d"].split(",")
        ]

    def format(self, problem):
        return f"-n {problem.n} -d {problem.direction}"

    def label(self, problem):
        return f"n{abs(problem.n)}"

    def tensors(self, problem):
        return [Tensor(name="y", shape=(abs(problem.n),), dtype=problem.dtype, access="out")]

    def reference(self, problem, inputs):
        raise NotImplementedError


class Plain(Solver):
    name, op, family = "Plain", "copy", "plain"

    def why_not(self, problem):
        return "too long" if problem.n > 1000 else None

    def plan(self, request):
        raise NotImplementedError


class Pairs(Plain):
    name, family = "Pairs", "wide"
    requires = Requires(type="gpu")
    tunables = types.MappingProxyType({"tile": (8, 16), "order": ("row", "column")})

    def why_not(self, problem):
        return "odd length" if problem.n % 2 else None


class Shaky(Plain):
    name, family = "Shaky", ""

    def why_not(self, problem):
        if problem.n == 13:
            raise LookupError("unlucky")
        return False if problem.n == 17 else "never"


@pytest.fixture
def registry(monkeypatch):
    module = types.ModuleType("toy_plugin")
    module.kernward_operations = hookimpl(lambda: [Copy()])
    module.kernward_solvers = hookimpl(lambda: [Shaky(), Plain(), Pairs()])
    monkeypatch.setitem(sys.modules, "toy_plugin", module)
    monkeypatch.setenv("KERNWARD_PLUGINS", "toy_plugin")
    return load_registry()


@pytest.fixture
def cases(tmp_path, registry):
    """The cases of an entry `e` with these keys, which start on line 4."""

    def cases(keys, kind='op = "copy"'):
        path = tmp_path / "entries.toml"
        path.write_text(f'[[entry]]\nname = "e"\n{kind}\n{textwrap.dedent(keys)}')
        return collect(path, registry)

    return cases


@pytest.fixture
def refusal(cases, tmp_path):
    def refusal(keys):
        with pytest.raises(KernwardError) as caught:
            cases(keys)
        return str(caught.value).replace(f"{tmp_path}/entries.toml:", "")

    return refusal
