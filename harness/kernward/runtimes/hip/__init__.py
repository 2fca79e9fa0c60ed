"""Internal: the HIP runtime, through ROCm's own library and hipcc."""

from kernward.model.devices import Device
from kernward.runtimes.base import Compiler, Context
from kernward.runtimes.hip.driver import HipDriver, find_library
from kernward.runtimes.module_api.driver import list_devices


def devices() -> list[Device]:
    found = list_devices(HipDriver()) if find_library() else []
    if found:
        compiler_for(
            found[0].target_id
        )  # Even a code object is verified by kernels that are built from source.
    return found


def open(device: Device) -> Context:
    from kernward.runtimes.hip.hipcc import Hipcc
    from kernward.runtimes.module_api.context import ModuleContext

    return ModuleContext(HipDriver(), device, Hipcc())


def compiler_for(target: str) -> Compiler:
    from kernward.runtimes.hip.hipcc import Hipcc
    from kernward.runtimes.module_api.compiler import CxxCompiler

    return CxxCompiler(Hipcc(), target)
