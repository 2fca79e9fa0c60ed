"""Reading the kernels under some files and folders, on every core once that proves worth it."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path

from kernward.formats import binaries, text
from kernward.formats.errors import MIB, NoKernels, ReadError
from kernward.formats.files import BINARY_STARTS, SUFFIXES
from kernward.model import architectures
from kernward.model.errors import KernwardError
from kernward.model.signatures import Format, Module, Signature

Read = Callable[[Path], Iterable[Module]]
"""It is sent to other processes."""

_SECONDS_ALONE = 0.5
"""Work that is done by then would not repay starting more processes."""
_PART_BYTES = 16 * MIB
_MOST_IN_A_BATCH = 16


@dataclass
class Survey:
    kernels: list[Signature] = field(default_factory=list)
    unreadable: list[ReadError] = field(default_factory=list)
    without_kernels: list[ReadError] = field(default_factory=list)
    """Files in a folder that are not kernel files after all, and members that have no signatures."""

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            self.kernels + other.kernels,
            self.unreadable + other.unreadable,
            self.without_kernels + other.without_kernels,
        )


@dataclass(frozen=True)
class _Task:
    path: Path
    is_root: bool
    part: slice | None = None
    """Of a large binary's translation units."""


def survey(roots: Iterable[Path], read: Read, arch: str, progress: Callable[[int, int], None]) -> Survey:
    """With `arch`, only what such a device runs. `progress` is told how many tasks are done, of how many."""
    found = Survey()
    paths = [(path, root) for root in roots for path in _files(root, set(), found.unreadable)]
    files = [_tasks(path, path == root) for path, root in paths]
    tasks = [(number, task) for number, parts in enumerate(files) for task in parts]
    outcomes = []
    for outcome in _spread(partial(_attempt, read, arch), [task for _, task in tasks]):
        outcomes.append(outcome)
        progress(len(outcomes), len(tasks))
    for number, group in groupby(zip(tasks, outcomes, strict=True), key=lambda pair: pair[0][0]):
        _record(files[number][0], [outcome for _, outcome in group], found)
    return found


def _record(task: _Task, outcomes: Sequence[list[Module] | ReadError], found: Survey) -> None:
    path = task.path
    if error := next((one for one in outcomes if isinstance(one, ReadError)), None):
        if task.is_root or not isinstance(error, NoKernels):
            found.unreadable.append(error)
        elif path.suffix.lower() in SUFFIXES:  # Most programs and libraries have no kernels to speak of.
            found.without_kernels.append(error)
        return
    modules = [module for outcome in outcomes if isinstance(outcome, list) for module in outcome]
    for module in binaries.merged(modules) if task.part else modules:
        # Under the path as it was given, which a compiler makes absolute.
        found.kernels += [one if one.file == path else replace(one, file=path) for one in module.kernels]
        if module.left_out:
            found.without_kernels.append(NoKernels(path, module.left_out))


def _files(path: Path, seen: set[Path], unreadable: list[ReadError]) -> Iterator[Path]:
    """A file itself, or the kernel files under a folder. Links are followed; hidden folders are left out."""
    try:
        if not path.is_dir():
            yield path
        elif path.resolve() not in seen:
            seen.add(path.resolve())
            children = sorted(path.iterdir())
            # A library has no one suffix, and links to it under several names. Its own name is preferred.
            unmarked = (child for child in children if child.suffix.lower() not in SUFFIXES)
            binary = sorted(filter(_is_binary, unmarked), key=Path.is_symlink, reverse=True)
            programs = set({child.resolve(): child for child in binary}.values())
            for child in children:
                is_kernels = child in programs or child.suffix.lower() in SUFFIXES
                if not child.name.startswith(".") if child.is_dir() else is_kernels:
                    yield from _files(child, seen, unreadable)
    except OSError as error:
        unreadable.append(ReadError(path, (error.strerror or str(error)).lower()))


def _is_binary(path: Path) -> bool:
    with suppress(ReadError):
        return text.read(path, count=max(map(len, BINARY_STARTS))).startswith(BINARY_STARTS)
    return False


def _tasks(path: Path, is_root: bool) -> list[_Task]:
    with suppress(OSError, ReadError):  # Reading it whole will say what is wrong.
        if (parts := path.stat().st_size // _PART_BYTES) > 1 and _is_binary(path):
            count = len(binaries.units(text.mapped(path), path))
            step = -(-count // parts)
            return [_Task(path, is_root, slice(start, start + step)) for start in range(0, count, step)]
    return [_Task(path, is_root)]


def _attempt(read: Read, arch: str, task: _Task) -> list[Module] | ReadError:
    path = task.path
    try:
        modules = binaries.read(text.mapped(path), path, arch, task.part) if task.part else read(path)
    except ReadError as error:
        return error
    return [one for one in modules if architectures.can_run(arch, one.arch, ptx=one.format is Format.PTX)]


def _spread(
    work: Callable[[_Task], list[Module] | ReadError], tasks: Sequence[_Task]
) -> Iterator[list[Module] | ReadError]:
    """The outcomes, in order."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    deadline = time.monotonic() + _SECONDS_ALONE
    done = 0
    while done < len(tasks) and (min(cores, len(tasks) - done) == 1 or time.monotonic() < deadline):
        yield work(tasks[done])
        done += 1
    if not (rest := tasks[done:]):
        return
    pool = ProcessPoolExecutor(min(cores, len(rest)), multiprocessing.get_context("spawn"), _start_worker)
    try:
        yield from pool.map(work, rest, chunksize=min(len(rest) // (64 * cores) + 1, _MOST_IN_A_BATCH))
    except BrokenExecutor:
        raise KernwardError("a process that was reading kernels died; is there enough memory?") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    """Ctrl-C is the parent's to handle, and a worker does not outlive it."""

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()
