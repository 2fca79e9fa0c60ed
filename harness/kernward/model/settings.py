"""Kernward's own settings, as the data that travels with a case."""

from dataclasses import dataclass
from typing import Literal

FindMode = Literal["normal", "fast", "hybrid"]
FindEnforce = Literal["none", "db_update", "search", "search_db_update", "db_clean"]

OWN_VARIABLES = "_KERNWARD_OWN_VARIABLES"
"""In a child's environment: the names of its entry's own variables, with `=` between them."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The `KERNWARD_*` variables, and MIOpen's names for them, parsed."""

    find_mode: FindMode = "hybrid"
    find_enforce: FindEnforce = "none"
    find_all_solutions: bool = False
    only_solvers: tuple[str, ...] = ()
    disabled_families: frozenset[tuple[str, str]] = frozenset()
    """Pairs of an operation and a family, in lower case."""
    log_level: int = 0
    log_launches: bool = False
    log_command: bool = False
    log_elapsed: bool = False
    log_process: bool = False
    seed: int = 0
    verify_on: Literal["auto", "host", "device"] = "auto"
    build_timeout: float = 300
    """Seconds."""
