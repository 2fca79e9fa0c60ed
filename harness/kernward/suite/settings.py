"""The `KERNWARD_*` variables, and MIOpen's names for them."""

import functools
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from kernward.messages import unknown
from kernward.model.errors import KernwardError
from kernward.model.operations import Solver
from kernward.model.settings import Settings
from kernward.suite.plugins import Registry

PIN = "KERNWARD_FIND_ONLY_SOLVER"

_OF_THE_PROCESS = ("KERNWARD_HOME", "KERNWARD_PLUGINS", "KERNWARD_SOURCE")
_MIOPEN_FAMILIES = ("direct", "gemm", "fft", "winograd", "implicit_gemm")
_LOGGING = ("LOG_LEVEL", *(f"ENABLE_LOGGING{end}" for end in ("", "_CMD", "_ELAPSED_TIME", "_MPMT")))
_MIOPEN_NAMES = {
    "MIOPEN_DEBUG_FIND_ONLY_SOLVER": PIN,
    "MIOPEN_DEBUG_IMPLICIT_GEMM_FIND_ALL_SOLUTIONS": "KERNWARD_FIND_ALL_SOLUTIONS",
    **{f"MIOPEN_{name}": f"KERNWARD_{name}" for name in ("FIND_MODE", "FIND_ENFORCE", *_LOGGING)},
    **{f"MIOPEN_DEBUG_CONV_{name}": f"KERNWARD_CONV_{name}" for name in map(str.upper, _MIOPEN_FAMILIES)},
}

# In MIOpen's order, which numbers them from 1.
_FIND_MODES = ("normal", "fast", "hybrid", "fast_hybrid", "dynamic_hybrid")
_FIND_ENFORCES = ("none", "db_update", "search", "search_db_update", "db_clean")
_BOOLEANS = {
    **dict.fromkeys(("1", "yes", "true", "on", "enable", "enabled"), True),
    **dict.fromkeys(("0", "no", "false", "off", "disable", "disabled"), False),
}


def _boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise KernwardError(f"{text!r} is neither on nor off; write 1 or 0")
    return _BOOLEANS[text.lower()]


def _numbered(what: str, text: str, names: tuple[str, ...]) -> str:
    spellings = {spelling: name for number, name in enumerate(names, 1) for spelling in (name, str(number))}
    if name := spellings.get(text.lower().replace("-", "_")):
        return name
    raise KernwardError(unknown(what, text, names))


def _find_mode(text: str) -> str:
    return _numbered("find mode", text, _FIND_MODES).rpartition("_")[2]


def _verify_on(text: str) -> str:
    places = ("auto", "host", "device")
    if text.lower() not in places:
        raise KernwardError(unknown("place", text, places))
    return text.lower()


def _whole(text: str, most: int) -> int:
    if not re.fullmatch(r"[0-9]{1,20}", text) or int(text) > most:
        raise KernwardError(f"{text!r} is not a whole number from 0 to {most}")
    return int(text)


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise KernwardError(f"{text!r} is not a number of seconds above 0")
    return seconds


def _names(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^;,\s]+", text))


_FIELDS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "KERNWARD_FIND_MODE": ("find_mode", _find_mode),
    "KERNWARD_FIND_ENFORCE": ("find_enforce", lambda text: _numbered("level", text, _FIND_ENFORCES)),
    "KERNWARD_FIND_ALL_SOLUTIONS": ("find_all_solutions", _boolean),
    PIN: ("only_solvers", _names),
    "KERNWARD_LOG_LEVEL": ("log_level", lambda text: _whole(text, 7)),
    "KERNWARD_ENABLE_LOGGING": ("log_launches", _boolean),
    "KERNWARD_ENABLE_LOGGING_CMD": ("log_command", _boolean),
    "KERNWARD_ENABLE_LOGGING_ELAPSED_TIME": ("log_elapsed", _boolean),
    "KERNWARD_ENABLE_LOGGING_MPMT": ("log_process", _boolean),
    "KERNWARD_SEED": ("seed", lambda text: _whole(text, 2**64 - 1)),
    "KERNWARD_VERIFY_ON": ("verify_on", _verify_on),
    "KERNWARD_BUILD_TIMEOUT": ("build_timeout", _seconds),
}


def own_name(name: str) -> str:
    """Kernward's name for one of MIOpen's variables. Any other name is returned as it is."""
    return _MIOPEN_NAMES.get(name, name)


def is_setting(name: str) -> bool:
    """Whether the variable travels with a case as data, and so needs no process of its own."""
    return own_name(name).startswith("KERNWARD_") and name not in _OF_THE_PROCESS


def heeded(env: Mapping[str, str], *, is_command: bool) -> Mapping[str, str]:
    """The part of an entry's env that Kernward reads. A command's MIOpen variables are its program's."""
    return {name: text for name, text in env.items() if name not in _MIOPEN_NAMES} if is_command else env


def parse_settings(env: Mapping[str, str], registry: Registry) -> Settings:
    """The settings in an environment. Where it has both names of one, Kernward's wins."""
    return case_settings({}, env, registry)


def case_settings(shell_env: Mapping[str, str], entry_env: Mapping[str, str], registry: Registry) -> Settings:
    """The entry's settings over the shell's, whichever name each uses. An empty value is the default."""
    switches = _family_switches(registry)
    values: dict[str, Any] = {}
    disabled = set()
    for name, (written, text) in (_by_own_name(shell_env) | _by_own_name(entry_env)).items():
        if name not in _FIELDS and name not in switches:
            raise KernwardError(unknown("variable", written, [*_FIELDS, *switches, *_OF_THE_PROCESS]))
        try:
            if text and name in _FIELDS:
                field, parse = _FIELDS[name]
                values[field] = parse(text)
            elif text and not _boolean(text):
                disabled.add(switches[name])
        except KernwardError as error:
            raise KernwardError(f"{written}: {error}") from None
    return Settings(**values, disabled_families=frozenset(disabled))


def switched_off(settings: Settings, solver: Solver[Any]) -> str | None:
    """Why the pin or a family switch excludes the solver, or None if neither does."""
    pinned = settings.only_solvers
    if pinned and solver.name.lower() not in map(str.lower, pinned):
        return f"{PIN} or MIOPEN_DEBUG_FIND_ONLY_SOLVER allows only {', '.join(pinned)}"
    if settings.disabled_families and _family(solver) in settings.disabled_families:
        ours = _switch_name(*_family(solver))
        names = [ours, *(theirs for theirs, name in _MIOPEN_NAMES.items() if name == ours)]
        return f"{' or '.join(names)} switches the {solver.family} family off"
    return None


def _by_own_name(env: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    """Each setting's name as written, and its value."""
    found: dict[str, tuple[str, str]] = {}
    for written in env:
        name = own_name(written)
        # A known name in the wrong letter case is kept, to be reported and not silently ignored.
        if (is_setting(written) or written.upper() in _FIELDS) and (name == written or not env.get(name)):
            text = env[written].strip()
            if text or name not in found:
                found[name] = written, text
    return found


def _family(solver: Solver[Any]) -> tuple[str, str]:
    return solver.op.lower(), re.sub(r"\W", "_", solver.family.lower())


def _switch_name(op: str, family: str) -> str:
    return re.sub(r"\W", "_", f"KERNWARD_{op}_{family}".upper())


@functools.lru_cache(maxsize=4)
def _family_switches(registry: Registry) -> dict[str, tuple[str, str]]:
    families = [("conv", family) for family in _MIOPEN_FAMILIES]
    families += [_family(solver) for solver in registry.solvers.values() if solver.family]
    return {_switch_name(*family): family for family in families}
