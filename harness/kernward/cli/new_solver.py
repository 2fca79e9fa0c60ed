"""`kernward new-solver`."""

import argparse
import shlex
from pathlib import Path

from kernward.cli.main import Exit
from kernward.cli.scaffold import (
    given_source,
    installed_source,
    names_for,
    package_files,
    require_free,
    write_package,
)
from kernward.suite.plugins import load_registry


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the solver's name, such as MyConv, my-conv or my_conv")
    parser.add_argument("--folder", type=Path, help="a new or empty folder for the package (default: ./NAME)")
    parser.add_argument(
        "--kernward-from",
        metavar="URL|PATH",
        help="where the package's CI installs Kernward from (default: this installation's git URL, if any)",
    )


def run(args: argparse.Namespace) -> Exit:
    names = names_for(args.name)
    source = installed_source() if args.kernward_from is None else given_source(args.kernward_from)
    require_free(names, load_registry())
    folder, files = args.folder or Path(names.solver), package_files(names, source)
    write_package(folder, files)
    print(f"Wrote the solver {names.solver} to {folder}:", *files, sep="\n  ")
    print("\nNext:", f"cd {shlex.quote(str(folder))}", "pip install -e .", "pytest -n auto", sep="\n  ")
    if source:
        print(f"\nIts CI installs Kernward from {source}")
    else:
        print(
            "\nFor its CI, set the repository variable KERNWARD_SOURCE to Kernward's git URL (git+https://...)."
        )
    return Exit.OK
