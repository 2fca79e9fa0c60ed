"""One launch beside its declaration and its kernel, and the findings that show them side by side."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from kernward.contract.parameters import Observed, declared_parameter, passed_parameter
from kernward.formats.errors import place
from kernward.formats.files import language_of
from kernward.model.findings import Code, Finding, Table
from kernward.model.operations import Storage
from kernward.model.plans import ImageSampler, Launch, Local, Pointer, Scalar, Value
from kernward.model.signatures import Format, Parameter, Signature


@dataclass(frozen=True)
class Fault:
    """Something wrong with the argument at `index`."""

    code: Code
    index: int
    message: str
    remark: str
    """A few words for its row of the table."""
    hint: str = ""
    expected: str = ""
    actual: str = ""
    warning: bool = False
    subject: str = ""
    """The argument's name, where the one at its position would mislead."""


@dataclass(frozen=True)
class Comparison:
    launch: Launch
    signature: Signature | None
    """None where the kernel could not be loaded, which leaves the plugin's declaration."""
    buffers: Mapping[str, Storage]
    observed: Sequence[Observed] | None = None
    """What a traced host passed. It stands in for the launch's own arguments."""

    @property
    def values(self) -> Sequence[Value | Observed]:
        return self.launch.args if self.observed is None else self.observed

    @property
    def name(self) -> str:
        return self.launch.kernel.name

    @cached_property
    def language(self) -> str:
        return self.signature.language if self.signature else language_of(self.launch.kernel)

    @cached_property
    def declared(self) -> Sequence[Parameter]:
        """The plugin's declaration, or else the kernel's own."""
        args = self.launch.kernel.args
        return self.actual if args is None else [declared_parameter(arg, self.language) for arg in args]

    @property
    def actual(self) -> Sequence[Parameter]:
        return self.signature.params if self.signature else ()

    @cached_property
    def passed(self) -> Sequence[Parameter]:
        return [passed_parameter(value, self.buffers, self.language) for value in self.values]

    @property
    def three_way(self) -> bool:
        return self.signature is not None and self.launch.kernel.args is not None

    @property
    def assembly(self) -> bool:
        """Whether the kernel's types may be a person's loose word, and not a compiler's."""
        signature = self.signature
        if signature is None or signature.format.is_source:
            return False
        return signature.format is Format.AMDGPU_ASSEMBLY or not signature.demangled

    @property
    def place(self) -> str:
        if self.signature is None:
            return str(self.launch.kernel.files[0])
        return place(self.signature.file, self.signature.line)

    def label(self, index: int) -> str:
        """An argument's position and, if it has one, its name."""
        name = self._name_at(index)
        return f"argument {index} ({name})" if name else f"argument {index}"

    def fault(self, code: Code, index: int, cause: str, remark: str, hint: str = "") -> Fault:
        """One whose message begins with the kernel and the argument."""
        return Fault(code, index, f"{self.name}, {self.label(index)}: {cause}", remark, hint)

    def findings(self, faults: Iterable[Fault]) -> Iterator[Finding]:
        """One finding for each code, with every row that it concerns marked in its table."""
        groups: dict[tuple[Code, bool], list[Fault]] = {}
        for fault in faults:
            groups.setdefault((fault.code, fault.warning), []).append(fault)
        for first, *others in groups.values():
            yield Finding(
                code=first.code,
                message=first.message,
                kernel=self.name,
                subject=first.subject or self._name_at(first.index) or str(first.index),
                place=self.place,
                expected=first.expected,
                actual=first.actual,
                hint=first.hint,
                table=self._table(first.code, {fault.index: fault.remark for fault in (*others, first)}),
                warning=first.warning,
            )

    def _name_at(self, index: int) -> str:
        return next((side[index].name for side in (self.declared, self.passed) if index < len(side)), "")

    def _table(self, code: Code, remarks: Mapping[int, str]) -> Table:
        columns = {"declared": [_spelled(one) for one in self.declared]}
        if self.three_way and code in (Code.ARG_ACCESS, Code.ARG_ALIAS, Code.METADATA):
            columns["in the kernel"] = [_spelled(one) for one in self.actual]
        columns["passed"] = list(map(_passed, self.values, self.passed))
        rows = enumerate(itertools.zip_longest(*columns.values(), fillvalue="-"))
        return Table(
            columns=("#", *columns, ""),
            rows=tuple((str(index), *cells, remarks.get(index, "")) for index, cells in rows),
        )


def _spelled(parameter: Parameter) -> str:
    """With what a typedef stands for."""
    plain = (
        parameter.scalar is None or parameter.scalar in parameter.type_name or parameter.offset is not None
    )
    return str(parameter) if plain or parameter.signless else f"{parameter} ({parameter.scalar})"


def _passed(value: Value | Observed, parameter: Parameter) -> str:
    if isinstance(value, Observed):
        return value.text
    if isinstance(value, Scalar):
        text = f"({parameter.type_name}) {value.value}"
    elif isinstance(value, Pointer):
        start = f" + {value.offset} bytes" if value.offset else ""
        text = f"({parameter.type_name}) {value.buffer}{start}, {value.access}"
    elif isinstance(value, ImageSampler):
        text = f"a sampler, {value.addressing}, {value.filter}"
    elif isinstance(value, Local):
        text = f"{value.bytes} bytes of local memory"
    else:
        text = f"a struct of {parameter.size} bytes"
    return f"{value.name} = {text}" if value.name else text
