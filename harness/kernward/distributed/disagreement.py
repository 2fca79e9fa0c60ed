"""Where one case came out differently on two devices, or under two drivers."""

from collections.abc import Iterable

from kernward.model.devices import model_name
from kernward.model.results import Outcome, Result


def disagreements(results: Iterable[Result]) -> dict[str, list[str]]:
    """For each such case, what each side found and who is on it. A device that skipped it has no say."""
    sides: dict[str, dict[str, list[str]]] = {}
    for result in results:
        if result.device and result.outcome is not Outcome.NOT_RUN and (result.primary or not result.reason):
            found = f"[{result.primary.code}]" if result.primary else str(result.outcome)
            where = f"{result.node}: " * bool(result.node) + model_name(result.device, result.driver)
            sides.setdefault(result.id, {}).setdefault(found, []).append(where)
    return {
        id: [f"{found} on {', '.join(sorted(devices))}" for found, devices in sorted(own.items())]
        for id, own in sorted(sides.items())
        if len(own) > 1
    }
