"""The spellings of a problem: its command line, and its part of a case id."""

from kernward_solvers.gemm.parsing import COMMANDS
from kernward_solvers.gemm.problem import GemmProblem

_COMMAND_OF = {dtype: command for command, dtype in COMMANDS.items()}


def command_line(p: GemmProblem) -> str:
    words = [f"{_COMMAND_OF[p.dtype]} -m {p.m} -n {p.n} -k {p.k}"]
    words += ["--trans-a"] * p.trans_a + ["--trans-b"] * p.trans_b
    words += [f"--{name} {value}" for name, value in _options(p).items()]
    return " ".join(words + ["-V 0"] * (not p.validate))


def label(p: GemmProblem) -> str:
    parts = [f"m{p.m}n{p.n}k{p.k}"]
    if p.trans_a or p.trans_b:
        parts.append("nt"[p.trans_a] + "nt"[p.trans_b])
    parts += [name + value.replace("-", "neg").replace("+", "") for name, value in _options(p).items()]
    return "_".join(parts)


def _options(p: GemmProblem) -> dict[str, str]:
    """The numbers that differ from their defaults."""
    numbers = {"lda": p.lda, "ldb": p.ldb, "ldc": p.ldc, "alpha": p.alpha, "beta": p.beta, "batch": p.batch}
    pairs = zip(numbers.items(), (*p.widths, 1, 0, 1), strict=True)
    return {name: repr(value).removesuffix(".0") for (name, value), default in pairs if value != default}
