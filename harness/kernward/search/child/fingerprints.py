"""A digest of all that a measurement depends on. It is the same wherever the packages are installed."""

import functools
import hashlib
import sys
from collections.abc import Iterable
from pathlib import Path

from kernward.driver.sources import current_source
from kernward.model.cases import Case
from kernward.model.errors import KernwardError
from kernward.model.kernels import Kernel
from kernward.model.plans import Launch
from kernward.planning.workloads import Workload
from kernward.plugins.registry import Registry
from kernward.stores.kernels import compiler_variables


def fingerprint(registry: Registry, case: Case, workload: Workload) -> str:
    """Empty if a kernel's file is unreadable, which the contract check reports."""
    plan = workload.plan
    try:
        kernels = {kernel: _kernel(kernel) for kernel in {launch.kernel for launch in plan.launches}}
    except KernwardError:
        return ""
    steps = [
        (kernels[step.kernel], _fields(step.args), step.global_size, step.local_size)
        if isinstance(step, Launch)
        else step
        for step in plan.steps
    ]
    parts = code_digest(registry, case.solver), workload.tensors, steps, plan.scratch, _variables()
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@functools.cache
def code_digest(registry: Registry, name: str) -> str:
    """Of a solver's version, and the Python source of each package that it or its operation comes from.

    It is taken once, when the plugins have just been loaded: a later edit is not the code that runs.
    """
    solver = registry.solver(name)
    classes = (*type(solver).__mro__, *type(registry.operation(solver.op)).__mro__)
    packages = {one.__module__.partition(".")[0] for one in classes} - {"kernward", *sys.stdlib_module_names}
    return f"{registry.origin(name)} {' '.join(map(_package, sorted(packages)))}"


@functools.cache
def _package(name: str) -> str:
    module, digest = sys.modules.get(name), hashlib.sha256()
    files = [
        file for folder in getattr(module, "__path__", ()) for file in sorted(Path(folder).rglob("*.py"))
    ]
    for file in files or [Path(getattr(module, "__file__", None) or "")]:
        if file.is_file():
            digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()


_variables = functools.cache(compiler_variables)


def _fields(values: Iterable[object]) -> list[tuple[object, ...]]:
    """These have a far quicker repr than their dataclasses."""
    return [tuple(vars(value).values()) for value in values]


def _kernel(kernel: Kernel) -> str:
    digests = " ".join(current_source(file, kernel.flags).digest for file in kernel.files)
    return f"{kernel.name} {_fields(kernel.args or ())} {kernel.index_type} {digests}"
