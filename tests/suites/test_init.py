"""`kernward init`, and the pipelines that it writes."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

import pytest
import yaml

from kernward.cli.installation import installed_path, installed_source
from kernward.cli.main import main

WORKFLOW = ".github/workflows/kernward.yml"
# Only Kernward is really installed. Its dependencies come from this environment, so no index is asked.
PYTHON3 = f"""\
#!/bin/sh
[ "$1 $2" = "-m venv" ] || exec {sys.executable} "$@"
{sys.executable} "$@" --without-pip
echo {sysconfig.get_path("purelib")} > "$(echo "$4"/lib/*/site-packages)/dependencies.pth"
for name in pip pytest; do
  printf '#!/bin/sh\\nexec "%s" -Pm %s "$@"' "$PWD/$4/bin/python" $name > "$4/bin/$name"
  chmod +x "$4/bin/$name"
done
"""
OFFLINE = {
    "PIP_NO_INDEX": "1",
    "PIP_NO_DEPS": "1",
    "PIP_IGNORE_INSTALLED": "1",
    "PIP_NO_BUILD_ISOLATION": "0",
}
# GitHub's side: `api` prints the next answer, and `run download` copies the stored baseline.
GH = """\
#!/bin/sh
echo "$1 $2" >> gh-calls
case "$1 $2" in
  api*) head -1 answers | tr ';' '\\n'; sed -i 1d answers ;;
  "run download") mkdir -p "$7" && cp stored.json "$7/nightly.json" ;;
esac
"""


@pytest.fixture
def here(project, monkeypatch):
    monkeypatch.chdir(project.root)
    return project


def files_in(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_the_first_entry_passes_and_unrelated_files_are_not_collected(here):
    here.write("tools/test_other.py", "raise SystemExit('collected')")
    here.write("regressions/first.cl", "mine")
    assert main(["init"]) == 0
    assert here.pytest().outcomes == {"first": "passed"}


@pytest.mark.parametrize(
    ("service", "file", "other"),
    [
        ("github", WORKFLOW, None),
        ("gitlab", ".gitlab-ci.yml", "kernward.gitlab-ci.yml"),
        ("jenkins", "Jenkinsfile", "Jenkinsfile.kernward"),
    ],
)
def test_nothing_is_overwritten_or_hidden(here, capsys, service, file, other):
    here.write(file, "theirs")
    here.write("pyproject.toml", "[tool.pytest.ini_options]\ntestpaths = ['tests']")
    here.write("regressions/theirs.toml", "theirs")
    before = files_in(here.root)
    for _ in range(2):
        assert main(["init", "--ci", service]) == 0
        after = files_in(here.root)
        assert before.items() <= after.items()
        assert after.keys() - before.keys() == {other} - {None}
    assert "pytest reads pyproject.toml: add regressions to `testpaths`" in capsys.readouterr().out


def test_a_missing_build_folder_is_refused_and_an_empty_suite_is_named(here, configure, capsys):
    assert main(["init", "--ctest", "build"]) == 2
    assert ("run `cmake -B " in capsys.readouterr().err, files_in(here.root)) == (True, {})
    configure("enable_testing()")
    assert main(["init", "--ctest", "build"]) == 0
    assert "ctest lists no tests" in capsys.readouterr().out


def test_a_folder_that_toml_cannot_name_leaves_no_file(here, capsys):
    build = Path("caf\udce9")
    build.mkdir()
    (build / "CTestTestfile.cmake").write_text("add_test(a true)")
    assert main(["init", "--ctest", str(build)]) == 2
    assert "rename the folder" in capsys.readouterr().err
    assert list(Path().iterdir()) == [build]


def test_the_source_is_where_this_copy_came_from(here, tool, monkeypatch):
    def git(*words):
        who = ["-c", "user.name=t", "-c", "user.email=t@example.invalid", "-c", "commit.gpgsign=false"]
        return subprocess.check_output([tool("git"), *who, *words], cwd=clone, text=True).strip()

    clone = here.write("vendor/my clone/README", "").parent
    record = here.write("site/kernward-0.1.0.dist-info/METADATA", "").parent
    (record / "METADATA").write_text(metadata.distribution("kernward").read_text("METADATA"))
    (record / "direct_url.json").write_text(json.dumps({"url": clone.as_uri(), "dir_info": {}}))
    monkeypatch.syspath_prepend(record.parent)
    git("init")
    git("commit", "--allow-empty", "-m", "One")
    git("remote", "add", "origin", "https://me:word@example.org/k.git")
    assert (installed_source(), installed_path()) == (None, "./vendor/my clone")
    git("update-ref", "refs/remotes/origin/main", "HEAD")
    assert installed_source() == f"git+https://example.org/k.git@{git('rev-parse', 'HEAD')}"


def test_every_workflow_passes_actionlint(here, configure, checkout, tool):
    configure("enable_testing()\nadd_test(a true)", "-DCMAKE_BUILD_TYPE=Release")
    assert main(["new-solver", "mine"]) == main(["init", "--ci", "github"]) == 0
    (here.root / WORKFLOW).rename("plain.yml")
    assert main(["init", "--ctest", "build", "--ci", "github", "--kernward-from", "../it's: here #1"]) == 0
    files = [WORKFLOW, "plain.yml", "mine/.github/workflows/ci.yml", checkout / "ci/github-actions.yml"]
    tool("shellcheck")  # actionlint passes the steps to it.
    assert here.run(tool("actionlint"), *files).status == 0


class Steps:
    """Runs a pipeline's shell steps in a project. `values` are what the service would work out."""

    def __init__(self, project):
        self.project, self.done = project, set()
        self.github = yaml.safe_load((project.root / WORKFLOW).read_text())
        self.gitlab = yaml.safe_load((project.root / ".gitlab-ci.yml").read_text())

    def of_github(self, name, **values):
        job = self.github["jobs"][name]
        for step in (step for step in job["steps"] if "run" in step):
            env = self.github["env"] | job.get("env", {}) | step.get("env", {})
            env = {key: "" if "${{" in str(value) else str(value) for key, value in env.items()}
            if step.get("name", "").startswith("Install") and step["run"] in self.done:
                continue
            done = self.shell(step["run"], env | {"KERNWARD_HOME": os.environ["KERNWARD_HOME"]} | values)
            if done.status:
                return done
            self.done.add(step["run"])
        return done

    def shell(self, script, env):
        assert "${{" not in script
        return self.project.run("bash", "-ec", script, env=env)


@pytest.fixture(scope="module")
def steps(module_project, cmake, sample, tmp_path_factory):
    """In a fresh copy of a project that `init` has set up, with no build folder and no Kernward on PATH."""
    first, fresh = module_project, type(module_project)(tmp_path_factory.mktemp("fresh"))
    shutil.copytree(sample, first.root, dirs_exist_ok=True)
    assert first.run(cmake, "-B", "build", "-DSAMPLE_TESTS=ON").status == 0
    source = f"--kernward-from={Path(__file__).parents[2]}"
    for service in ("github", "gitlab"):
        assert first.kernward("init", "--ctest", "build", "--ci", service, source).status == 0
    shutil.copytree(first.root, fresh.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("build"))
    for name, text in {"python3": PYTHON3, "gh": GH, "sleep": "#!/bin/sh", "dpkg": "#!/bin/sh"}.items():
        fresh.write(f"bin/{name}", text).chmod(0o755)
    folders = [fresh.root / "bin", Path(cmake).parent, "/usr/bin", "/bin"]
    fresh.env = OFFLINE | {"PATH": ":".join(map(str, folders)), "PYTEST_XDIST_AUTO_NUM_WORKERS": "0"}
    return Steps(fresh)


def test_the_workflows_steps_install_build_and_run_every_stage(steps):
    project = steps.project
    assert "6 checked only" in steps.of_github("check").out
    pushed = steps.of_github("push", STAGE="smoke", DEVICE="cpu")
    assert (pushed.status, "5 passed, 1 skipped" in pushed.out) == (0, True)
    for k in (1, 2):
        assert steps.of_github("nightly", DEVICE="cpu", LABEL="a", NAME=f"a{k}", SHARD=f"{k}/2").status == 0
        project.write(f"kernward-reports/shards/{k}.json", "").write_bytes(
            (project.root / f"kernward-reports/a{k}.json").read_bytes()
        )

    project.write("answers", "\n7\n")
    lost = steps.of_github("nightly-report", LABELS="a,b")
    assert (lost.status, "no results for the label b" in lost.out) == (1, True)
    first = steps.of_github("nightly-report", LABELS="a")
    assert (first.status, "::error::There is no baseline" in first.out) == (1, True)
    shutil.copy(project.root / "kernward-reports/nightly.json", project.root / "stored.json")
    assert "passed: nothing is slower" in steps.of_github("nightly-report", LABELS="a").out

    set_up = steps.gitlab[".kernward-gpu"]["before_script"]
    assert set_up[0] in steps.done
    assert steps.shell(steps.gitlab["kernward-check"]["script"][0], {}).status == 0


@pytest.mark.parametrize(
    ("answers", "cancels"),
    [
        (["queued a;queued b", "in_progress a;queued a;completed b"], False),
        (["queued a;queued b", "in_progress a;queued b", "completed a;queued b"], True),
    ],
)
def test_the_wait_ends_only_for_a_label_that_no_runner_serves(steps, answers, cancels):
    left, calls = steps.project.write("answers", "\n".join(answers)), steps.project.write("gh-calls", "")
    done = steps.of_github("nightly-watch", PATIENCE_MINUTES="2")
    assert (done.status, "run cancel" in calls.read_text(), left.read_text()) == (cancels, cancels, "")
    assert ("No runner has taken a job for: b" in done.out) == cancels
