"""`kernward new-solver`: a new package's names, where it installs Kernward from, and its files."""

import argparse
import builtins
import keyword
import re
import shlex
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from importlib import metadata, util
from pathlib import Path

import jinja2

import kernward
from kernward.cli.installation import given_source, installed_source
from kernward.cli.main import Exit
from kernward.cli.pipelines import Pipeline, render
from kernward.model.errors import KernwardError
from kernward.suite.plugins import NO_SOLVER, Registry, load_registry

_LONGEST = 40
_VALID = re.compile(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*")
_WORD_BREAK = re.compile(r"[-_]|(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_RESERVED = (NO_SOLVER, "conftest", "regressions", "src", "tests")
_IN_SCOPE = {*kernward.__all__, *dir(builtins), "ConvProblem", "MappingProxyType", "Path", "KERNEL"}
"""What the solver's class must not hide in its module."""
_SUFFIXES = {"opencl": "cl", "cuda": "cu", "hip": "hip"}
_TEMPLATE = Path(__file__).with_name("template")


def configure_new_solver(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the solver's name, such as MyConv, my-conv or my_conv")
    parser.add_argument(
        "--language",
        type=str.lower,
        choices=_SUFFIXES,
        default="opencl",
        help="the kernel's (default: opencl)",
    )
    parser.add_argument("--folder", type=Path, help="a new or empty folder for the package (default: ./NAME)")
    parser.add_argument(
        "--kernward-from",
        metavar="URL|PATH",
        help="where the package's CI installs Kernward from (default: this installation's git URL, if any)",
    )


def run_new_solver(args: argparse.Namespace) -> Exit:
    names = names_for(args.name)
    source = installed_source() if args.kernward_from is None else given_source(args.kernward_from)
    require_free(names, load_registry())
    folder, files = args.folder or Path(names.solver), package_files(names, source, args.language)
    write_package(folder, files)
    print(f"Wrote the solver {names.solver} to {folder}:", *files, sep="\n  ")
    print("\nNext:", f"cd {shlex.quote(str(folder))}", "pip install -e .", "pytest -n auto", sep="\n  ")
    if args.language != "opencl":
        needs = "Kernward's `cuda` extra" if args.language == "cuda" else "hipcc"
        print(f"\nIt needs {needs}. With no GPU, add --kw-check-only.")
    if source:
        print(f"\nIts CI installs Kernward from {source}")
    else:
        print(
            "\nFor its CI, set the repository variable KERNWARD_SOURCE to Kernward's git URL (git+https://...)."
        )
    return Exit.OK


@dataclass(frozen=True, kw_only=True)
class Names:
    solver: str
    """As it was typed."""
    package: str
    module: str
    type: str


def names_for(typed: str) -> Names:
    if len(typed) > _LONGEST or not _VALID.fullmatch(typed):
        raise KernwardError(
            f"{typed[: 2 * _LONGEST]!r} cannot name a solver: use up to {_LONGEST} ASCII letters and digits, "
            "starting with a letter and perhaps joined by - or _, as in MyConv or my-conv"
        )
    words = _WORD_BREAK.split(typed)
    module, camel = "_".join(words).lower(), "".join(word[0].upper() + word[1:] for word in words)
    if keyword.iskeyword(module) or module in _RESERVED:
        raise KernwardError(f"{typed!r} cannot name a solver: {module} is a reserved word")
    return Names(
        solver=typed,
        package=module.replace("_", "-"),
        module=module,
        type=f"{camel}Solver" if camel in _IN_SCOPE or len(camel) == 1 else camel,
    )


def require_free(names: Names, registry: Registry) -> None:
    """Installing the package must replace nothing, and hide nothing."""
    if owner := _owner(names, registry):
        raise KernwardError(f"the name {names.solver!r} is taken by {owner}; choose another")


def _owner(names: Names, registry: Registry) -> str | None:
    for name in registry.solvers:
        if _bare(name) == _bare(names.solver):
            return f"the solver {name} of {registry.origin(name)}"
    if installed := next(iter(metadata.distributions(name=names.package)), None):
        return f"the installed package {installed.name} {installed.version}"
    # A plain folder on the path is found too, with no origin, and would give way to the package.
    if names.module in sys.stdlib_module_names or getattr(util.find_spec(names.module), "origin", None):
        return f"the Python module {names.module}"
    return None


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def package_files(names: Names, source: str | None, language: str = "opencl") -> dict[Path, str]:
    """Each file's text, by its path in the package. A template's path has `module` and `suffix` in it."""
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined, keep_trailing_newline=True)
    values = asdict(names) | {"language": language, "suffix": _SUFFIXES[language]}
    pipeline = Pipeline(
        source=source, build=("pip install .",), stages=False, venv="", launches=language == "opencl"
    )
    if language == "hip":
        pipeline = replace(pipeline, packages=("hipcc",))
    elif language == "cuda":
        # Naming the extra would send pip to an index for Kernward itself.
        extra = (
            line.partition(";")[0]
            for line in metadata.requires("kernward") or ()
            if re.search(r"extra == .cuda", line)
        )
        pipeline = replace(pipeline, build=(shlex.join(["pip", "install", ".", *extra]),))
    return {Path(".github/workflows/ci.yml"): render("github", pipeline)} | {
        Path(
            re.sub(
                "module|suffix",
                lambda word: values[word[0]],
                str(file.relative_to(_TEMPLATE).with_suffix("")),
            )
        ): (environment.from_string(file.read_text(encoding="utf-8")).render(values))
        for file in sorted(_TEMPLATE.rglob("*.jinja"))
    }


def write_package(folder: Path, files: Mapping[Path, str]) -> None:
    """The folder is new, or empty but for `.git`. After a failure no file is left behind."""
    written = []
    try:
        if folder.exists() and (not folder.is_dir() or any(one.name != ".git" for one in folder.iterdir())):
            raise KernwardError(f"{folder} exists, and is not an empty folder; nothing was written")
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with (folder / path).open("x", encoding="utf-8") as file:
                written.append(folder / path)
                file.write(text)
    except OSError as error:
        for path in written:
            with suppress(OSError):
                path.unlink()
        raise KernwardError(f"cannot write {error.filename or folder}: {error.strerror}") from None
