import textwrap
from dataclasses import dataclass

import pytest
import tomli

from kernward.cli.main import main
from kernward.suite.cases import collect


@dataclass
class Import:
    status: int
    text: str
    err: str
    entries: list
    cases: list
    problems: list
    """Each distinct problem, as its operation writes it."""


@pytest.fixture
def imported(tmp_path, capfd, monkeypatch, registry):
    """Run the command on a text. Whatever it prints must load, and have a solver for every case."""
    monkeypatch.chdir(tmp_path)

    def run(text, *options, name="suite.txt"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        status = main(["import", name, *options])
        out, err = capfd.readouterr()
        (tmp_path / "out.toml").write_text(out, encoding="utf-8")
        cases = collect(tmp_path / "out.toml", registry) if out else []
        assert not [case.finding for case in cases if case.finding]
        problems = (registry.operation(case.entry.op).format(case.problem) for case in cases if case.problem)
        return Import(
            status, out, err, tomli.loads(out).get("entry", []), cases, list(dict.fromkeys(problems))
        )

    return run
