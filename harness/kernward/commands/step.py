from kernward.execute.runner import Observe, Runner
from kernward.model.cases import Case
from kernward.model.devices import Device
from kernward.model.results import Observation


def observe_command(runner: Runner, case: Case, device: Device | None, inner: Observe) -> Observation:
    return inner(case, device)
