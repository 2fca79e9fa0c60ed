"""`kernward inspect`: print and lint kernels' signatures, or compare two versions."""

import argparse
import re
import shlex
import sys
import time
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from kernward.cli.main import Exit, add_json, print_json
from kernward.formats import listing
from kernward.formats.diff import Version, diff
from kernward.formats.errors import ReadError, printable
from kernward.formats.files import format_of, read_modules
from kernward.formats.lint import lint
from kernward.formats.survey import Survey, survey
from kernward.messages import counted
from kernward.model.errors import KernwardError
from kernward.model.findings import FindingError
from kernward.model.signatures import Module

_LIVE_SECONDS, _LOGGED_SECONDS = 0.5, 5.0


def configure_inspect(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="a kernel file, a program or a library, or a folder of them",
    )
    parser.add_argument(
        "--diff", action="store_true", help="compare two of them, OLD and NEW; exit 1 if a host could break"
    )
    parser.add_argument("--arch", default="", help="only the code that such a GPU runs: gfx90a, sm_90")
    add_json(parser)
    parser.add_argument(
        "--options",
        action="append",
        default=[],
        help="build options, as in '-I include -DTILE=4'; repeatable",
    )
    # argparse takes the value in `--options -DTILE=4` for an option, and has no public way to stop that.
    parser._negative_number_matcher = re.compile(r"-[^-]|--defsym|--offload-arch")


def run_inspect(args: argparse.Namespace) -> int:
    try:
        options = [word for text in args.options for word in shlex.split(text)]
    except ValueError as error:
        raise KernwardError(f"--options: {str(error).lower()}") from None
    if args.diff and len(args.paths) != 2:
        raise KernwardError(f"--diff takes two paths, OLD and NEW, not {len(args.paths)}")
    arch = args.arch.strip().lower()
    if arch and not re.fullmatch(r"sm_\d{2,3}[af]?|gfx[\w-]+(:\w+[+-])*", arch):
        raise KernwardError(f"--arch takes a GPU's architecture, such as gfx90a or sm_90, not {args.arch!r}")

    def surveyed(*paths: Path) -> Survey:
        return survey(paths, partial(_read, options=options, arch=arch), arch, _Progress())

    if args.diff:
        old, new = args.paths
        return _compare((old, surveyed(old)), (new, surveyed(new)), arch, as_json=args.json)
    return _list(args.paths, surveyed(*args.paths), arch, as_json=args.json)


class _Progress:
    """On the standard error, once the work is seen to take long: in place on a terminal, else as lines."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._due = time.monotonic() + (_LIVE_SECONDS if self._live else _LOGGED_SECONDS)

    def __call__(self, done: int, total: int) -> None:
        if self._live and done == total:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        elif done < total and time.monotonic() >= self._due:
            line = f"kernward: reading, {done / total:.0%} done ({done:,} of {total:,})"
            print(f"\r{line}" if self._live else f"{line}\n", end="", file=sys.stderr, flush=True)
            self._due = time.monotonic() + (_LIVE_SECONDS if self._live else _LOGGED_SECONDS)


def _read(path: Path, options: Sequence[str], arch: str) -> tuple[Module, ...]:
    if not format_of(path).is_source:
        return read_modules(path, options, arch=arch)
    from kernward.runner.discovery import compile_modules

    try:
        return compile_modules(path, options)
    except FindingError as error:
        log = error.finding.output.splitlines()
        raise ReadError(path, next((line for line in log if "error" in line), str(error))) from None
    except KernwardError as error:
        raise ReadError(path, str(error).removeprefix(f"{path}: ")) from None


def _list(paths: Sequence[Path], found: Survey, arch: str, *, as_json: bool) -> Exit:
    _account_for(paths, found, arch)
    if not found.kernels:
        return Exit.USAGE
    linted = [(kernel, lint(kernel)) for kernel in found.kernels]
    warnings = [finding.warning for _, findings in linted for finding in findings]
    if as_json:
        _print_json(found, kernels=[listing.kernel_data(*each) for each in linted])
    else:
        _print(line for each in linted for line in (*listing.kernel_lines(*each), ""))
        counts = {"kernel": len(linted), "error": warnings.count(False), "warning": warnings.count(True)}
        _print([", ".join(counted(count, noun) for noun, count in counts.items()) + _unread(found)])
    if found.unreadable:
        return Exit.USAGE
    return Exit.OK if all(warnings) else Exit.FOUND


def _compare(old: tuple[Path, Survey], new: tuple[Path, Survey], arch: str, *, as_json: bool) -> Exit:
    both = old[1] + new[1]
    _account_for([old[0], new[0]], both, arch)
    # With nothing read on one side, every kernel would seem new or removed.
    if not both.kernels or any(found.unreadable and not found.kernels for _, found in (old, new)):
        return Exit.USAGE
    differences = diff(*(Version(root=root, kernels=found.kernels) for root, found in (old, new)))
    breaking = sum(difference.breaking for difference in differences)
    if as_json:
        _print_json(both, breaking=breaking > 0, kernels=list(map(listing.difference_data, differences)))
    else:
        _print(line for each in differences for line in (*listing.difference_lines(each), ""))
        before, after = counted(len(old[1].kernels), "kernel"), len(new[1].kernels)
        summary = f"{before} before, {after} after: {len(differences)} changed, {breaking} could break a host"
        _print([summary + _unread(both)])
    if both.unreadable:
        return Exit.USAGE
    return Exit.FOUND if breaking else Exit.OK


def _account_for(paths: Sequence[Path], found: Survey, arch: str) -> None:
    for error in found.without_kernels:
        print(f"kernward: left out {error}", file=sys.stderr)
    for error in found.unreadable:
        print(f"kernward: {error}", file=sys.stderr)
    if not found.kernels and not found.unreadable:
        raise KernwardError(
            printable(f"no kernels{f' for {arch}' * bool(arch)} in {', '.join(map(str, paths))}")
        )


def _unread(found: Survey) -> str:
    return f"; {counted(len(found.unreadable), 'file')} could not be read" if found.unreadable else ""


def _print(lines: Iterable[str]) -> None:
    sys.stdout.writelines(f"{printable(line)}\n" for line in lines)


def _print_json(found: Survey, **data: Any) -> None:
    unreadable = [
        {"file": str(error.file), "line": error.line, "cause": error.cause} for error in found.unreadable
    ]
    print_json(version=listing.VERSION, **data, unreadable=unreadable)
