"""What a kernel's files ask of a device."""

from kernward.model.devices import Requires
from kernward.model.errors import KernwardError
from kernward.model.findings import FindingError
from kernward.model.kernels import Kernel
from kernward.model.signatures import Format
from kernward.readers.files import format_of, read_modules


def kernel_requires(kernel: Kernel) -> Requires:
    """The vendors and architectures of the modules that hold the kernel.

    Nothing for OpenCL C, which runs anywhere, or where a file is unreadable or the kernel is missing:
    the contract check reports those.
    """
    try:
        if any(format_of(file) is Format.OPENCL for file in kernel.files):
            return Requires()
        modules = [module for file in kernel.files for module in read_modules(file, kernel.flags)]
    except (KernwardError, FindingError):
        return Requires()
    holders = [module for module in modules if any(found.name == kernel.name for found in module.kernels)]
    needs = [module_requires(module.format, module.arch) for module in holders]
    architectures = {arch for one in needs for arch in one.arch} if all(one.arch for one in needs) else set()
    return Requires(
        vendor=tuple(sorted({vendor for one in needs for vendor in one.vendor})),
        arch=tuple(sorted(architectures)),
    )


def module_requires(format: Format, arch: str) -> Requires:
    """The devices that can run code of this format and architecture."""
    if format is Format.OPENCL:
        return Requires()
    if format is Format.PTX and arch:
        # PTX runs on every later GPU, unless its target has a suffix: sm_90a is for sm_90 alone.
        arch = arch[:-1] if arch.endswith("a") else f"{arch.removesuffix('f')}+"
    return Requires(vendor="nvidia" if format is Format.PTX else "amd", arch=arch or ())
