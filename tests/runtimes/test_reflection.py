"""Signatures of OpenCL C, from PoCL's compiler."""

from pathlib import Path

import pytest

from kernward.child import service
from kernward.child.service import Call
from kernward.model.findings import FindingError
from kernward.runner.supervisor import Child

TYPES = Path(__file__).with_name("types.cl")


@pytest.fixture(scope="module")
def read(cpu):
    with Child(cpu) as child:

        def signatures(file, *options):
            (module,) = child.call(Call(service.modules_of, file, options))
            return {signature.name: signature for signature in module.kernels}

        yield signatures


def described(signature):
    return [(one.kind, one.scalar, one.lanes, one.size) for one in signature.params]


def test_typedefs_are_resolved(read):
    signature = read(TYPES)["typedefs"]
    assert described(signature) == [
        ("buffer", "float", 1, 8),
        ("scalar", "float", 1, 4),
        ("buffer", "ushort", 1, 8),
        ("scalar", "float", 4, 16),
        ("buffer", "int", 1, 8),
        ("buffer", "float", 1, 8),
    ]
    assert [one.const for one in signature.params] == [False, False, True, False, True, False]


def test_structs_have_their_size(read):
    params = read(TYPES)["structs"].params
    assert [(one.kind, one.size) for one in params[:4]] == [
        ("struct", 24),
        ("struct", 8),
        ("struct", 400),
        ("scalar", 4),
    ]
    assert params[3].signless
    assert [(one.kind, one.scalar) for one in params[4:]] == [("buffer", None)] * 2


def test_vectors_spaces_and_images(read):
    kernels = read(TYPES)
    assert described(kernels["vectors"])[:2] == [("scalar", "float", 4, 16), ("scalar", "int", 3, 16)]
    assert kernels["vectors"].params[2].restrict
    assert [(one.space, one.const) for one in kernels["spaces"].params] == [
        ("constant", True),
        ("local", False),
        ("global", False),
    ]
    assert [one.kind for one in kernels["pictures"].params] == ["image", "image", "sampler"]
    assert kernels["nothing"].params == ()


def test_macros_and_options_decide_the_signature(read):
    narrow, wide = read(TYPES)["pasted"], read(TYPES, "-DWIDE")["pasted"]
    assert (narrow.params[0].scalar, wide.params[0].scalar) == ("int", "long")
    assert (narrow.required_local, narrow.local_memory) == ((8, 4, 1), 256)


def test_an_edited_header_in_a_folder_with_spaces_is_seen(read, tmp_path):
    folder = tmp_path / "my kernels"
    folder.mkdir()
    source = folder / "k.cl"
    source.write_bytes(b'\xef\xbb\xbf#include "real.h"\r\n__kernel void k(real a) {}\r\n')
    for scalar in ("float", "double"):
        (folder / "real.h").write_text(f"typedef {scalar} real;")
        assert read(source)["k"].params[0].scalar == scalar


def test_a_build_error_has_the_file_and_line(read, tmp_path):
    source = tmp_path / "bad.cl"
    source.write_text("__kernel void k(int n) {\n  m = n;\n}\n")
    with pytest.raises(FindingError) as caught:
        read(source)
    assert caught.value.finding.code == "build-failed"
    assert f"{source}:2:" in caught.value.finding.output


def test_options_and_macros_cannot_blind_the_probes(read, tmp_path):
    source = tmp_path / "k.cl"
    source.write_text("#define double float\ntypedef double real;\n__kernel void k(real a) { (void)a; }")
    assert read(source, "-Werror", "-Dunused=1")["k"].params[0].scalar == "float"
