"""The OpenCL drivers that are registered with the loader, which passes over a broken one in silence."""

import ctypes
import os
from pathlib import Path


def broken_drivers() -> list[str]:
    place = Path(
        os.environ.get("OCL_ICD_VENDORS") or os.environ.get("OPENCL_VENDOR_PATH") or "/etc/OpenCL/vendors"
    )
    causes = []
    for file in [place] if place.suffix == ".icd" else sorted(place.glob("*.icd")):
        try:
            ctypes.CDLL(os.fsdecode(file.read_bytes().strip()), os.RTLD_LAZY)
        except (OSError, ValueError) as error:
            causes.append(f"{file} names a driver that does not load: {error}")
    return causes
