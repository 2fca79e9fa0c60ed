"""The self-test, and the doctor that runs it."""

import json
from dataclasses import replace

import pytest

from kernward.cli import devices
from kernward.cli.main import main

# Each view becomes a buffer of its own that is copied in and out, as NVIDIA's driver does for a parent
# made from a host pointer. The copy has room round it, so a stray store is harmless, and unseen.
BLIND_DRIVER = """
    from kernward.child import memory as buffers

    copies = {}

    def view(self, offset=0, size=None):
        context = self._context
        copies[self] = context.allocate(self.size + 2 * self.zone)
        context.copy(copies[self], self.whole)
        return self._views.setdefault((0, 0), context.view(copies[self], self.zone, self.size))

    def read_all(self, dtypes, read_all=buffers.Memory.read_all):
        for one in self.values():
            self._context.copy(self._context.view(one.whole, one.zone, one.size), one._views[0, 0])
        return read_all(self, dtypes)

    buffers.GuardedBuffer.view, buffers.Memory.read_all = view, read_all
"""


def test_doctor_passes_a_sound_device(project, cpu):
    done = project.kernward("doctor", "--device", cpu.index, "--json")
    checks = {check["name"]: check["status"] for check in json.loads(done.out)["checks"]}
    assert done.status == 0
    assert checks[f"device {cpu.index}, {cpu}"] == "ok"


def test_blind_guard_zones_are_an_error(project, cpu):
    project.write("site/sitecustomize.py", BLIND_DRIVER)
    done = project.kernward("doctor", "--device", cpu.index, env={"PYTHONPATH": str(project.root / "site")})
    assert done.status == 1
    assert "an overrun went unseen" in done.out


def test_doctor_explains_a_driver_that_cannot_build(project, cpu):
    env = {"POCL_CACHE_DIR": str(project.root / "cache"), "POCL_EXTRA_BUILD_FLAGS": "-Dget_global_id=["}
    done = project.kernward("doctor", "--device", cpu.index, env=env)
    assert done.status == 1
    assert "[build-failed] planted.cl" in done.out
    assert "-> " in done.out


def test_a_run_without_xdist_names_the_device_that_it_took_out(project):
    conftest = """
        from kernward.runner import runner

        real = runner.self_test
        runner.self_test = lambda pool, device, _: real(pool, device) if device.index else "it is blind"
    """
    project.write("conftest.py", conftest)
    project.write("regressions/a.toml", '[[entry]]\nname = "a"\nop = "gemm"\nargs = "-m 2 -n 2 -k 2"')
    done = project.pytest("--kw-device=cpu", env={"POCL_DEVICES": "pthread pthread"})
    assert done.status == 0
    assert done.out.count("device 0 was taken out") == 1


@pytest.mark.parametrize(
    ("words", "outcome"), [("-n0", "skipped"), ("-n2", "skipped"), ("--kw-each-device", "failed")]
)
def test_a_broken_second_pocl_does_not_fail_what_the_first_skips(project, words, outcome):
    conftest = """
        from dataclasses import replace
        from kernward.runner import discovery, runner

        def survey(*args, real=discovery.survey, **options):
            first = replace(discovery.select(real(*args, **options)[0], ["cpu"])[0], index=0)
            return [first, replace(first, index=1, driver="PoCL 1")], {}

        discovery.survey, real = survey, runner.self_test
        runner.self_test = lambda pool, device, _: "it is old" if device.index else real(pool, device)
    """
    project.write("conftest.py", conftest)
    huge = "-n 65536 -c 512 -H 256 -W 256 -k 512 -y 1 -x 1 -F 1"
    project.write("regressions/a.toml", f'[[entry]]\nname = "a"\nop = "conv"\nargs = "{huge}"')
    done = project.pytest("--kw-device=cpu", words)
    assert set(done.outcomes.values()) == {outcome}
    assert ("it is old" in done.out) == (outcome == "failed")


@pytest.mark.parametrize(("broken", "statuses"), [(1, ["ok", "warning"]), (0, ["failed", "ok"])])
def test_doctor_only_warns_of_a_pocl_that_runs_would_not_use(cpu, monkeypatch, capsys, broken, statuses):
    both = [replace(cpu, index=0), replace(cpu, index=1, driver="PoCL 1")]
    monkeypatch.setattr(devices, "survey", lambda **_: (both, {}))
    monkeypatch.setattr(devices, "self_test", lambda pool, device: "too old" * (device.index == broken))
    assert main(["doctor", "--json"]) == ("failed" in statuses)
    assert [check["status"] for check in json.loads(capsys.readouterr().out)["checks"][-2:]] == statuses
