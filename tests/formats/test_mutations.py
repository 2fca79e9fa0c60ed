"""However its input is damaged, a reader gives signatures that the rest can use, or a one-line error."""

import json
import struct
import zlib
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kernward.formats import listing
from kernward.formats.diff import changes
from kernward.formats.errors import ReadError
from kernward.formats.files import read_bytes
from kernward.formats.lint import lint

SPLICES = [
    *b"{ } [ ] ( ) , : ; \" ' /* // \\ - ? * & &a *a ! --- ... 0 -1 0x".split(),
    *b".shared .entry .func .param .ptr".split(),
    *(b"", b"\n", b"\t", b"\0", b"\xff" * 4, b"\xff" * 8, b"\x91" * 2000, b"9" * 5000, b"\n.if 1\n", b"\xc1"),
    b'\n.include "\0"\n',
]
INPUTS = ["assembly", "assembly v2", "ptx", "object v2", "object v4", "bundle", "compressed"]
INPUTS += ["zstd bundle", "cubin", "fatbin", "lz4 fatbin", "zstd fatbin", "host object", "archive"]


@pytest.fixture(scope="module")
def originals(samples, compiled, bundled, nvidia, zstd_bundle):
    linked = compiled("k.co", cpu="gfx900").read_bytes()
    bundle = bundled({"hipv4-amdgcn-amd-amdhsa--gfx900": linked})
    assembly = compiled("k.s", "-S", "-O0", "-mcode-object-version=2").read_bytes()
    return {
        "assembly": (samples / "scale.s").read_bytes(),
        "assembly v2": assembly[assembly.index(b".amd_amdgpu_isa") :],
        "ptx": (samples / "handwritten.ptx").read_bytes(),
        "object v2": compiled("k.o", "-c", "-O0", "-mcode-object-version=2").read_bytes(),
        "object v4": linked,
        "bundle": bundle,
        "compressed": b"CCOB" + struct.pack("<HHIQ", 1, 0, len(bundle), 0) + zlib.compress(bundle),
        "zstd bundle": zstd_bundle(bundle),
        "cubin": (nvidia / "sm_90a.cubin").read_bytes(),
        "fatbin": (nvidia / "none.fatbin").read_bytes(),
        "lz4 fatbin": (nvidia / "speed.fatbin").read_bytes(),
        "zstd fatbin": (nvidia / "size.fatbin").read_bytes(),
        "host object": (nvidia / "host.o").read_bytes(),
        "archive": (nvidia / "host.a").read_bytes(),
    }


def mutate(original, random):
    data = bytearray(original)
    for _ in range(random.randint(1, 3)):
        # Headers are at the two ends, and a uniform choice would seldom touch them.
        edge = random.randrange(160) if random.random() < 0.5 else len(data) - random.randrange(1, 900)
        start = max(0, edge) if random.random() < 0.3 else random.randrange(len(data) + 1)
        splice = random.choice(SPLICES) if random.random() < 0.5 else random.randbytes(1)
        end = start + random.choice([len(splice)] * 6 + [0, 5, 40, len(data)])
        data[start:end] = splice
    return bytes(data)


@pytest.mark.parametrize("kind", INPUTS)
@settings(
    max_examples=300,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(random=st.randoms(use_true_random=True))
def test_no_traceback(originals, no_toolchain, kind, random):
    try:
        kernels = [
            k for module in read_bytes(mutate(originals[kind], random), Path("k")) for k in module.kernels
        ]
    except ReadError as error:
        kernels, message = [], str(error)
        assert message.startswith("k:")
        assert message.isprintable()
    for kernel in kernels:
        findings = lint(kernel)
        assert json.loads(json.dumps(listing.kernel_data(kernel, findings)))["name"] == kernel.name
        assert len(list(listing.kernel_lines(kernel, findings))) > len(kernel.params)
        assert changes(kernel, kernel) == ()
