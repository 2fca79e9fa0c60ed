"""The scaffold and the example, installed with pip and run as their users run them."""

import json
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest


@pytest.fixture
def python(project):
    """Runs Python in a scratch environment that sees this one's packages, and leaves them alone."""
    home = project.root / "env"
    venv.create(home, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    lines = (f"import site; site.addsitedir({folder!r})\n" for folder in site.getsitepackages())
    (packages / "outer.pth").write_text("".join(lines))

    def run(folder, *words):
        env = project.environment({"CUDA_VISIBLE_DEVICES": "", "ROCR_VISIBLE_DEVICES": ""})
        command = [home / "bin" / Path(sys.executable).name, "-m", *words]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=600)
        print(done.stdout, done.stderr)
        return done

    return run


INSTALL = ("pip", "install", "--no-index", "--no-build-isolation", "--no-cache-dir")
PYTEST = ("pytest", "-n", "auto", "--maxprocesses", "2")


def test_the_scaffold_passes_until_a_launch_argument_is_added(project, python, checkout):
    assert python(project.root, "kernward", "new-solver", "my-conv").returncode == 0
    package = project.root / "my-conv"
    assert python(package, *INSTALL, ".").returncode == 0
    done = python(package, *PYTEST, "--kw-require-all")
    assert done.returncode == 0
    assert "= 7 passed in" in done.stdout

    # Away from its sources, the installed copy is tested by entries that have never heard of it.
    entries = shutil.copy(checkout / "regressions/conv_features.toml", project.root)
    done = python(project.root, "pytest", entries, "-v", "--kw-solver", "my-conv")
    assert done.returncode == 0
    assert "-float-fwd-my-conv] PASSED" in done.stdout
    assert "taken by the solver my-conv" in python(project.root, "kernward", "new-solver", "MyConv").stderr

    solver = package / "src/my_conv/__init__.py"
    solver.write_text(solver.read_text().replace("=p.dilations[1])", "=p.dilations[1], extra=0)"))
    done = python(package, *PYTEST, "-k", "shapes or 14x14")
    assert done.returncode == 1
    assert "[arg-count] my_conv_fwd declares 19 arguments, the launch passes 20" in done.stdout
    assert "= 2 failed in" in done.stdout


def test_the_example_passes_and_its_tests_can_fail(project, python, checkout):
    package = Path(shutil.copytree(checkout / "examples/kernward-softmax", project.root / "softmax"))
    assert python(package, *INSTALL, "--editable", ".").returncode == 0
    done = python(package, *PYTEST, "--kw-require-all")
    assert done.returncode == 0
    assert "= 8 passed in" in done.stdout

    done = python(project.root, "kernward", "solvers", "--json", "softmax --rows 2 --columns 3")
    (row,) = json.loads(done.stdout)["solvers"]
    assert (row["name"], row["package"], row["applies"]) == ("RowSoftmax", "kernward-softmax", True)

    # The tutorial's own bug.
    kernel = package / "src/kernward_softmax/row_softmax.cl"
    kernel.write_text(kernel.read_text().replace(" - top", ""))
    done = python(package, "pytest", "-k", "shapes")
    assert done.returncode == 1
    assert "[mismatch]" in done.stdout
    assert "--scale 200.0" in done.stdout
