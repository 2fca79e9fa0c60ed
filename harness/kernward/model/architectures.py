"""Which devices run the code that was built for an architecture."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

_GENERIC = {
    "gfx9-generic": ("gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"),
    "gfx9-4-generic": ("gfx940", "gfx941", "gfx942", "gfx950"),
    "gfx10-1-generic": ("gfx101?",),
    "gfx10-3-generic": ("gfx103?",),
    "gfx11-generic": ("gfx110?", "gfx115?"),
    "gfx12-generic": ("gfx120?",),
    "gfx12-5-generic": ("gfx125?",),
}
"""The processors that each of LLVM's generic targets covers."""
_USUAL = {"cuda": "sm_90", "hip": "gfx90a"}
_KNOWN = (
    *(f"sm_{number}" for number in (75, 80, 86, 89, 90, 100, 103, 110, 120, 121)),
    *(f"gfx{number}" for number in (900, 906, 908, "90a", 942, 950, 1010, 1030, 1100, 1200)),
)
_NVIDIA = re.compile(r"(sm|compute)_(\d{1,3})(\d)([af]?)")
_FEATURE = re.compile(r":(\w+)([+-])")


def matches(device: str, wanted: str) -> bool:
    """Whether a device meets a requirement: a name, a pattern, a lower bound or a generic target.

    Either may end in features, as `gfx90a:xnack-` does. One that only a single side states does not count.
    """
    ours = dict(_FEATURE.findall(device))
    if any(ours.get(feature, sign) != sign for feature, sign in _FEATURE.findall(wanted)):
        return False
    device, wanted = device.partition(":")[0], wanted.partition(":")[0]
    if not wanted.endswith("+"):
        return any(fnmatchcase(device, pattern) for pattern in (wanted, *_GENERIC.get(wanted, ())))
    its, least = (re.fullmatch(r"(sm_|gfx)([0-9a-f]+)", name) for name in (device, wanted[:-1]))
    return bool(its and least and its[1] == least[1] and int(its[2], 16) >= int(least[2], 16))


def requirement(built: str, *, ptx: bool = False) -> str:
    """What code that was built for an architecture asks of a device's.

    PTX runs on every later GPU, and a cubin on the later ones of its major version. The suffix `f` holds
    PTX to that version too, and `a` holds either to the one GPU.
    """
    match = _NVIDIA.fullmatch(built)
    if not match:
        return built
    prefix, major, minor, suffix = match.groups()
    if suffix == "a":
        return f"sm_{major}{minor}"
    return f"sm_{major}{minor}+" if (ptx or prefix == "compute") and not suffix else f"sm_{major}[{minor}-9]"


def can_run(device: str, built: str, *, ptx: bool = False) -> bool:
    """True where either is not known. `compute_80` is PTX, and `sm_80` a cubin unless `ptx` is set."""
    if not device or not built:
        return True
    plain = _NVIDIA.sub(r"sm_\2\3", device)
    return matches(plain, requirement(built, ptx=ptx))


def to_build_for(runtime: str, wanted: Sequence[str]) -> list[str]:
    """With no device: an architecture that meets each of these requirements, or else the usual one."""
    usual, chosen = _USUAL[runtime], []
    for one in (one for one in wanted if runtime_of(one) == runtime):
        # Code that builds for a lower bound builds for the rest.
        known = _KNOWN if one.endswith("+") else (usual, *_KNOWN)
        is_name = re.fullmatch(r"[\w:]+|.*:.*", one)
        chosen.append(
            one if is_name else next((arch for arch in known if matches(arch, one)), one.rstrip("+"))
        )
    return list(dict.fromkeys(chosen)) or [usual]


def runtime_of(arch: str) -> str:
    """Whose compiler builds C++ for it."""
    return "cuda" if arch.startswith("sm") else "hip" if arch.startswith("gfx") else ""


def rank(built: str) -> tuple[int, int]:
    """Of the builds that a device can run, a driver takes the lowest: machine code, and the most specific."""
    if match := _NVIDIA.fullmatch(built):
        return match[1] == "compute", -2 * int(match[2] + match[3]) - bool(match[4])
    return "generic" in built or not built, 0
