"""One finding for each cause, and the errors that a host may yet make good by trying again."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

from kernward.model.findings import Finding, in_order

_MOST_OPEN = 1000


class FindingsByCause:
    """`_settled` has one finding a cause, an error if any. `open` holds errors by what would excuse them."""

    def __init__(self) -> None:
        self._settled: dict[Hashable, Finding] = {}
        self.open: dict[Hashable, dict[Hashable, Finding]] = {}

    def add(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            cause = _cause(finding)
            if cause not in self._settled or self._settled[cause].warning > finding.warning:
                self._settled[cause] = finding

    def add_until(self, excuse: Hashable, finding: Finding) -> None:
        self.open.setdefault(excuse, {}).setdefault(_cause(finding), finding)
        if len(self.open) > _MOST_OPEN:
            self._confirm(next(iter(self.open)))

    def excuse(self, excuse: Hashable, remark: str) -> None:
        self.add(
            replace(one, message=f"{one.message}; {remark}", hint="", output="", warning=True)
            for one in self.open.pop(excuse, {}).values()
        )

    def drop(self, excuse: Hashable) -> None:
        self.open.pop(excuse, None)

    def close(self) -> tuple[Finding, ...]:
        for excuse in list(self.open):
            self._confirm(excuse)
        return in_order(self._settled.values())

    def _confirm(self, excuse: Hashable) -> None:
        self.add(self.open.pop(excuse).values())


def _cause(finding: Finding) -> Hashable:
    return finding.code, finding.kernel, finding.subject, finding.place
