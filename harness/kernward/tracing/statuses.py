"""The drivers' error codes: their names, and the finding that each amounts to.

The record has OpenCL's as they are, and for CUDA and HIP the negative of the code plus 100,000 times the API.
"""

from kernward.model.findings import Code
from kernward.tracing.objects import Api

INVALID_PROGRAM_EXECUTABLE = -45
INVALID_WORK_GROUP_SIZE = -54

_ERRORS = {
    -3: ("COMPILER_NOT_AVAILABLE", Code.BUILD_FAILED),
    -4: ("MEM_OBJECT_ALLOCATION_FAILURE", Code.COMMAND_FAILED),
    -5: ("OUT_OF_RESOURCES", Code.COMMAND_FAILED),
    -6: ("OUT_OF_HOST_MEMORY", Code.COMMAND_FAILED),
    -11: ("BUILD_PROGRAM_FAILURE", Code.BUILD_FAILED),
    -13: ("MISALIGNED_SUB_BUFFER_OFFSET", Code.ARG_RANGE),
    -15: ("COMPILE_PROGRAM_FAILURE", Code.BUILD_FAILED),
    -17: ("LINK_PROGRAM_FAILURE", Code.BUILD_FAILED),
    -30: ("INVALID_VALUE", Code.COMMAND_FAILED),
    -34: ("INVALID_CONTEXT", Code.COMMAND_FAILED),
    -36: ("INVALID_COMMAND_QUEUE", Code.COMMAND_FAILED),
    -38: ("INVALID_MEM_OBJECT", Code.ARG_TYPE),
    -41: ("INVALID_SAMPLER", Code.ARG_TYPE),
    -42: ("INVALID_BINARY", Code.BUILD_FAILED),
    -43: ("INVALID_BUILD_OPTIONS", Code.BUILD_FAILED),
    -44: ("INVALID_PROGRAM", Code.COMMAND_FAILED),
    INVALID_PROGRAM_EXECUTABLE: ("INVALID_PROGRAM_EXECUTABLE", Code.BUILD_FAILED),
    -46: ("INVALID_KERNEL_NAME", Code.KERNEL_MISSING),
    -48: ("INVALID_KERNEL", Code.COMMAND_FAILED),
    -49: ("INVALID_ARG_INDEX", Code.ARG_COUNT),
    -50: ("INVALID_ARG_VALUE", Code.ARG_TYPE),
    -51: ("INVALID_ARG_SIZE", Code.ARG_TYPE),
    -52: ("INVALID_KERNEL_ARGS", Code.ARG_COUNT),
    -53: ("INVALID_WORK_DIMENSION", Code.GEOMETRY),
    INVALID_WORK_GROUP_SIZE: ("INVALID_WORK_GROUP_SIZE", Code.GEOMETRY),
    -55: ("INVALID_WORK_ITEM_SIZE", Code.GEOMETRY),
    -56: ("INVALID_GLOBAL_OFFSET", Code.GEOMETRY),
    -57: ("INVALID_EVENT_WAIT_LIST", Code.COMMAND_FAILED),
    -59: ("INVALID_OPERATION", Code.COMMAND_FAILED),
    -63: ("INVALID_GLOBAL_WORK_SIZE", Code.GEOMETRY),
}


# HIP has CUDA's numbers.
_GPU_ERRORS = {
    1: ("INVALID_VALUE", "InvalidValue", Code.COMMAND_FAILED),
    2: ("OUT_OF_MEMORY", "OutOfMemory", Code.COMMAND_FAILED),
    9: ("INVALID_CONFIGURATION", "InvalidConfiguration", Code.GEOMETRY),
    98: ("INVALID_DEVICE_FUNCTION", "InvalidDeviceFunction", Code.KERNEL_MISSING),
    100: ("NO_DEVICE", "NoDevice", Code.COMMAND_FAILED),
    101: ("INVALID_DEVICE", "InvalidDevice", Code.COMMAND_FAILED),
    200: ("INVALID_IMAGE", "InvalidImage", Code.BUILD_FAILED),
    201: ("INVALID_CONTEXT", "InvalidContext", Code.COMMAND_FAILED),
    209: ("NO_BINARY_FOR_GPU", "NoBinaryForGpu", Code.KERNEL_MISSING),
    218: ("INVALID_PTX", "InvalidKernelFile", Code.BUILD_FAILED),
    222: ("UNSUPPORTED_PTX_VERSION", "", Code.BUILD_FAILED),
    301: ("FILE_NOT_FOUND", "FileNotFound", Code.BUILD_FAILED),
    400: ("INVALID_HANDLE", "InvalidHandle", Code.COMMAND_FAILED),
    500: ("NOT_FOUND", "NotFound", Code.KERNEL_MISSING),
    700: ("ILLEGAL_ADDRESS", "IllegalAddress", Code.OUT_OF_BOUNDS),
    701: ("LAUNCH_OUT_OF_RESOURCES", "LaunchOutOfResources", Code.COMMAND_FAILED),
    702: ("LAUNCH_TIMEOUT", "LaunchTimeOut", Code.CRASH),
    710: ("ASSERT", "Assert", Code.CRASH),
    715: ("ILLEGAL_INSTRUCTION", "", Code.CRASH),
    716: ("MISALIGNED_ADDRESS", "", Code.CRASH),
    719: ("LAUNCH_FAILED", "LaunchFailure", Code.CRASH),
    720: ("COOPERATIVE_LAUNCH_TOO_LARGE", "CooperativeLaunchTooLarge", Code.GEOMETRY),
}
_API_STEP = 100_000


def name_of(status: int) -> str:
    api, number = divmod(-status, _API_STEP)
    if not api:
        return f"CL_{_ERRORS[status][0]}" if status in _ERRORS else f"error {status}"
    cuda, hip, _ = _GPU_ERRORS.get(number, ("", "", None))
    name = f"CUDA_ERROR_{cuda}" * bool(cuda) if api == Api.CUDA else f"hipError{hip}" * bool(hip)
    return name or f"error {number}"


def code_of(status: int) -> Code:
    known = _GPU_ERRORS.get(-status % _API_STEP) if status <= -_API_STEP else _ERRORS.get(status)
    return known[-1] if known else Code.COMMAND_FAILED


def is_left_over(status: int) -> bool:
    """Whether it tells of an earlier kernel's fault, after which CUDA and HIP fail every call."""
    return status <= -_API_STEP and code_of(status) in (Code.CRASH, Code.OUT_OF_BOUNDS)
