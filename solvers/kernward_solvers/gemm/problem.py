"""A matrix multiplication problem, and its tensors."""

from dataclasses import dataclass
from typing import Literal

from kernward import Problem, Tensor

DTYPES = ("float", "half", "bfloat16")


@dataclass(frozen=True, kw_only=True)
class GemmProblem(Problem):
    """c = alpha * op(a) @ op(b) + beta * c, row-major, where op(a) is m by k and op(b) is k by n.

    The matrices of a batch follow each other at a distance of their stored rows times their leading
    dimension. With a beta of 0, c is never read.
    """

    m: int
    n: int
    k: int
    trans_a: bool = False
    trans_b: bool = False
    lda: int
    ldb: int
    ldc: int
    alpha: float = 1.0
    beta: float = 0.0
    batch: int = 1

    @property
    def widths(self) -> tuple[int, int, int]:
        """The columns of a, b and c as stored: the least that each leading dimension can be."""
        return self.m if self.trans_a else self.k, self.k if self.trans_b else self.n, self.n

    def tensors(self) -> tuple[Tensor, Tensor, Tensor]:
        return (
            self._tensor("a", "km" if self.trans_a else "mk", self.lda, "in"),
            self._tensor("b", "nk" if self.trans_b else "kn", self.ldb, "in"),
            self._tensor("c", "mn", self.ldc, "inout" if self.beta else "out"),
        )

    def _tensor(self, name: str, axes: str, leading: int, access: Literal["in", "out", "inout"]) -> Tensor:
        rows, columns = ({"m": self.m, "n": self.n, "k": self.k}[axis] for axis in axes)
        return Tensor(
            name=name,
            shape=(self.batch, rows, columns),
            dtype=self.dtype,
            access=access,
            axes=("batch", *axes),
            strides=None if leading == columns else (rows * leading, leading, 1),
        )
