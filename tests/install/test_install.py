"""Kernward installed away from its checkout, from a wheel and from a git URL."""

import importlib.metadata
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PARTS = ("harness", "solvers", "kernels", "pyproject.toml", "README.md", ".gitignore")
ENTRIES = """
    [[entry]]
    name = "installed"
    op = "conv"
    args = "conv -n 1 -c 2 -H 3 -W 3 -k 2 -y 2 -x 2 -F 4"
    limits = "gfx908"
    env = { KERNWARD_VERIFY_ON = "device" }
"""
SWEEP = """
    [[entry]]
    name = "doubled"
    sweep = { n = [7, 64] }
    [entry.kernel]
    source = "doubled.cl"
    name = "doubled"
    global = [64]
    reference = "refs.py:doubled"
    args = [{ name = "y", access = "out", size = "n" }, { name = "x", access = "in", size = "n" },
            { name = "n", value = "n" }]
"""
DROPS_AN_ODD_TAIL = """
    __kernel void doubled(__global float* y, __global const float* x, int n) {
        int i = get_global_id(0);
        if (i < n / 2 * 2) y[i] = 2 * x[i];
    }
"""


@pytest.fixture(scope="module")
def repository(checkout, tmp_path_factory, tool):
    """The working tree as a repository of its own, so that uncommitted work is what is tested."""
    root = tmp_path_factory.mktemp("repository")
    for part in PARTS:
        (shutil.copytree if (checkout / part).is_dir() else shutil.copy)(checkout / part, root / part)
    git = [
        tool("git"),
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "commit.gpgsign=false",
    ]
    for words in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        subprocess.run([*git, *words], cwd=root, check=True, capture_output=True)
    return root


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_entries_and_a_sweep(project, repository, source):
    environment = project.root / "env"
    venv.create(environment, symlinks=True)
    python = environment / "bin/python"
    packages = Path(sysconfig.get_path("purelib", vars={"base": environment}))
    # The dependencies come from the running environment, whose own .pth files this does not read.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    what = f"git+{repository.as_uri()}"
    if source == "wheel":
        build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", project.root]
        subprocess.run(build, cwd=repository, check=True)
        (what,) = project.root.glob("*.whl")
    flags = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed", "--no-compile"]
    assert project.run(python, "-m", "pip", "install", *flags, what).status == 0
    assert str(packages) in project.run(python, "-c", "import kernward; print(kernward.__file__)").out

    project.write("regressions/installed.toml", ENTRIES)
    done = project.run(python, "-m", "pytest", "--kw-device=cpu", "--kw-html=report.html")
    assert done.status == 0
    assert "2 passed" in done.out
    assert "<script" in (project.root / "report.html").read_text()

    project.write("regressions/doubled.toml", SWEEP)
    project.write("regressions/doubled.cl", DROPS_AN_ODD_TAIL)
    project.write("regressions/refs.py", "def doubled(x):\n    return {'y': 2 * x}\n")
    swept = project.run(python, "-m", "pytest", "regressions/doubled.toml", "--kw-inputs=plain")
    assert swept.status == 1
    assert "1 failed, 1 passed" in swept.out
    assert "1 of 2 fail, only where n is 7" in swept.out


def test_every_package_that_the_source_imports_is_declared(checkout):
    """A package that happens to be installed here would hide a missing dependency."""
    project = tomllib.loads((checkout / "pyproject.toml").read_text())["project"]
    required = [*project["dependencies"], *project["optional-dependencies"]["cuda"], "markupsafe"]
    declared = {canonicalize_name(Requirement(line).name) for line in required}
    imported = {
        name
        for root in ("harness", "solvers")
        for file in (checkout / root).rglob("*.py")
        for name in re.findall(
            r"(?m)^\s*(?:from (?=\S+ import )|import (?=\S+(?: as \w+)?$))(\w+)", file.read_text()
        )
    }
    providers = importlib.metadata.packages_distributions()
    foreign = {name for name in imported & set(providers) if not name.startswith("kernward")}
    assert {"numpy", "elftools"} <= foreign
    assert [name for name in foreign if not declared & set(map(canonicalize_name, providers[name]))] == []
