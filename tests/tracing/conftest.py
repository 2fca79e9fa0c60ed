import os
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from kernward.model.devices import Limits
from kernward.runner.discovery import discover
from kernward.runner.supervisor import Pool
from kernward.tracing.judge import judge
from kernward.tracing.library import recording
from kernward.tracing.signatures import Signatures


@pytest.fixture(scope="session")
def build(tool, system_pocl, tmp_path_factory):
    """Compile one of the C files beside the tests, into a folder of its own."""

    def compiled(source, *flags, name=None):
        program = tmp_path_factory.mktemp("host") / (name or Path(source).stem)
        words = [tool("gcc"), Path(__file__).parent / source, "-o", program, *flags, "-pthread", "-ldl"]
        subprocess.run(words, check=True)
        return program

    return compiled


@pytest.fixture(scope="session")
def scenes(build):
    program = build("scenes.c", "-l:libOpenCL.so.1")
    (program.parent / "include").mkdir()
    (program.parent / "include/real.h").write_text("typedef float real;\n")
    return program


@pytest.fixture(scope="session")
def lenient(build):
    """The environment for a stand-in driver that accepts every call."""
    return {"LD_LIBRARY_PATH": str(build("lenient.c", "-shared", "-fPIC", name="libOpenCL.so.1").parent)}


@pytest.fixture(scope="session")
def signatures(own_state):
    with closing(Pool()) as pool:
        yield Signatures(discover, pool.child, 300)


@pytest.fixture(scope="session")
def trace(signatures):
    """Run a program in its own folder, and judge its record in this process."""

    def traced(*words, env=None, limits=None, watcher=None):
        with recording({**os.environ, "DEVICE": "cpu", **(env or {})}) as record:
            status = subprocess.run(words, env=record.env, cwd=Path(words[0]).parent, timeout=600).returncode
            return judge(record.folder, signatures, limits or Limits(), status, watcher)

    return traced
