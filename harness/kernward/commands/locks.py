"""Keeping programs apart, whichever worker, shard or run on this host starts them."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext

from kernward.child.reservations import MemoryReservations
from kernward.disk import held
from kernward.model.devices import Device
from kernward.model.entries import Case
from kernward.suite.ctest import locks_folder


@contextmanager
def turn_of(case: Case, device: Device | None) -> Iterator[None]:
    """Wait until the case's program may run. All take their locks in one order, so none waits for ever.

    CTest's locks are taken twice: in Kernward's home, for other checkouts on this host, and in the build
    folder, for runs that have another home.
    """
    test, host = case.test, socket.gethostname()
    with ExitStack() as stack:
        if test and test.build:
            for scope, folder in ((host, None), ("build", locks_folder(test.build))):
                for name in sorted(set(test.locks)):
                    stack.enter_context(held(f"{scope}-resource-{name}", folder))
                stack.enter_context(held(f"{scope}-serial", folder, shared=not test.serial))
        if device:
            stack.enter_context(held(f"{host}-commands-{device.slot}", shared=not case.entry.timed))
        if device and case.entry.timed:
            memory = MemoryReservations(device)
            stack.enter_context(memory.hold(memory.capacity, nullcontext))
        yield


@contextmanager
def turn_of_group(case: Case) -> Iterator[None]:
    """Another run of the same tests must not clean up a fixture that this one uses."""
    assert case.test is not None
    assert case.test.build is not None
    assert case.bundle is not None
    with held(f"group-{case.bundle.name.partition('[')[2]}", locks_folder(case.test.build)):
        yield
