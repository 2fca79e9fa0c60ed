"""Fixtures that many tests share."""

import os
import shutil
import subprocess
import sys
import sysconfig
import textwrap
import time
import xml.etree.ElementTree as ET
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest


@pytest.fixture(scope="session", autouse=True)
def own_state(tmp_path_factory):
    """Keep the user's settings and state out. Workers share one home, for its compiled kernels."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("KERNWARD_", "MIOPEN_"))]:
            patch.delenv(name)
        # Or each of some thousand subprocesses would compile the harness again.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        patch.setenv("KERNWARD_HOME", str(shared / "kernward-home"))
        yield


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


@pytest.fixture(scope="session")
def tool():
    """The path of a program that a test needs. Where it is missing the test is skipped, or in CI fails."""

    def find(name):
        wheels = Path(sysconfig.get_path("platlib"), "nvidia", "cu13", "bin")
        found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:{wheels}")
        if not found:
            missing(name)
        if name == "nvcc":
            find("g++")  # Its host compiler.
        return found

    return find


@pytest.fixture(scope="session")
def system_library(tool):
    """The same for a library. Its plain `.so` comes with its headers."""

    def find(name):
        found = subprocess.check_output([tool("gcc"), f"-print-file-name={name}"], text=True).strip()
        if found == name:
            missing(name)
        return found

    return find


@pytest.fixture(scope="session")
def llvm(tool):
    return [tool(name) for name in ("clang", "llvm-mc", "ld.lld")]


@pytest.fixture(scope="session")
def system_pocl(system_library):
    """A C program's OpenCL loader does not see the PoCL wheel."""
    system_library("libOpenCL.so.1")
    if not Path(os.environ.get("OCL_ICD_VENDORS", "/etc/OpenCL/vendors"), "pocl.icd").exists():
        missing("the system's PoCL")


@pytest.fixture(scope="session")
def registry(own_state):
    from kernward.suite.plugins import load_registry

    return load_registry()


@pytest.fixture(scope="session")
def eventually():
    """Polls until a condition holds, and gives its value."""

    def wait(condition, what="a condition"):
        deadline = time.monotonic() + 300
        while not (value := condition()):
            assert time.monotonic() < deadline, f"waited in vain for {what}"
            time.sleep(0.05)
        return value

    return wait


@pytest.fixture(scope="session")
def gone():
    def has_ended(pid):
        try:
            return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return has_ended


@pytest.fixture(scope="session")
def cpu(own_state):
    """The CPU device. Tests stay off GPUs, since some of them hang or crash on purpose."""
    from kernward.runner.discovery import discover, select

    return select(discover(), ["cpu"])[0]


@pytest.fixture(scope="session")
def gpu(own_state):
    """The first GPU, for tests marked `gpu`. They never hang or crash a kernel on purpose."""
    from kernward.runner.discovery import discover, select

    return select(discover(), ["gpu"])[0]


@pytest.fixture(scope="session")
def run_entries(cpu, tmp_path_factory):
    """Run entries, given as text with their files, on one warm Runner. Gives results by case name."""
    from kernward.runner.runner import Runner
    from kernward.suite.cases import collect
    from kernward.suite.plugins import load_registry

    with Runner([cpu], load_registry()) as shared:

        def run(text, files=None, runner=shared):
            folder = Project(tmp_path_factory.mktemp("entries"))
            for name, content in (files or {}).items():
                folder.write(name, content)
            cases = collect(folder.write("entries.toml", text), runner.registry)
            return {case.name: runner.run(case) for case in cases}

        yield run


@dataclass
class Finished:
    """A process that has ended. For pytest, `outcomes` and `texts` hold its JUnit report by item name."""

    status: int
    out: str
    outcomes: dict
    texts: dict


class Project:
    """A user's folder, in which pytest and kernward run as real subprocesses."""

    def __init__(self, root):
        self.root = root
        self.env = {}

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def plugin(self, name, text):
        """Write a module and have Kernward load it."""
        self.write(f"plugins/{name}.py", text)
        self.env["PYTHONPATH"] = str(self.root / "plugins")
        self.env["KERNWARD_PLUGINS"] = ",".join(filter(None, (self.env.get("KERNWARD_PLUGINS"), name)))

    def environment(self, env=None):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        return {**inherited, "COLUMNS": "200", **self.env, **(env or {})}

    def run(self, *words, env=None, input=None):
        done = subprocess.run(
            list(map(str, words)),
            cwd=self.root,
            env=self.environment(env),
            input=input or "",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        print(done.stdout)
        return Finished(done.returncode, done.stdout, {}, {})

    def kernward(self, *words, env=None, input=None):
        return self.run(sys.executable, "-m", "kernward", *words, env=env, input=input)

    def pytest(self, *words, env=None):
        report = self.root / "junit.xml"
        report.unlink(missing_ok=True)
        # A developer's GPU is hidden, so that the default device is the CPU on every machine.
        env = {"CUDA_VISIBLE_DEVICES": "", "ROCR_VISIBLE_DEVICES": "", **(env or {})}
        finished = self.run(sys.executable, "-m", "pytest", f"--junitxml={report}", *words, env=env)
        for case in ET.parse(report).iter("testcase") if report.exists() else ():
            end = next((end for end in case if end.tag in ("failure", "error", "skipped")), None)
            name = case.get("name")
            finished.outcomes[name] = (
                "passed" if end is None else _OUTCOMES.get(end.get("type"), _OUTCOMES[end.tag])
            )
            finished.texts[name] = "" if end is None else end.text or end.get("message")
        return finished


_OUTCOMES = {"failure": "failed", "error": "error", "skipped": "skipped", "pytest.xfail": "xfailed"}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="module")
def module_project(tmp_path_factory):
    """For one costly run that several tests look at."""
    return Project(tmp_path_factory.mktemp("project"))


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).parent.parent
