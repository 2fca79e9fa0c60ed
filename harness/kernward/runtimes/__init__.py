"""Internal: the only code that imports a driver. It runs in supervised child processes."""

from kernward.runtimes.base import Runtime


def load_runtime(name: str) -> Runtime:
    """Importing a runtime loads its driver, so each is imported only when it is asked for."""
    match name:
        case "opencl":
            from kernward.runtimes import opencl

            return opencl
        case "cuda":
            from kernward.runtimes import cuda

            return cuda
        case "hip":
            from kernward.runtimes import hip

            return hip
    raise ValueError(f"no runtime is named {name!r}")
