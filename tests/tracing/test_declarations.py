"""The library declares what it needs of each API itself. These tests hold that to the real headers."""

import re
import subprocess
import sysconfig

import pytest

from kernward.tracing.library import SOURCES, STAND_IN, built_library, built_stand_in

HIP = "#define __HIP_PLATFORM_AMD__\n#include <hip/hip_runtime_api.h>\n"
OPENCL = "#define CL_TARGET_OPENCL_VERSION 300\n#include <CL/cl.h>\n"
CUDA = "#include <cuda.h>\n"
CUDA_HEADERS = f"-I{sysconfig.get_path('platlib')}/nvidia/cu13/include"


@pytest.fixture(scope="module")
def to_ir(tool, system_library):
    system_library("libOpenCL.so")
    system_library("libamdhip64.so")
    tool("nvcc")  # Its wheel brings CUDA's headers.
    words = [
        tool("clang"),
        "-w",
        "-S",
        "-emit-llvm",
        "-o-",
        CUDA_HEADERS,
        f"-I{SOURCES}",
        f"-I{STAND_IN}",
        "-xc",
        "-",
    ]
    return lambda text: subprocess.check_output(words, input=text, text=True)


def exported(library):
    return set(re.findall(r" T (\w+)", subprocess.check_output(["nm", "-D", library], text=True)))


def parameter_widths(ir):
    """By function: the bits of each parameter as the calling convention has it. A pointer is 64."""
    functions = re.findall(r"^(?:define|declare) .*?@(\w+)\((.*)\)", ir, re.MULTILINE)
    plain = r"\((?:[^()]|\([^()]*\))*\)"
    return {
        name: [
            int(bits[1]) if (bits := re.match(r"\s*i(\d+)(?: |$)", one)) and "*" not in one else 64
            for one in re.sub(plain, "", listed).split(",")
            if one
        ]
        for name, listed in functions
    }


@pytest.mark.parametrize(
    ("header", "files", "least"),
    [(OPENCL, "opencl/*.c", 40), (CUDA, "gpu/cuda.c", 45), (HIP, "gpu/hip.c", 40)],
)
def test_each_wrapper_takes_what_the_real_function_takes(to_ir, tool, header, files, least):
    ours = {}
    for file in SOURCES.glob(files):
        ours |= parameter_widths(to_ir(f'#include "{file}"'))
    text = subprocess.check_output(
        [tool("clang"), "-E", "-w", CUDA_HEADERS, "-xc", "-"], input=header, text=True
    )
    names = exported(built_library()) & ours.keys() & set(re.findall(r"(\w+)\s*\(", text))
    real = parameter_widths(to_ir(f"{header}void *all[] = {{{', '.join(names)}}};"))
    assert len(names) >= least
    assert {name: ours[name] for name in names} == {name: real[name] for name in names}


def values(to_ir, header, expressions):
    listed = ", ".join(f"(long)({one})" for one in expressions)
    ir = to_ir(f"{header}\n#include <stddef.h>\nlong all[] = {{{listed}}};")
    return dict(
        zip(
            expressions,
            re.findall(r"i64 (-?\d+)", re.search(r"^@all = .*", ir, re.MULTILINE)[0]),
            strict=True,
        )
    )


@pytest.mark.parametrize(
    ("header", "prefix"), [(OPENCL, "CL_"), (CUDA, "CU(?:DA)?_"), (HIP, "(?:hipError|HIP_FUNC|HIP_LAUNCH)")]
)
def test_constants(to_ir, header, prefix):
    text = "".join(file.read_text() for folder in (SOURCES, STAND_IN) for file in folder.rglob("*.[ch]"))
    ours = {name: str(int(value, 0)) for name, value in re.findall(rf"\b({prefix}\w+) = (-?\w+)[, ]", text)}
    ours.pop("CUDA_WRAPPER", None)
    if header is HIP:
        ours |= {f"hipDeviceAttribute{name}": value for name, value in re.findall(r"X\((\w+), (\d+), ", text)}
    assert len(ours) > 10
    assert values(to_ir, header, list(ours)) == ours


@pytest.mark.parametrize(
    ("header", "file", "struct"),
    [
        (CUDA, "gpu/driver.h", "CUlaunchConfig"),
        (CUDA, "gpu/driver.h", "CUDA_LAUNCH_PARAMS"),
        (CUDA, "gpu/driver.h", "CUmemAllocationProp"),
        (CUDA, "gpu/driver.h", "CUmemAccessDesc"),
        (CUDA, "gpu/cuda.c", "CUDA_MEMCPY2D"),
        (HIP, "gpu/hip.h", "hipLaunchParams"),
        (HIP, "../stand_in/properties.h", "hipDeviceProp_t"),
    ],
)
def test_structs(to_ir, header, file, struct):
    body = re.search(rf"typedef struct {{([^}}]*)}} {struct};", (SOURCES / file).read_text())[1]
    fields = [
        one
        for one in re.findall(r"(\w+)(?:\[.*?\])?[,;]", body)
        if not re.fullmatch(r"other\d+|from|to", one)
    ]
    places = [f"sizeof({struct})", *(f"offsetof({struct}, {one})" for one in fields)]
    assert values(to_ir, f'#include "{file}"', places) == values(to_ir, header, places)


def test_the_stand_in_has_every_function_that_is_wrapped_or_installed(system_library):
    installed = system_library("libamdhip64.so")
    wanted = {
        one for one in exported(installed) | exported(built_library()) if re.match(r"(__)?hip[A-Z]", one)
    }
    # These five give no status, and `__hipGetPCH` is hiprtc's.
    unserved = {
        "hipApiName",
        "hipGetCmdName",
        "hipKernelNameRef",
        "hipKernelNameRefByPtr",
        "hipCreateChannelDesc",
    }
    assert wanted - exported(built_stand_in()) <= unserved | {"__hipGetPCH"}
