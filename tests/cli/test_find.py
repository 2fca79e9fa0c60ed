"""find, run, tune, precompile and db."""

import json
import shlex
import shutil
import sys

import pytest

from kernward.cli.main import main

LINE = "conv -n 16 -c 64 -H 56 -W 56 -k 64 -y 1 -x 1"


@pytest.fixture
def kernward(tmp_path, checkout, cpu, monkeypatch, capsys):
    """Run a command on the CPU, with the sample plugin and an empty home: its status, stdout and stderr."""
    shutil.copytree(checkout / "tests/tuning/samples", tmp_path / "plugin")
    monkeypatch.syspath_prepend(tmp_path / "plugin")
    monkeypatch.setenv("KERNWARD_PLUGINS", "twice_plugin")
    monkeypatch.setenv("KERNWARD_HOME", str(tmp_path / "home"))
    monkeypatch.setattr("kernward.cli.lines.discover", lambda keep: [cpu])
    yield lambda *words: (main(list(map(str, words))), *capsys.readouterr())
    sys.modules.pop("twice_plugin", None)


def test_find_gives_miopens_key_and_one_shape_for_any_number_of_directions(kernward):
    status, out, _ = kernward("find", f"MIOPEN_FIND_MODE=fast {LINE} -F 1", "--json")
    found = json.loads(out)
    assert (status, found["key"], found["more"]) == (
        0,
        "64-56-56-1x1-64-56-56-16-0x0-1x1-1x1-0-NCHW-FP32-F",
        [],
    )
    assert {"name", "time_ms", "workspace_bytes"} <= set(found["solvers"][0])
    found = json.loads(kernward("find", "--json", "MIOPEN_FIND_MODE=fast", *LINE.split())[1])
    assert [one["key"][-1] for one in (found, *found["more"])] == ["F", "B", "W"]


def test_find_prints_the_ranking_the_broken_and_where_the_time_went(kernward):
    status, out, _ = kernward("find", "twice -n 8", "--solver", "Quick,Wrong")
    assert status == 1
    for text in ("Quick", "[mismatch]", "solver Wrong", "find-db miss", "cache miss", "copy", "not counted"):
        assert text in out


def test_run_takes_a_pasted_line_and_logs_one_that_replays_it(kernward, monkeypatch):
    monkeypatch.setenv("MIOPEN_ENABLE_LOGGING_CMD", "1")
    pasted = (
        "miopenConvolutionForward: MIOPEN_DEBUG_FIND_ONLY_SOLVER=55 ./bin/MIOpenDriver conv -n 1 -c 2 -k 2"
    )
    status, out, log = kernward("run", pasted, "--solver", "Direct")
    assert (status, out.split()[:4]) == (0, ["passed", "fwd", "Direct", "verified"])
    assert "left out MIOPEN_DEBUG_FIND_ONLY_SOLVER=55" in log
    assert kernward(*shlex.split(log.partition("command: kernward")[2]))[:2] == (0, out)


def test_run_fails_on_a_finding(kernward):
    status, out, _ = kernward("run", "twice -n 8", "--solver", "Treacherous", "--param", "fault=1")
    assert (status, "[mismatch]" in out) == (1, True)


def test_a_solver_that_hangs_is_ended(kernward):
    status, out, _ = kernward("find", "twice -n 8", "--solver", "Sleeping", "--timeout", "0.5", "--json")
    assert (status, [one["code"] for one in json.loads(out)["failures"]]) == (1, ["timeout"])


def test_tuned_stores_ship_to_another_machine(kernward, tmp_path, monkeypatch):
    monkeypatch.setenv("KERNWARD_FIND_ONLY_SOLVER", "Tunable")
    (tmp_path / "configs.txt").write_text("# favourites\r\n\r\ntwice \\\r\n -n 8\r\n", "utf-16")
    assert kernward("precompile", tmp_path / "configs.txt")[0] == 0
    status, out, _ = kernward("db", "check", "--strict")
    assert (status, "no tuning record" in out) == (1, True)
    status, out, _ = kernward("tune", "twice -n 8", "--budget", "600")
    assert (status, "with spin=0" in out) == (0, True)
    assert json.loads(kernward("tune", "twice -n 8", "--json")[1])["tunings"][0]["status"] == "stored"
    assert kernward("db", "export", tmp_path / "stores.zip")[0] == 0

    monkeypatch.setenv("KERNWARD_HOME", str(tmp_path / "elsewhere"))
    monkeypatch.syspath_prepend((tmp_path / "plugin").rename(tmp_path / "installed"))
    assert kernward("db", "import", tmp_path / "stores.zip")[0] == 0
    assert kernward("db", "check", "--strict")[0] == 0
    found = json.loads(kernward("find", "MIOPEN_FIND_MODE=normal twice -n 8", "--json")[1])
    assert (found["compiles"], found["solvers"][0]["params"]) == (0, {"spin": 0})
    assert json.loads(kernward("run", "twice -n 8", "--json")[1])["results"][0]["params"] == {"spin": 0}

    (tmp_path / "installed/twice.h").write_text("#define FACTOR (1.0f + 1.0f)\n")
    status, out, _ = kernward("db", "check", "--prune")
    assert (status, out.splitlines()[-1].endswith(": 2 stale")) == (1, True)
    assert "no records" in kernward("db", "check")[1]
    assert kernward("db", "check", "--strict")[0] == 1


def test_what_is_precompiled_from_entries_holds_for_every_caller(kernward, tmp_path):
    (tmp_path / "entries.toml").write_text(
        """
        [[entry]]
        name = "lenient"
        op = "twice"
        args = "twice -n 8"
        tolerance = 1e6
        limits = { work_group = 16 }
        env = { KERNWARD_FIND_ONLY_SOLVER = "Quick;Wrong", ITS_OWN = "a 'b'" }
        """
    )
    (found,) = json.loads(kernward("precompile", tmp_path / "entries.toml", "--json")[1])["problems"]
    assert [one["name"] for one in found["solvers"]] == ["Quick"]
    assert [(one["name"], one["code"]) for one in found["failures"]] == [("Wrong", "mismatch")]
    assert kernward("db", "check", "--strict")[0] == 0


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["find"], "no command line"),
        (["find", "conv -n 0"], "-n takes a whole number"),
        (["find", "pool -n 1 -c 3 -H 8 -W 8"], "pool"),
        (["find", LINE, "--jsno"], "'--jsno' is no option"),
        (["find", LINE, "--solver", "Drect"], "did you mean 'Direct'"),
        (["run", f"KERNWARD_FIND_ONLY_SOLVER=Drect {LINE}"], "did you mean 'Direct'"),
        (["run", LINE, "--solver", "ImplicitGemmMma"], "half values only"),
        (["run", LINE, "--param", "tile_m=7"], "32, 64, 128"),
        (["run", LINE, "--device", "nonesuch"], "no device matches"),
        (["tune", LINE, "--solver", "Direct"], "declares no parameters"),
        (["precompile", "missing.txt"], "missing.txt: cannot be read"),
    ],
)
def test_bad_input_is_named(kernward, words, complaint):
    status, _, error = kernward(*words)
    assert (status, complaint in error) == (2, True), error
