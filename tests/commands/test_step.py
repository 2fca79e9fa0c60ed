"""Command cases with real programs."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from kernward.commands.step import observe_command
from kernward.runner.runner import Runner, RunOptions
from kernward.suite.cases import collect
from kernward.suite.plugins import load_registry


@pytest.fixture(scope="module")
def runners(cpu):
    registry = load_registry()
    with (
        Runner([cpu], registry, RunOptions(steps=(observe_command,))) as running,
        Runner([], registry, RunOptions(steps=(observe_command,), check_only=True)) as checking,
    ):
        yield running, checking


@pytest.fixture
def run(runners, project):
    def result(command, keys="", check_only=False):
        file = project.write(
            "suite/one.toml", f'[[entry]]\nname = "one"\ncommand = {json.dumps(command)}\n{keys}'
        )
        runner = runners[check_only]
        (case,) = collect(file, runner.registry)
        return runner.run(case)

    return result


def shell(script):
    return ["sh", "-c", script]


def test_words_env_and_folders(run, project):
    script = """\
        #!/bin/sh
        cat "$1"; echo "$2|$MINE|$CUDA_VISIBLE_DEVICES"
        ls -A "$TMPDIR"; touch "$TMPDIR/x"; echo "$TMPDIR"
    """
    project.write("suite/bin/my test", script).chmod(0o755)
    project.write("suite/data.txt", "data\n")
    keys = 'args = "data.txt"\ncases = [["$HOME; *"]]\nenv = { MINE = "a b" }'
    first, second = (run(["bin/my test"], keys) for _ in range(2))
    data, words, scratch = first.output.splitlines()
    assert (first.outcome, first.verified, data, words) == ("passed", True, "data", "$HOME; *|a b|")
    assert not Path(scratch).exists()
    assert second.output.splitlines()[2] != scratch


@pytest.mark.parametrize(
    ("script", "keys", "headline"),
    [
        ("exit 3", "", "[command-failed] sh exited with status 3"),
        ("kill -SEGV $$", "", "[crash] sh died of SIGSEGV"),
        ("echo FAILED >&2", "fail_on = 'FAIL'", "[command-failed] the output of sh matches fail_on 'FAIL'"),
        ("echo OK FAIL", "fail_on = 'FAIL'\npass_on = 'OK'", "[command-failed] the output of sh matches"),
        ("echo no", "pass_on = ['^OK', '^PASS']", "[command-failed] the output of sh does not match pass_on"),
        ("echo OK; exit 1", "pass_on = 'OK'", "[command-failed] sh exited with status 1"),
        ("seq 500000", "fail_on = '^250000$'", "[command-failed] the output of sh matches"),
        ("echo PASS", "pass_on = ['^OK', '^PASS']\nfail_on = 'FAIL'", ""),
        ("cat", "", ""),
    ],
)
def test_how_a_program_ends(run, script, keys, headline):
    result = run(shell(script), keys)
    assert result.outcome == ("failed" if headline else "passed")
    assert not headline or f"[{result.primary.code}] {result.primary.message}".startswith(headline)


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        ("./absent", "suite/absent does not exist"),
        ("./plain", "is not executable"),
        ("../suite", "is a folder"),
        ("crlf", "crlf is not on PATH; write ./crlf"),
        ("./crlf", "the interpreter that it names is missing"),
        ("./bare", "nor a script with a #! line"),
    ],
)
def test_a_program_that_cannot_start(run, project, program, cause):
    project.write("suite/plain", "")
    project.write("suite/crlf", "#!/bin/sh\r\n").chmod(0o755)
    project.write("suite/bare", "true\n").chmod(0o755)
    finding = run(program).primary
    assert finding.code == "command-failed"
    assert cause in finding.message


def test_a_program_that_is_missing_is_not_the_failure_that_an_entry_expects(run):
    expecting = "expect = { finding = 'command-failed', reason = 'known' }"
    assert run("false", expecting).outcome == "expected"
    assert run("./absent", expecting).outcome == "failed"


def test_nothing_runs_under_check_only_or_on_an_unfit_device(run, project):
    checked = run("touch ran", check_only=True)
    assert (checked.outcome, checked.notes, checked.verified) == ("checked", (), False)
    assert run("touch ran", "check_only = true").outcome == "checked"
    assert run("touch ran", "requires = { arch = 'gfx908' }").outcome == "not-run"
    assert not (project.root / "suite/ran").exists()
    unbuilt = run("./absent", check_only=True)
    assert unbuilt.outcome == "checked"
    assert "absent does not exist" in unbuilt.notes[0]
    expecting = "trace = true\nexpect = { finding = 'arg-count', reason = 'known' }"
    assert run("true", expecting, check_only=True).outcome == "not-run"


def test_a_timeout_ends_the_group_and_endless_output_is_bounded(run, eventually, gone):
    result = run(shell("trap '' TERM; sleep 600 & echo $!; yes"), "timeout = 3\nfail_on = 'FAILED'")
    assert result.primary.code == "timeout"
    assert len(result.output) < 70_000
    eventually(lambda: gone(result.output.split()[0]))


def test_a_process_left_holding_the_pipe_neither_hangs_the_case_nor_survives(run, eventually, gone):
    result = run(shell("sleep 600 & echo $!"))
    assert result.outcome == "passed"
    eventually(lambda: gone(result.output))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_worker(project, ending, eventually, gone):
    script = "sleep 600 & sleep 0.2; echo $$ $! $TMPDIR > part; mv part started; wait"
    project.write("regressions/a.toml", f'[[entry]]\nname = "a"\ncommand = {json.dumps(shell(script))}')
    started = project.root / "regressions/started"
    with subprocess.Popen(
        [sys.executable, "-m", "pytest", "--kw-device=cpu"],
        cwd=project.root,
        env=project.environment(),
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as worker:
        eventually(started.exists)
        worker.send_signal(ending)
    *pids, scratch = started.read_text().split()
    eventually(lambda: all(map(gone, pids)) and not Path(scratch).exists())
