import shutil
from pathlib import Path

import pytest

from kernward.commands.step import observe_command
from kernward.commands.suites import Suites
from kernward.runner.runner import Runner, RunOptions
from kernward.suite.bundles import for_run
from kernward.suite.cases import collect

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def cmake(tool):
    for name in ("make", "g++"):
        tool(name)
    return tool("cmake")


@pytest.fixture(scope="session")
def sample(system_library):
    """The sources of a project with GoogleTest."""
    system_library("libgtest.a")
    return HERE / "project"


@pytest.fixture(scope="module")
def built(module_project, cmake, sample):
    """The sample project with every test of properties.cmake, built in `build`."""
    shutil.copytree(sample, module_project.root, dirs_exist_ok=True)
    shutil.copy(HERE / "properties.cmake", module_project.root / "more.cmake")
    assert module_project.run(cmake, "-B", "build", "-DSAMPLE_TESTS=ON").status == 0
    assert module_project.run(cmake, "--build", "build").status == 0
    return module_project


@pytest.fixture(scope="module")
def warm_runner(cpu, registry):
    with Runner([cpu], registry, RunOptions(steps=(Suites(), observe_command))) as runner:
        yield runner


@pytest.fixture
def run_suite(warm_runner, project):
    """Run the entry named `s` with these keys, in this process. Gives results by the tests' names."""

    def run(keys):
        file = project.write("regressions/suite.toml", f'[[entry]]\nname = "s"\n{keys}')
        cases = for_run(collect(file, warm_runner.registry), workers=1)
        return {case.name[2:-1]: warm_runner.run(case) for case in cases}

    return run


@pytest.fixture
def configure(project, cmake):
    """A project that compiles nothing, from the lines after its enable_testing()."""

    def write(text, *options):
        project.write("CMakeLists.txt", f"cmake_minimum_required(VERSION 3.16)\nproject(p NONE)\n{text}")
        assert project.run(cmake, "-B", "build", *options).status == 0

    return write
