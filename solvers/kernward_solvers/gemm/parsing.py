"""The command line of `gemm`: MIOpenDriver's flags, and leading dimensions."""

from collections.abc import Sequence

from kernward import ProblemError
from kernward_solvers.flags import MOST_ELEMENTS, Flag, Syntax, only, real, whole
from kernward_solvers.gemm.problem import GemmProblem

COMMANDS = {"gemm": "float", "gemmfp16": "half", "gemmbfp16": "bfloat16"}
_DEFAULT_SIZE = 256


def _factor(text: str) -> float:
    """Kernels take alpha and beta as floats, so each must be one that neither overflows nor vanishes."""
    number = real(text)
    if number and not 1.2e-38 <= abs(number) <= 3.4e38:
        raise ValueError("0, or a number in the range of a float")
    return number or 0.0


_FLAGS = {
    "-m --m --a_h": Flag("m", whole(1)),
    "-n --n --b_w": Flag("n", whole(1)),
    "-k --k --a_w": Flag("k", whole(1)),
    "-u --transA": Flag("trans_a", whole(0, 1)),
    "-v --transB": Flag("trans_b", whole(0, 1)),
    "--trans-a": Flag("trans_a"),
    "--trans-b": Flag("trans_b"),
    "--lda": Flag("lda", whole(1)),
    "--ldb": Flag("ldb", whole(1)),
    "--ldc": Flag("ldc", whole(1)),
    "-A --alpha": Flag("alpha", _factor),
    "-B --beta": Flag("beta", _factor),
    "-b --batch --batch_count --batchsize": Flag("batch", whole(1)),
    "-C --isColMajor": Flag("column_major", whole(0, 1)),
    "-F --forw": Flag("ignored", only("1", "gemm has one direction")),
}
_SYNTAX = Syntax(_FLAGS, COMMANDS, ())


def parse(words: Sequence[str], dtype: str | None) -> GemmProblem:
    values, flags = _SYNTAX.read(words)
    if values.keys().isdisjoint(("m", "n", "k", "command")):
        raise ProblemError("no shape is given; use -m, -n and -k")
    # A column-major product is the row-major product of the same two buffers in the other order.
    m, n, a, b = "nmba" if values.get("column_major") else "mnab"
    rows, columns, k = (values.get(size, _DEFAULT_SIZE) for size in (m, n, "k"))
    trans_a, trans_b = bool(values.get(f"trans_{a}")), bool(values.get(f"trans_{b}"))
    stored = {
        a: (k, rows) if trans_a else (rows, k),
        b: (columns, k) if trans_b else (k, columns),
        "c": (rows, columns),
    }
    batch, leading = values.get("batch", 1), {}
    for name, (height, width) in stored.items():
        leading[name] = values.get(f"ld{name}", width)
        if leading[name] < width:
            raise ProblemError(
                f"--ld{name} is {leading[name]}, but {name} as stored needs at least {width}",
                flags[f"ld{name}"],
            )
        if (elements := batch * height * leading[name]) > MOST_ELEMENTS:
            raise ProblemError(
                f"{name} would have {elements:.3g} elements; the limit is 2^60", flags.get("batch")
            )
    return GemmProblem(
        dtype=dtype or values.get("dtype", "float"),
        validate=bool(values.get("validate", True)),
        m=rows,
        n=columns,
        k=k,
        trans_a=trans_a,
        trans_b=trans_b,
        lda=leading[a],
        ldb=leading[b],
        ldc=leading["c"],
        alpha=values.get("alpha", 1.0),
        beta=values.get("beta", 0.0),
        batch=batch,
    )
