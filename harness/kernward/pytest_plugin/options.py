"""The command-line and ini options. All are prefixed, so that none clashes with another project's."""

import os
from collections.abc import Generator, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

_FILE_OPTIONS = ("--kw-results", "--kw-html", "--kw-baseline", "--kw-nodes", "--kw-limits", "--kw-dump")
RESTARTED = "kernward-restart"
"""The plugin of a pytest that has handed its work to another."""


def add_options(parser: pytest.Parser) -> None:
    parser.addini(
        "kernward_paths",
        "folders whose *.toml files hold Kernward entries",
        type="args",
        default=["regressions"],
    )
    add = parser.getgroup("kernward", "GPU kernel regressions (Kernward)").addoption
    add(
        "--kw-stage",
        type=str.lower,
        choices=("smoke", "regression", "nightly"),
        help="run this stage and those before it (default: regression; with --kw-check-only, nightly)",
    )
    add(
        "--kw-device",
        action="append",
        metavar="SPEC",
        help="gpu, cpu, all, an index or part of a name; repeatable (default: all GPUs, else the CPU)",
    )
    add(
        "--kw-runtime",
        type=str.lower,
        choices=("opencl", "cuda", "hip"),
        help="run under this runtime alone (default: the kernel's format chooses)",
    )
    add("--kw-solver", action="append", metavar="NAME", help="run only this solver's cases; repeatable")
    add(
        "--kw-inputs",
        action="append",
        metavar="FAMILY",
        help="plain, large, tiny, offset, ties, special, or all (but special), for entries without `inputs`",
    )
    add("--kw-case", metavar="FILE::CASE", help="run only this case, where pytest refuses FILE's path")
    add("--kw-check-only", action="store_true", help="check contracts, and allocate and launch nothing")
    add(
        "--kw-limits",
        metavar="NAME",
        help="hold launches to the limits of a real GPU, such as gfx908 or sm_90, or of a TOML file",
    )
    add(
        "--kw-stress",
        action="store_true",
        help="rerun passing cases with fences, poisoned local memory, delayed warps or Oclgrind",
    )
    add("--kw-dump", metavar="FOLDER", help="save each failing case's arrays there")
    add("--kw-sanitize", action="store_true", help="run under Oclgrind or compute-sanitizer")
    add("--kw-require-all", action="store_true", help="fail if a selected case ran on no device")
    add("--kw-each-device", action="store_true", help="run each case on every distinct device and driver")
    add("--kw-nodes", metavar="FILE", help="spread the cases over the hosts that this TOML file lists")
    add("--kw-shard", metavar="K/N", help="run one of N disjoint parts, K from 1")
    add("--kw-label", metavar="NAME", help="record this name of the runners, for merge --expect-labels")
    add("--kw-reruns", type=int, default=0, metavar="N", help="repeat a failure up to N times")
    add("--kw-baseline", metavar="FILE", help="fail timed cases that are slower than in these results")
    add(
        "--kw-threshold",
        type=float,
        metavar="PERCENT",
        help="for --kw-baseline: the change that counts (default: 5)",
    )
    add("--kw-results", metavar="FILE", help="write the results as JSON, as the run goes")
    add("--kw-html", metavar="FILE", help="write the report as one self-contained page")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> Generator[None]:
    """Keep `--kw-baseline FILE` and its like from moving pytest's root folder.

    pytest chooses its root folder and configuration file before it loads any installed plugin, so no hook can
    stop it taking a FILE that exists for a test path. One outside the project would lose the configuration
    and change every case's id. `--kw-baseline=FILE` is safe, so that is what workers are given, and what a
    misled pytest starts again with.
    """
    given, known = early_config.invocation_params, early_config.known_args_namespace
    words, files = _joined(given.args)
    if files:
        early_config.invocation_params = replace(given, args=tuple(words))
    mistaken = [file for file in files if os.path.exists(given.dir / file)]  # noqa: PTH110  It never raises.
    if mistaken and not all(_is_inside(given.dir, path) for path in (*mistaken, *known.file_or_dir)):
        # Nothing more may be done under the wrong configuration.
        known.noconftest, known.capture = True, "no"
        early_config.add_cleanup(partial(args.extend, tuple(args)))  # It is the list given to `pytest.main`.
        args.clear()
        early_config.pluginmanager.register(_Restart(), RESTARTED)
    return (yield)


class _Restart:
    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> int:
        return pytest.main(list(config.invocation_params.args), config.invocation_params.plugins)


def _joined(given: Iterable[object]) -> tuple[list[str], list[str]]:
    """The words with each file joined to its option, and those files."""
    words: list[str] = []
    files = []
    for word in map(str, given):
        if words and words[-1] in _FILE_OPTIONS and not word.startswith("-"):
            words[-1] += f"={word}"
            files.append(word)
        else:
            words.append(word)
    return words, files


def _is_inside(folder: Path, path: str) -> bool:
    return Path(os.path.normpath(folder / path)).is_relative_to(folder)
