import json
import os
import subprocess
import sys
import tomllib
from importlib import metadata

import pytest
import yaml

from kernward import KernwardError
from kernward.cli.installation import given_source, installed_source
from kernward.cli.main import main
from kernward.cli.new_solver import names_for


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("typed", "package", "type"),
    [
        ("MyConv", "my-conv", "MyConv"),
        ("my-conv", "my-conv", "MyConv"),
        ("my_conv", "my-conv", "MyConv"),
        ("myconv", "myconv", "Myconv"),
        ("FFTConv3D", "fft-conv3d", "FFTConv3D"),
        ("Conv3x3Fast", "conv3x3-fast", "Conv3x3Fast"),
        ("kernel", "kernel", "KernelSolver"),
    ],
)
def test_names_are_taken_as_typed(typed, package, type):
    names = names_for(typed)
    assert (names.solver, names.package, names.type) == (typed, package, type)
    assert names.module == package.replace("-", "_")


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        *((bad, "cannot name") for bad in ("", "3x3", "a b", "../up", "a--b", "a_", "é", "a\n", "a" * 41)),
        *((word, "reserved") for word in ("class", "None", "tests")),
        ("implicit-gemm", "the solver ImplicitGemm of kernward"),
        ("Yaml", "the Python module yaml"),
        ("pytest-xdist", "the installed package pytest-xdist"),
        ("json", "the Python module json"),
        ("KernwardSolvers", "the Python module kernward_solvers"),
    ],
)
def test_bad_and_taken_names_are_refused(typed, cause, tmp_path, capsys):
    assert main(["new-solver", typed]) == 2
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_nothing_is_overwritten(tmp_path, capsys):
    assert main(["new-solver", "mine"]) == 0
    (tmp_path / "mine/README.md").write_text("edited")
    (tmp_path / "file").write_text("kept")
    for folder in ("mine", "file", "file/inside"):
        assert main(["new-solver", "mine", "--folder", folder]) == 2
        assert folder in capsys.readouterr().err
    assert (tmp_path / "mine/README.md").read_text() == "edited"
    assert (tmp_path / "file").read_text() == "kept"


def test_a_new_repository_counts_as_empty(tmp_path):
    (tmp_path / ".git").mkdir()
    assert main(["new-solver", "mine", "--folder", "."]) == 0
    assert (tmp_path / "src/mine/mine_fwd.cl").exists()


def test_it_is_typed_and_passes_ruff_whatever_its_name(tmp_path, checkout, project):
    names = ["W" * 40, "plan", "l"]
    for name in names:
        assert main(["new-solver", name]) == 0
    rules = tomllib.loads((checkout / "pyproject.toml").read_text())["tool"]["ruff"]["lint"]["select"]
    assert project.run(sys.executable, "-m", "ruff", "check", "--select", ",".join(rules)).status == 0
    assert project.run(sys.executable, "-m", "ruff", "format", "--check").status == 0
    typed = [tmp_path / "plan", checkout / "examples/kernward-softmax"]
    folders = [*(folder / "src" for folder in typed), typed[0] / "tests"]
    assert project.run(sys.executable, "-m", "mypy", "--strict", *folders).status == 0


@pytest.mark.parametrize("language", ["cuda", "hip"])
def test_a_cxx_package_is_checked_with_no_gpu(language, project, tool):
    tool("hipcc")
    assert main(["new-solver", "Mine", "--language", language, "--folder=."]) == 0
    project.env |= {"PYTHONPATH": "src", "KERNWARD_PLUGINS": "mine"}
    assert project.run(sys.executable, "-m", "ruff", "format", "--check").status == 0
    (job,) = yaml.safe_load((project.root / ".github/workflows/ci.yml").read_text())["jobs"].values()
    words = job["steps"][-1]["run"].split()
    assert "--kw-check-only" in words
    done = project.pytest(*(word for word in words if word.startswith("--kw")))
    assert done.status == 0
    assert "passed" in done.outcomes.values()
    module = project.root / "src/mine/__init__.py"
    module.write_text(module.read_text().replace("groups=p.groups", "groups=p.groups, extra=0"))
    assert "[arg-count]" in project.pytest("--kw-check-only", "regressions").out


def ci_job(tmp_path, *options):
    assert main(["new-solver", "mine", *options]) == 0
    return yaml.safe_load((tmp_path / "mine/.github/workflows/ci.yml").read_text())["jobs"]["test"]


def test_pip_is_never_sent_to_an_index_for_kernward(tmp_path):
    job = ci_job(tmp_path, "--kernward-from", "../it's: here #1")
    assert job["env"]["KERNWARD_SOURCE"] == "../it's: here #1"
    settings = tomllib.loads((tmp_path / "mine/pyproject.toml").read_text())
    assert settings["project"]["dependencies"] == []
    assert settings["build-system"]["requires"] == ["hatchling"]

    script = next(step["run"] for step in job["steps"] if "pip" in step.get("run", ""))
    for source, asked in {"": "", "kernward": "", "./a b": "install|./a b|install|.|"}.items():
        done = subprocess.run(
            ["bash", "-ec", f'pip() {{ printf "%s|" "$@"; }}\n{script}'],
            env={**os.environ, "KERNWARD_SOURCE": source},
            capture_output=True,
            text=True,
        )
        assert (done.stdout, done.returncode == 0) == (asked, bool(asked))


@pytest.mark.parametrize(
    ("given", "source"),
    [
        ("kernward", "./kernward"),
        ("/opt/kernward", "/opt/kernward"),
        ("https://example.org/kernward.git@v1", "git+https://example.org/kernward.git@v1"),
        ("git+ssh://git@example.org/kernward", "git+ssh://git@example.org/kernward"),
        ("git@example.org:gpu/kernward.git", "git+ssh://git@example.org/gpu/kernward.git"),
    ],
)
def test_sources_are_spelled_for_pip(given, source):
    assert given_source(given) == source


@pytest.mark.parametrize(
    "given", ["", "a\nb", "ftp://example.org/k", "https://me:word@example.org/k", "${{ x }}"]
)
def test_bad_sources_are_refused(given):
    with pytest.raises(KernwardError, match="--kernward-from"):
        given_source(given)


def test_ci_installs_the_commit_that_this_installation_came_from(tmp_path, monkeypatch):
    record = tmp_path / "site/kernward-0.1.0.dist-info"
    record.mkdir(parents=True)
    for name in ("METADATA", "entry_points.txt"):
        (record / name).write_text(metadata.distribution("kernward").read_text(name))
    monkeypatch.syspath_prepend(record.parent)
    assert installed_source() is None

    origin = {"url": "https://me:word@example.org/k.git", "vcs_info": {"vcs": "git", "commit_id": "abc123"}}
    (record / "direct_url.json").write_text(json.dumps(origin))
    assert ci_job(tmp_path)["env"]["KERNWARD_SOURCE"] == "git+https://example.org/k.git@abc123"
