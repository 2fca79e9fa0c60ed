"""The families of seeded inputs."""

from enum import StrEnum


class Family(StrEnum):
    """A kind of data. A family's name is a string, so `family == "large"` works."""

    PLAIN = "plain"
    LARGE = "large"
    TINY = "tiny"
    OFFSET = "offset"
    TIES = "ties"
    SPECIAL = "special"


ALL = tuple(family for family in Family if family is not Family.SPECIAL)
"""What `all` stands for. Kernels may differ over NaN and infinity and still be right."""
