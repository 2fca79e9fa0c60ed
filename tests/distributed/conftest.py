"""Real sshd servers on the loopback address, and a project whose runs can be watched and disturbed."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

PATIENCE = 300
MARK = "FLEET_TEST_MARK"
"""Every process of a run carries it in its environment, on nodes too."""


def wait_until(condition, what="a condition"):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.1)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    def __init__(self, folder, sshd):
        self.port, self.key, self._folder = free_port(), folder / "user key", folder
        settings = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": folder / "host",
            "AuthorizedKeysFile": folder / "user key.pub",
            "PidFile": "none",
            "StrictModes": "no",
            "UsePAM": "no",
            "PasswordAuthentication": "no",
            "PermitRootLogin": "prohibit-password",
        }
        config = folder / f"sshd-{self.port}"
        config.write_text("".join(f'{name} "{value}"\n' for name, value in settings.items()))
        self._process = psutil.Popen([sshd, "-D", "-e", "-f", config], stderr=subprocess.DEVNULL)
        wait_until(self._listens, "sshd")

    def _listens(self):
        assert self._process.poll() is None, "sshd did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def ssh(self, known_hosts="known", port=None):
        return (
            f"-F /dev/null -p {port or self.port} -i '{self.key}' -o IdentitiesOnly=yes "
            f"-o HostKeyAlias=node -o UserKnownHostsFile={self._folder / known_hosts} 127.0.0.1"
        )

    def signal(self, number):
        """Send it to everything that runs on this "host". None gets to see another's end."""
        everything = self._process.children(recursive=True)
        for sent in (signal.SIGSTOP, number):
            for process in everything:
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(sent)

    def close(self):
        self.signal(signal.SIGKILL)
        self._process.kill()
        self._process.wait()


@pytest.fixture(scope="session")
def keys(tmp_path_factory, tool):
    folder = tmp_path_factory.mktemp("keys")
    for name in ("host", "user key"):
        subprocess.run([tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    (folder / "known").write_text(f"node {(folder / 'host.pub').read_text()}")
    if os.getuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # Its service would have made it.
    return folder


@pytest.fixture(scope="module")
def servers(keys, tool):
    """Call it for a new server."""
    started = []

    def start():
        started.append(Server(keys, tool("sshd")))
        return started[-1]

    yield start
    for server in started:
        server.close()


_CONFTEST = """
import json, os, pathlib

def pytest_runtest_logreport(report):
    if report.when == "call" and "PYTEST_XDIST_WORKER" not in os.environ:
        with open(os.environ["FLEET_TEST_MARK"] + "/reports", "a") as log:
            print(json.dumps([report.nodeid, report.outcome, getattr(report, "kernward", [])]), file=log)
"""


class Site:
    """A project with kernel entries. `reports` reads what has reached the controller's hook."""

    wait_until, free_port = staticmethod(wait_until), staticmethod(free_port)

    def __init__(self, project):
        self.project, self.root = project, project.root
        self.scratch = self.root / ".scratch"
        self.scratch.mkdir()
        project.env |= {MARK: str(self.root), "CUDA_VISIBLE_DEVICES": "", "ROCR_VISIBLE_DEVICES": ""}
        project.env["POCL_DEVICES"] = "basic pthread"
        project.write("pytest.ini", "[pytest]\n")
        project.write("regressions/fill.cl", "__kernel void fill(__global int* y) { y[0] = 2; }")
        self.hooks("")

    def hooks(self, text):
        self.project.write("conftest.py", _CONFTEST + text)

    @staticmethod
    def entry(name, extra="", want=2, source="fill.cl", kernel=""):
        return (
            f'[[entry]]\nname = "{name}"\n{extra}\n[entry.kernel]\nsource = "{source}"\nname = "fill"\n'
            f'{kernel}\nglobal = [1]\nargs = [{{ name = "y", type = "int*", access = "out", size = 1'
            + (f", want = {json.dumps([want] if isinstance(want, int) else want)}" if want else "")
            + " }]\n"
        )

    @staticmethod
    def light(name, extra=""):
        """An entry that `--kw-check-only` checks without starting a child, for tests of scheduling alone."""
        return f'[[entry]]\nname = "{name}"\ncommand = "true"\n{extra}\n'

    def entries(self, *texts):
        self.project.write("regressions/all.toml", "".join(texts))

    def node(self, name, ssh=None, env=None, **more):
        env = {
            MARK: str(self.root),
            "TMPDIR": str(self.scratch),
            "KERNWARD_HOME": os.environ["KERNWARD_HOME"],
            "POCL_DEVICES": "basic pthread",
            "NODE": name,
            **{key: os.environ[key] for key in ("PYTHONPATH", "OCL_ICD_VENDORS") if key in os.environ},
            **(env or {}),
        }
        keys = {"name": name, "devices": "0", "workers": 1, **more} | ({"ssh": ssh} if ssh else {})
        lines = [f"{key} = {json.dumps(value)}" for key, value in keys.items() if value is not None]
        lines += (f"env.{key} = {json.dumps(value)}" for key, value in env.items())
        return "\n".join(["[[node]]", *lines, ""])

    def nodes(self, *texts):
        self.project.write("nodes.toml", "".join(texts))

    def pytest(self, *words, env=None):
        (self.root / "reports").unlink(missing_ok=True)
        return self.project.pytest(*words, env=env)

    def start(self, *words, stdout=subprocess.PIPE, env=None):
        return subprocess.Popen(
            [sys.executable, "-m", "pytest", *words],
            cwd=self.root,
            env=self.project.environment(env),
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def reports(self):
        """Each item's outcome and results, by name. It fails if an item was reported twice."""
        rows = [json.loads(line) for line in (self.root / "reports").read_text().splitlines()]
        by_name = {id.partition("::")[2]: (outcome, results) for id, outcome, results in rows}
        assert len(by_name) == len(rows)
        return by_name

    def processes(self):
        everyone = psutil.process_iter(["environ"])
        return [one for one in everyone if (one.info["environ"] or {}).get(MARK) == str(self.root)]

    def assert_nothing_is_left(self):
        wait_until(lambda: not self.processes(), "the run's processes to end")


@pytest.fixture
def site(project):
    return Site(project)


@pytest.fixture(scope="module")
def module_site(module_project):
    return Site(module_project)
