"""The self-test: proof that a device can show each kind of fault, before its verdicts are believed."""

from collections.abc import Iterator
from dataclasses import dataclass

from kernward.execute.calls import with_output
from kernward.execute.pool import Pool
from kernward.execute.protocol import Call
from kernward.model.devices import SIMULATOR, Device
from kernward.model.errors import KernwardError
from kernward.model.findings import Code, FindingError, errors
from kernward.model.results import Observation
from kernward.model.settings import Settings


@dataclass(frozen=True)
class Planted:
    number: int
    """As in `child/planted.cl`."""
    what: str
    code: Code | None


FAULTS = (
    Planted(0, "a correct kernel", None),
    Planted(1, "an overrun", Code.OUT_OF_BOUNDS),
    Planted(2, "an underrun", Code.OUT_OF_BOUNDS),
    Planted(3, "an unwritten output", Code.UNWRITTEN),
    Planted(4, "a wrong value", Code.MISMATCH),
    Planted(5, "a modified input", Code.INPUT_MODIFIED),
)
_RACE = Planted(6, "a race", Code.RACE)


def self_test(pool: Pool, device: Device) -> str | None:
    """What is wrong with the device, or None if every planted fault was seen and nothing else."""
    child = pool.child(device)
    for planted, settings in _trials(device):
        try:
            seen: Observation = child.call(
                Call("kernward.execute.child.planted:plant", (planted.number, settings))
            )
        except FindingError as error:
            return f"{error}\n{error.finding.output}".rstrip()
        except (KernwardError, RuntimeError) as error:
            return f"{error}\n{child.output()}".rstrip()
        found = errors(with_output(seen, child, device).findings)
        if planted.code is None and found:
            return f"{planted.what} failed: [{found[0].code}] {found[0].message}"
        if planted.code and planted.code not in (finding.code for finding in found):
            return f"{planted.what} went unseen with verification on the {settings.verify_on}"
    if device.type == SIMULATOR:
        child.close()  # Oclgrind stops reporting after so many errors.
    return None


def taken_out(device: Device, complaint: str) -> str:
    """One line for a run's summary."""
    summary, _, detail = complaint.partition("\n")
    return f"device {device.index} was taken out: {summary} ({detail.splitlines()[0]})"


def _trials(device: Device) -> Iterator[tuple[Planted, Settings]]:
    for planted in FAULTS:
        yield planted, Settings(verify_on="host")
        if device.type == "gpu":
            yield planted, Settings(verify_on="device")
    if device.type == SIMULATOR:
        yield _RACE, Settings(verify_on="host")
