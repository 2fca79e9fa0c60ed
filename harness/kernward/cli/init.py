"""`kernward init`: pytest's configuration, a first entry and a pipeline, in the user's own project."""

import argparse
import json
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from kernward.cli.installation import given_source, installed_path, installed_source
from kernward.cli.main import Exit
from kernward.cli.pipelines import Pipeline, render
from kernward.messages import counted
from kernward.model.errors import KernwardError
from kernward.suite import ctest

_TEMPLATES = Path(__file__).with_name("project")
_ENTRIES = Path("regressions")
_PIPELINE_FILES = {
    "github": (".github/workflows/kernward.yml", ""),
    "gitlab": (".gitlab-ci.yml", "kernward.gitlab-ci.yml"),
    "jenkins": ("Jenkinsfile", "Jenkinsfile.kernward"),
}
"""The usual name, and that for a project which has another pipeline there."""
_FIRST_RUN = {
    "github": "set the repository variable GPU_RUNNER to your GPU runners' label, "
    "and run the workflow once by hand with new-baseline",
    "gitlab": "put your GPU runners' tags in it, add a schedule, and run a pipeline once with NEW_BASELINE=1",
    "jenkins": "put your agents' labels in it, and build once with NIGHTLY and BASELINE=none",
}
_PYTEST_FILES = {
    **dict.fromkeys(("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"), ""),
    "pyproject.toml": "[tool.pytest",
    "tox.ini": "[pytest]",
    "setup.cfg": "[tool:pytest]",
}
"""In pytest's order, each with the section that makes it pytest's."""
_PACKAGES = {"libgtest-dev": ("GTest_DIR", "GTEST_LIBRARY"), "ocl-icd-opencl-dev": ("OpenCL_LIBRARY",)}
"""With the cache entries that show that a build uses them."""


def configure_init(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ctest", type=Path, metavar="BUILD", help="run the tests of this CMake build folder"
    )
    parser.add_argument("--ci", type=str.lower, choices=_PIPELINE_FILES, help="also write a pipeline")
    parser.add_argument(
        "--kernward-from",
        metavar="URL|PATH",
        help="where the pipeline installs Kernward from (default: where this installation came from)",
    )


def run_init(args: argparse.Namespace) -> Exit:
    advice: list[str] = []
    files = _pytest_files(advice)
    build = args.ctest and Path(os.path.relpath(os.path.realpath(args.ctest)))
    files |= _ctest_entry(build, advice) if build else _first_entry()
    given = None if args.kernward_from is None else given_source(args.kernward_from)
    if args.ci:
        files |= _pipeline(args.ci, given or installed_source() or installed_path(), build, advice)
    for path, text in files.items():
        print(f"{_write(path, text)} {path}")
    print("", *advice, "Next: pytest -n auto", sep="\n")
    return Exit.OK


def _template(name: str) -> str:
    return (_TEMPLATES / name).read_text(encoding="utf-8")


def _text(path: Path) -> str | None:
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return None


def _pytest_files(advice: list[str]) -> dict[Path, str]:
    """A new pytest.ini would hide a configuration that the project has."""
    for name, section in _PYTEST_FILES.items():
        if (text := _text(Path(name))) is not None and section in text:
            if not re.search(rf"(?s)testpaths.*{_ENTRIES}", text):
                advice.append(f"pytest reads {name}: add {_ENTRIES} to `testpaths` there.")
            return {}
    return {Path("pytest.ini"): _template("pytest.ini.in")}


def _first_entry() -> dict[Path, str]:
    if any(_ENTRIES.rglob("*.toml")):
        return {}
    # A kernel file that is there already is not the one that the entry describes.
    stems = (f"first{number or ''}" for number in range(1000))
    stem = next(stem for stem in stems if not os.path.lexists(_ENTRIES / f"{stem}.cl"))
    entry = _template("first.toml").replace("first.cl", f"{stem}.cl")
    return {_ENTRIES / f"{stem}.cl": _template("first.cl"), _ENTRIES / f"{stem}.toml": entry}


def _ctest_entry(build: Path, advice: list[str]) -> dict[Path, str]:
    ctest.require_configured(build.absolute())
    if not str(build).isprintable():
        raise KernwardError(
            f"an entry cannot name {str(build)!r}, which is not plain text; rename the folder"
        )
    keys = {"ctest": os.path.relpath(build, _ENTRIES.resolve())}
    if config := _configuration(build):
        keys["config"] = config
    try:
        advice.append(f"CTest lists {counted(len(ctest.list_tests(build.resolve(), config)), 'test')}.")
    except KernwardError as error:
        advice.append(f"pytest will fail for now: {error}.")
    lines = "\n".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items())
    return {_ENTRIES / "ctest.toml": _template("ctest.toml.in").replace("{keys}", lines)}


def _configuration(build: Path) -> str:
    """Of a generator that has several: the one with the most programs built."""
    choices = ctest.cache_entry(build.resolve(), "CMAKE_CONFIGURATION_TYPES").split(";")
    built = {one: sum(bool(test.words) for test in ctest.ask(build.resolve(), one)) for one in choices if one}
    return max(built, key=built.__getitem__, default="")


def _pipeline(service: str, source: str | None, build: Path | None, advice: list[str]) -> dict[Path, str]:
    pipeline = Pipeline(source=source)
    if build:
        packages = (*pipeline.packages, "cmake", *_packages(build.resolve()))
        pipeline = Pipeline(source=source, packages=packages, build=_build_commands(build.resolve()))
    if any("${{" in line or not line.isprintable() for line in (source or "", *pipeline.build)):
        raise KernwardError(
            "a pipeline cannot hold a path with ${{ or a control character; rename the folder"
        )
    name, other = _PIPELINE_FILES[service]
    if other and "KERNWARD_SOURCE" not in (_text(Path(name)) or "KERNWARD_SOURCE"):
        advice.append(f"{name} is another pipeline: include {other} there, or give it a job of its own.")
        name = other
    advice.append(f"For {name}, {_FIRST_RUN[service]}.")
    if source is None:
        advice.append("Set its KERNWARD_SOURCE to Kernward's git URL (git+https://...).")
    elif source.startswith("/"):
        advice.append(
            f"It installs Kernward from {source}. If the runners lack that path, "
            "put a git URL in its KERNWARD_SOURCE."
        )
    return {Path(name): render(service, pipeline)}


def _packages(build: Path) -> Iterator[str]:
    for package, entries in _PACKAGES.items():
        if any(ctest.cache_entry(build, entry).startswith("/usr/") for entry in entries):
            yield package


def _build_commands(build: Path) -> tuple[str, ...]:
    """With this build's type, and its switches for tests, which many projects leave off by default."""
    tree, config = ctest.build_tree(build), _configuration(build)
    source = os.path.relpath(Path(ctest.cache_entry(build, "CMAKE_HOME_DIRECTORY")).resolve())
    cache = _text(tree / "CMakeCache.txt") or ""
    switches = re.findall(r"(?mi)^((?:\w*_)?TEST\w*):(?:BOOL|UNINITIALIZED)=(?:ON|TRUE|YES|1)$", cache)
    kind = config or ctest.cache_entry(build, "CMAKE_BUILD_TYPE")
    options = [f"-DCMAKE_BUILD_TYPE={kind}"] * bool(kind) + [f"-D{name}=ON" for name in switches]
    folder = os.path.relpath(tree)
    return (
        shlex.join(["cmake", "-S", source, "-B", folder, *options]),
        shlex.join(["cmake", "--build", folder, *["--config", config] * bool(config)])
        + ' --parallel "$(nproc)"',
    )


def _write(path: Path, text: str) -> str:
    """What became of the file."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(path):
            return "kept " if _text(path) == text else "kept, though it differs from what init would write:"
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise KernwardError(f"cannot write {error.filename or path}: {error.strerror}") from None
    return "wrote"
