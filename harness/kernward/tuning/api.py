"""`kernward.find`, `kernward.workspace_size`, `kernward.run` and `kernward.check`."""

import atexit
import os
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernward.child.protocol import CannotRun
from kernward.messages import unknown
from kernward.model.arrays import numpy_type
from kernward.model.errors import KernwardError
from kernward.model.findings import FindingError
from kernward.model.operations import Tensor
from kernward.reports.log import Log
from kernward.runner.discovery import discover, select
from kernward.runner.runner import Runner
from kernward.suite.plugins import load_registry
from kernward.tuning import find as finding
from kernward.tuning.candidates import candidates, failure_of, left_out, none_applies
from kernward.tuning.queries import Query, queries_for_line
from kernward.tuning.results import CheckError, Failure, FindResult
from kernward.tuning.session import FindSession, lost_child_as_error

_LOCK = threading.Lock()


def find(
    line: str, *, direction: str | None = None, search: bool = False, device: str | None = None
) -> FindResult:
    """Rank the solvers of a command line, fastest first. Broken ones are in the result's `failures`.

    `direction` chooses one, where the line asks for several. `search` tunes the solvers first.
    `device` is as in `--kw-device`.
    """
    _require_name("direction", direction)
    with _opened(line, None, device) as (session, queries):
        Log(queries[0].settings).call("find", line=line, direction=direction, search=search, device=device)
        return finding.find(session, _in_direction(queries, direction), search=search)


def workspace_size(line: str, *, solver: str | None = None, device: str | None = None) -> int:
    """Bytes of scratch memory that `solver` takes, or enough for any solver. Nothing is built or run."""
    with _opened(line, solver, device) as (session, queries):
        Log(queries[0].settings).call("workspace_size", line=line, solver=solver, device=device)
        listed = [one for query in queries for one in candidates(session, query)]
        if not listed:
            raise KernwardError(none_applies(left_out(session, queries[0])))
        for one in listed:
            if one.summary.findings:
                raise KernwardError(failure_of(one.case, one.summary.findings).report)
        return max(one.summary.workspace_bytes for one in listed)


def run(
    line: str, inputs: Mapping[str, NDArray[Any]], *, solver: str | None = None, device: str | None = None
) -> dict[str, NDArray[Any]]:
    """The outputs of a command line for these inputs, both by tensor name. No Find need come first.

    Without `solver`, the find-db's winner runs, or else a guess. The launches are contract-checked and run
    between guard zones, and a finding raises KernwardError. The result is not compared with a reference.
    """
    _require_arrays(inputs)
    with _opened(line, solver, device) as (session, queries):
        shapes = {name: getattr(array, "shape", None) for name, array in inputs.items()}
        Log(queries[0].settings).call("run", line=line, inputs=shapes, solver=solver, device=device)
        query = _taking(session, queries, inputs)
        settings = replace(query.settings, find_mode="fast", find_enforce="none", find_all_solutions=True)
        found = finding.find(session, replace(query, settings=replace(settings, log_command=False)))
        if not found.solvers:
            reports = "\n".join(failure.report for failure in found.failures)
            raise KernwardError(reports or none_applies(found.skipped))
        for failure in found.failures:
            warnings.warn(f"a broken solver was passed over: {failure.report}", RuntimeWarning, stacklevel=2)
        best = found.solvers[0]
        case = next(replace(one, params=best.params) for one in query.cases if one.solver == best.name)
        try:
            return session.compute(query, case, {name: np.asarray(array) for name, array in inputs.items()})
        except FindingError as error:
            raise KernwardError(failure_of(case, [error.finding]).report) from None


def check(
    line: str,
    inputs: Mapping[str, NDArray[Any]] | None = None,
    *,
    solver: str | None = None,
    device: str | None = None,
) -> dict[str, NDArray[Any]]:
    """Run `solver`, or every solver that applies, and verify it against the reference. Returns the outputs.

    Without `inputs` they are seeded, and every direction of the line is checked. A finding raises CheckError.
    """
    _require_arrays({} if inputs is None else inputs)
    with _opened(line, solver, device) as (session, queries):
        shapes = {name: getattr(array, "shape", None) for name, array in (inputs or {}).items()}
        Log(queries[0].settings).call("check", line=line, inputs=shapes, solver=solver, device=device)
        given = None if inputs is None else {name: np.asarray(array) for name, array in inputs.items()}
        outputs: dict[str, NDArray[Any]] = {}
        failed: list[tuple[Failure, Mapping[str, NDArray[Any]]]] = []
        for query in queries if inputs is None else [_taking(session, queries, inputs)]:
            skipped = dict(query.passed_over)
            for case in query.cases:
                unfit = case.unfit(session.device)
                answer = CannotRun(unfit) if unfit else session.check(query, case, given)
                if isinstance(answer, CannotRun):
                    skipped[case.solver] = str(answer)
                elif answer[0]:
                    failed.append(
                        (failure_of(case, answer[0]), {} if any(one for _, one in failed) else answer[1])
                    )
                else:
                    outputs = answer[1] | outputs
            if not failed and all(case.solver in skipped for case in query.cases):
                raise KernwardError(none_applies(skipped))
        if failed:
            raise CheckError([failure for failure, _ in failed], max((one for _, one in failed), key=len))
        return outputs


@contextmanager
def _opened(line: str, solver: str | None, device: str | None) -> Iterator[tuple[FindSession, list[Query]]]:
    if not isinstance(line, str):
        raise KernwardError(f"the line is a {type(line).__name__}; pass a command line as one string")
    _require_name("solver", solver)
    with _LOCK, lost_child_as_error():
        session = _sessions.session(None if device is None else str(device))
        yield session, queries_for_line(line, session.registry, solvers=[solver] if solver else [])


def _require_arrays(inputs: object) -> None:
    if not isinstance(inputs, Mapping):
        raise KernwardError(f"inputs is a {type(inputs).__name__}; pass a dict of arrays by tensor name")


def _require_name(what: str, value: object) -> None:
    if not isinstance(value, str | None):
        raise KernwardError(f"{what} is {value!r:.100}; pass one name as a string")


class _SharedSessions:
    """The runner that all calls share, with a session for each way that a device was named.

    `_made_for` is the process and the variables that it was made for; a fork, or a change, gets a new one.
    """

    def __init__(self) -> None:
        self._made_for: tuple[object, ...] = (None,)
        self._runner: Runner | None = None
        self._by_device: dict[str | None, FindSession] = {}

    def session(self, spec: str | None) -> FindSession:
        now = os.getpid(), os.environ.get("KERNWARD_HOME"), os.environ.get("KERNWARD_PLUGINS")
        if self._runner is None or now != self._made_for:
            self.close()
            self._runner, self._made_for = Runner(discover(keep=True), load_registry()), now
        if spec not in self._by_device:
            device = select(self._runner.devices, [] if spec is None else [spec])[0]
            self._by_device[spec] = FindSession(self._runner, device)
        return self._by_device[spec]

    def close(self) -> None:
        if self._runner and self._made_for[0] == os.getpid():  # A fork leaves its parent's children alone.
            self._runner.close()
        self._runner, self._by_device = None, {}


_sessions = _SharedSessions()
atexit.register(_sessions.close)


def _in_direction(queries: Sequence[Query], direction: str | None) -> Query:
    by_direction = {query.problem.direction: query for query in queries}
    if direction is None and len(queries) > 1:
        raise KernwardError(f"the line asks for {', '.join(by_direction)}; choose one with direction=")
    if direction is not None and direction not in by_direction:
        raise KernwardError(unknown("direction for this line", direction, by_direction))
    return queries[0] if direction is None else by_direction[direction]


def _taking(session: FindSession, queries: Sequence[Query], inputs: Mapping[str, Any]) -> Query:
    """The direction whose inputs these are."""
    wanted = {}
    for query in queries:
        tensors = [
            one for one in session.registry.operation(query.op).tensors(query.problem) if one.access != "out"
        ]
        if {tensor.name for tensor in tensors} == set(inputs):
            for tensor in tensors:
                _require_fit(tensor, inputs[tensor.name])
            return query
        wanted[query.problem.direction] = " and ".join(tensor.name for tensor in tensors) or "none"
    choices = "; ".join(f"{direction} takes {names}" for direction, names in wanted.items())
    raise KernwardError(f"the inputs are {', '.join(map(str, inputs)) or 'none'}, but {choices}")


def _require_fit(tensor: Tensor, array: object) -> None:
    if not isinstance(array, np.ndarray):
        raise KernwardError(f"the input {tensor.name} is a {type(array).__name__}, not a NumPy array")
    if (1,) * (len(tensor.shape) - array.ndim) + array.shape != tuple(tensor.shape):
        axes = f" ({', '.join(tensor.axes)})" if tensor.axes else ""
        raise KernwardError(
            f"the input {tensor.name} has the shape {array.shape}; the line needs {tensor.shape}{axes}"
        )
    if array.dtype.newbyteorder("=") != (wanted := numpy_type(tensor.element)):
        raise KernwardError(f"the input {tensor.name} holds {array.dtype}; the line needs {wanted}")
