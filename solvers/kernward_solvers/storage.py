"""How the built-in kernels are told a tensor's data type. The other half is storage.h."""

_MACROS = {"float": "FLOAT", "half": "HALF", "bfloat16": "BFLOAT16", "int8": "INT8", "int": "INT32"}

INT_MAX = 2**31 - 1


def storage_options(dtype: str, out_dtype: str) -> tuple[str, ...]:
    return f"-DSTORAGE={_MACROS[dtype]}", f"-DOUT_STORAGE={_MACROS[out_dtype]}"


def pointer_type(dtype: str) -> str:
    """In OpenCL C, `int8` is a vector of ints."""
    return "char*" if dtype == "int8" else f"{dtype}*"
