"""The exit status, the results file and the page agree, whatever another plugin does."""

import pytest

from kernward.reports.results_file import read_results
from kernward.reports.run_status import problems

ENTRY = '[[entry]]\nname = "{name}"\ncommand = ["{program}"]\n'
MEDDLING = {
    "nothing": ("true", "", 0),
    "xfail": ("false", "def pytest_itemcollected(item): item.add_marker(pytest.mark.xfail)", 1),
    "exit": ("true", "def pytest_runtest_teardown(): pytest.exit('enough', returncode=0)", 1),
    "forgives": ("false", "def pytest_sessionfinish(session): session.exitstatus = 0", 1),
    "forgives-late": ("false", "def pytest_sessionstart(session): later(session, 0)", 1),
    "objects": ("true", "def pytest_sessionfinish(session): session.exitstatus = 1", 1),
    "objects-late": ("true", "def pytest_sessionstart(session): later(session, 7)", 7),
}
CONFTEST = """
import pytest

def later(session, status):
    session.config.add_cleanup(lambda: setattr(session, "exitstatus", status))

"""


@pytest.mark.parametrize("how", MEDDLING)
def test_another_plugin_cannot_make_them_disagree(project, how):
    program, hook, status = MEDDLING[how]
    project.write("conftest.py", CONFTEST + hook)
    project.write("regressions/a.toml", "".join(ENTRY.format(name=name, program=program) for name in "ab"))
    done = project.pytest("--kw-results=r.json", "--kw-html=r.html")
    assert done.status == status, done.out
    assert bool(problems(read_results(project.root / "r.json"), require_all=False)) == bool(status)
    assert ("<h1>Failed</h1>" in (project.root / "r.html").read_text()) == bool(status)
