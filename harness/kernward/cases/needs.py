"""What a kernel's files ask of a device."""

from kernward.model.devices import Requires
from kernward.model.errors import KernwardError
from kernward.model.findings import FindingError
from kernward.model.kernels import Kernel
from kernward.model.signatures import Format, Module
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
    vendors = {"nvidia" if module.format is Format.PTX else "amd" for module in holders}
    architectures = set(map(_architecture, holders))
    return Requires(
        vendor=tuple(sorted(vendors)), arch=() if "" in architectures else tuple(sorted(architectures))
    )


def _architecture(module: Module) -> str:
    if module.format is not Format.PTX or not module.arch:
        return module.arch
    # PTX runs on every later GPU, unless its target has a suffix: sm_90a is for sm_90 alone.
    return module.arch[:-1] if module.arch.endswith("a") else f"{module.arch.removesuffix('f')}+"
