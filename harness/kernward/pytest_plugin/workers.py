"""Sizing `-n auto` from the devices, and giving each xdist worker its own."""

import os
import pickle
from typing import Any

import pytest

from kernward.execute.sizing import host_cores, worker_devices
from kernward.pytest_plugin.run import Run


class Workers:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._started = 0

    @pytest.hookimpl(tryfirst=True)
    def pytest_xdist_auto_num_workers(self) -> int | None:
        if os.environ.get("PYTEST_XDIST_AUTO_NUM_WORKERS") or self._run.option.collectonly:
            return None
        self._run.validate()
        return len(worker_devices(self._run.devices, host_cores())) or None

    def pytest_configure_node(self, node: Any) -> None:
        self._run.validate()
        devices = self._run.devices
        seats = worker_devices(devices, host_cores())
        own = seats[self._started % len(seats)] if seats else None
        self._started += 1
        node.workerinput["kernward"] = {
            "devices": pickle.dumps(sorted(devices, key=lambda device: device != own)),
            "threads": max(1, host_cores() // node.workerinput["workercount"]),
        }
