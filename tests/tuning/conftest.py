import shutil
import sys
from pathlib import Path

import pytest

from kernward.runner.runner import Runner
from kernward.suite.plugins import load_registry
from kernward.tuning.queries import queries_for_line
from kernward.tuning.session import FindSession

SAMPLES = Path(__file__).with_name("samples")


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    """A copy of the sample plugin that tests may edit, with stores of its own."""
    folder = tmp_path_factory.mktemp("twice")
    shutil.copytree(SAMPLES, folder, dirs_exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setenv("KERNWARD_PLUGINS", "twice_plugin")
        patch.setenv("KERNWARD_HOME", str(folder / "home"))
        yield folder
    sys.modules.pop("twice_plugin", None)


@pytest.fixture(scope="module")
def session(plugin, cpu):
    with Runner([cpu], load_registry()) as runner:
        yield FindSession(runner, cpu)


@pytest.fixture
def ask(session):
    """A query for `twice -n N`. Each test takes an N of its own, and so starts with no records."""

    def query(n, solvers, env=""):
        return queries_for_line(f"{env} twice -n {n}", session.registry, solvers=solvers.split())[0]

    return query
