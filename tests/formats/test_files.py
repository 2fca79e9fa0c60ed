import os
import pickle
import subprocess
import sys

import pytest

from kernward.formats import errors
from kernward.formats.errors import PastLimit, ReadError
from kernward.formats.files import format_of, read_modules
from kernward.model.signatures import Format


def test_formats(write, scale, compiled):
    assert format_of(write("kernel void k() {}", "k.OCL")) is Format.OPENCL
    assert format_of(write(scale, "k.inc")) is Format.AMDGPU_ASSEMBLY
    assert format_of(compiled("k.bin", "-c")) is Format.AMDGPU_OBJECT


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("k.s", b"", "the file is empty"),
        ("k.ptx", b" \n", "the file is empty"),
        ("k.txt", b"hello", "not a kernel file"),
        ("k.co", b"hello", "not a code object"),
        ("k.s", b"\x89PNG\0\0\1", "binary data"),
        ("k.cl", b"kernel void k() {}", "has to be compiled"),
    ],
)
def test_wrong_files(read, name, content, message):
    with pytest.raises(ReadError, match=f"{name}: .*{message}"):
        read(content, name=name)


def test_what_is_no_file(tmp_path):
    os.mkfifo(tmp_path / "pipe.s")
    for name, message in {"absent.s": "no such file", "pipe.s": "not a regular file", "": "a folder"}.items():
        with pytest.raises(ReadError, match=message):
            read_modules(tmp_path / name)


def test_a_file_past_the_limit(write, scale):
    path = write(scale.ljust(1 << 17))
    os.truncate(path, errors.TEXT_BYTES + 1)
    with pytest.raises(PastLimit, match="the limit is 128 MiB"):
        read_modules(path)


def test_a_file_is_read_again_only_when_it_changes(write, scale):
    path = write(scale)
    assert read_modules(path) is read_modules(path, [])
    write(scale.replace("512", "1024"))
    assert read_modules(path)[0].kernels[0].local_memory == 1024


def test_an_error_is_one_line_and_crosses_processes(tmp_path):
    error = pickle.loads(pickle.dumps(ReadError(tmp_path / "a\nb.s", "two\nlines \x1b[2J", 3)))
    assert str(error) == f"{tmp_path}/a\\nb.s:3: two lines \\x1b[2J"


def test_ptx_loads_no_heavy_library(samples):
    program = (
        "import sys, pathlib; from kernward.formats.files import read_modules;"
        "read_modules(pathlib.Path(sys.argv[1]));"
        "print(*{'yaml', 'pycxxfilt', 'lz4', 'msgpack', 'pyopencl'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, samples / "handwritten.ptx"]).split() == []
