"""Programs loaded from PTX and code objects, on a stand-in driver that checks nothing itself."""

import subprocess
from pathlib import Path

import pytest

PTX = Path(__file__).with_name("scale.ptx")
SOURCE = "kernel void scale(global float *y, global const float *x, int n) { y[0] = x[n]; }"


@pytest.fixture(scope="module")
def findings(trace, build, lenient):
    host = build("binary.c", "-DBY_DLSYM")

    def of(binary, args):
        report = trace(host, binary, "scale", *args.split(), env=lenient)
        assert (report.launches, report.notes) == ({"scale": 1}, ())
        return [f"[{one.code}] {one.message}" for one in report.findings if not one.warning]

    return of


@pytest.fixture(scope="module")
def code_object(tool, tmp_path_factory):
    file = tmp_path_factory.mktemp("object") / "scale.co"
    target = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx908", "-nogpulib", "-cl-kernel-arg-info"]
    words = [tool("clang"), "-x", "cl", "-c", *target, "-", "-o", file]
    subprocess.run(words, input=SOURCE, text=True, check=True)
    return file


def test_ptx(findings):
    assert findings(PTX, "b 4 4") == findings(PTX, "8 4 4") == []
    assert findings(PTX, "b 4 4 4") == ["[arg-count] scale declares 3 arguments, the launch passes 4"]
    assert findings(PTX, "b 8 4") == ["[arg-type] scale, argument 1 (a): the launch passes 8 bytes for 4"]
    assert findings(PTX, "b 4") == ["[arg-count] scale, argument 2 (n): it is never set"]


def test_amdgpu_metadata(findings, code_object):
    assert findings(code_object, "w b 4") == []
    assert findings(code_object, "w b 4 4 4") == [
        "[arg-count] scale declares 3 arguments, the launch passes 5"
    ]
    assert findings(code_object, "w 4 4") == [
        "[arg-type] scale, argument 1 (x): the launch passes a value for a buffer"
    ]
    assert findings(code_object, "b w 4") == [
        "[arg-access] scale, argument 1 (x): buffer 2 is to be written, and is declared const"
    ]
