"""Running a case under one condition of stress. `runner/stress.py` says which, and reads a crash."""

import functools
import itertools
import resource
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from kernward.child.checking import plan_and_check, with_types
from kernward.child.launching import LoadedPlan
from kernward.child.memory import Memory
from kernward.child.programs import CachedProgram
from kernward.child.protocol import CannotRun, Fences, Job
from kernward.child.running import judge, load, reserve
from kernward.child.session import Session
from kernward.child.timing import filled, footprint
from kernward.child.verify.oracles import oracle_for
from kernward.child.verify.outputs import Judgement
from kernward.model.findings import Code, Finding, FindingError, errors, raise_first
from kernward.model.plans import Launch, Local, Pointer
from kernward.model.results import Condition
from kernward.runtimes.base import Allocation, Argument

_SOURCE = Path(__file__).with_name("stress.cl")
_POISONS = {"NaN": 0xFFFFFFFF, "huge numbers": 0x7B7B7B7B, "hugely negative numbers": 0xFBFBFBFB, "zeros": 0}
"""`max` swallows a NaN, and `min` a huge number too. Zeros come last, so the next case finds no poison."""
_LARGE = 4 << 20
"""Bytes. A case past this has many groups in which a fault can show, and is run fewer times."""
_DELAYED_RUNS, _CONFIRMATIONS = 4, 12
_GPU_LOCAL, _CPU_LOCAL, _DRIVERS_SHARE = 48 << 10, 256 << 10, 128
_MOST_SUMS = 1 << 15
_HINTS = {
    Code.UNINITIALISED: "set every element that is read, also those of work-items that only pad the group",
    Code.RACE: "put a barrier between a write of shared memory and another work-item's read or write of it",
}
_turns = itertools.count(1)


class CaseUnderStress:
    """Its methods raise CannotRun where the device cannot give the condition to this case."""

    def __init__(self, session: Session, job: Job) -> None:
        job = with_types(session, job)
        self._session, self._job = session, job
        if session.last_run and session.last_run[0] == job:
            self._loaded = session.last_run[1]
        else:
            checked = plan_and_check(session, job)
            raise_first(checked.findings)
            self._loaded = load(session, job, checked)
        self.oracle = oracle_for(job.case, session.registry_for(job.case))
        self._large = sum(footprint(self._loaded)) > _LARGE

    def buffers(self) -> list[str]:
        launches = self._loaded.plan.launches
        given = {one.buffer for launch in launches for one in launch.args if isinstance(one, Pointer)}
        return [layout.name for layout in self._loaded.layouts if layout.name in given]

    def under(self, condition: Condition | None) -> LoadedPlan:
        if condition is Condition.POISON:
            return self._loaded.varied(before=functools.partial(self._poison, _POISONS["NaN"]))
        return self._loaded.varied(
            header=self._session.context.delays if condition is Condition.DELAYS else None
        )

    def run(self, fences: Fences | None = None) -> None:
        """Only a fault, or Oclgrind's report, is of interest. The outputs are not looked at."""
        _, most = limits = resource.getrlimit(resource.RLIMIT_CORE)
        resource.setrlimit(resource.RLIMIT_CORE, (0, most))
        self._session.fences = fences
        try:
            with self._filled() as memory:
                self._loaded.run(memory)
        finally:
            self._session.fences = None
            resource.setrlimit(resource.RLIMIT_CORE, limits)

    def with_poison(self, passed: bool) -> Finding | None:
        """`passed` is whether the plain run was right."""
        if not any(map(self._local_bytes, self._loaded.plan.launches)):
            return None
        names = ["NaN", "zeros"] if self._large else _POISONS
        runs = {
            f"with {name} in local memory": self._loaded.varied(
                before=functools.partial(self._poison, _POISONS[name])
            )
            for name in names
        }
        digests = {how: self._digest(loaded) for how, loaded in runs.items()}
        if len(set(digests.values())) == 1:
            return None
        try:
            judged = {how: self._judge(loaded) for how, loaded in runs.items()}
            if passed and (found := _blamed(Code.UNINITIALISED, judged, passed)):
                return found
            # Atomics and races give other bits on every run. Poison gives the same ones each time.
            steady = (self._digest(runs[how]) == digests[how] for how in [*runs] * _CONFIRMATIONS)
            if passed and not self._unjudged(judged):
                return None
            if not all(steady):
                return None
            return self._depends_on_poison() if passed else _blamed(Code.UNINITIALISED, judged, passed)
        finally:
            self._digest(runs["with zeros in local memory"])

    def with_delays(self, passed: bool) -> Finding | None:
        if not all(one.format.is_source for one in self._loaded.versions.values()):
            raise CannotRun("delays are compiled in, and the kernel is a binary")
        try:
            delayed = self.under(Condition.DELAYS)
        except FindingError as error:
            raise CannotRun(f"with them, {error.finding.message}") from None
        repeats, plain = 1 if self._large else _DELAYED_RUNS, self._digest(self._loaded)
        try:
            if all(self._digest(delayed) == plain for _ in range(repeats)):
                return None
        except FindingError as error:
            try:  # A fault would have ended the context. So the launch was refused, for want of registers.
                self._digest(self._loaded)
            except Exception:
                raise error from None
            raise CannotRun(f"with them, {error.finding.message}") from None
        for _ in range(2 * repeats):
            judged = {"with its warps delayed": self._judge(delayed)}
            if not passed:
                judged["in another run on the same inputs"] = self._judge(self._loaded)
            if found := _blamed(Code.RACE, judged, passed):
                return found
        if self._unjudged(judged):
            raise CannotRun("the outputs change under them, and no reference says whether they may")
        return None

    @contextmanager
    def _filled(self) -> Iterator[Memory]:
        with (
            reserve(self._session, footprint(self._loaded)),
            filled(self._loaded, reuse=True) as memory,
        ):
            yield memory

    def _judge(self, loaded: LoadedPlan) -> Judgement:
        return judge(self._job, loaded, self.oracle)

    def _unjudged(self, judged: Mapping[str, Judgement]) -> bool:
        """Whether some output has no reference, and so must not change. Padding may."""
        names = {name for one in judged.values() for name in one.uncompared}
        return bool(names) and all(self.oracle.padding(one) is None for one in self._loaded.tensors)

    def _depends_on_poison(self) -> Finding:
        kernel = max(self._loaded.plan.launches, key=self._local_bytes).kernel
        return Finding(
            code=Code.UNINITIALISED,
            message="the outputs change with what lies in local memory before the launch",
            kernel=kernel.name,
            place=", ".join(map(str, kernel.files)),
            hint=_HINTS[Code.UNINITIALISED],
        )

    def _digest(self, loaded: LoadedPlan) -> int:
        """Of the outputs of one run. Equal bits need no second look at the reference."""
        with self._filled() as memory:
            loaded.run(memory)
            sums = {}
            for layout in (one for one in loaded.layouts if one.written):
                buffer, words = memory[layout.name], -(-layout.bytes // 4)
                items = min(64 * -(-words // 4096), _MOST_SUMS)
                to = memory.allocate(f"{layout.name}.digest", 8 * items, guarded=False)
                extent = np.uint64(buffer.zone // 4), np.uint64(words)
                self._launch("digest", [buffer.whole, *extent, to.whole], items, 64)
                sums[f"{layout.name}.digest"] = np.dtype(np.uint64)
            return hash(tuple(one.tobytes() for one in memory.read_all(sums).values()))

    def _poison(self, pattern: int, memory: Memory, launch: Launch) -> None:
        device = self._session.context.device
        units, needed = device.compute_units, self._local_bytes(launch)
        if ".arrived" not in memory:
            memory.allocate(".arrived", 4 * units, guarded=False)
        if device.type == "gpu":
            peers, size, groups, group = 0, _GPU_LOCAL, 16 * units, 256
        else:
            peers, size, groups, group = units, needed + 4096, units, 1
        numbers = map(np.uint32, (next(_turns), peers, size // 4, pattern))
        if needed:
            self._launch("poison_local", [memory[".arrived"].whole, *numbers], groups * group, group)

    def _local_bytes(self, launch: Launch) -> int:
        """At least what a group takes. NVIDIA's driver overlooks a few bytes, and PoCL 5 reports none."""
        own = self._loaded.versions[launch.kernel].local_memory
        if (
            self._session.context.device.type == "gpu"
            or not self._program.signatures["poison_local"].local_memory
        ):
            own += _GPU_LOCAL
        return own + launch.shared + sum(one.bytes for one in launch.args if isinstance(one, Local))

    @functools.cached_property
    def _program(self) -> CachedProgram:
        device = self._session.context.device
        most = _GPU_LOCAL if device.type == "gpu" else _CPU_LOCAL
        words = (min(device.limits.local_memory or most, most) - _DRIVERS_SHARE) // 4
        return self._session.programs.own(_SOURCE, [f"-DWORDS={words}"])

    def _launch(self, name: str, args: Sequence[Allocation | np.generic], items: int, group: int) -> None:
        context = self._session.context
        function = self._program.function(name)
        arguments: list[Argument] = [one if isinstance(one, Allocation) else one.tobytes() for one in args]
        context.launch(function, arguments, (items,), (group,))


def _blamed(code: Code, judged: Mapping[str, Judgement], passed: bool) -> Finding | None:
    """The condition is to blame only if the case is right in some runs and wrong in others."""
    wrong = {how: errors(one.findings)[0] for how, one in judged.items() if errors(one.findings)}
    if not wrong or not (passed or len(wrong) < len(judged)):
        return None
    how, first = next(iter(wrong.items()))
    return replace(first, code=code, message=f"{how}, {first.message}", hint=_HINTS[code])
