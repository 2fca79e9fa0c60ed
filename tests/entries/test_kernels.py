import math

import numpy as np
import pytest

from kernward import Local, Pointer, Scalar, Struct, Tensor


@pytest.fixture
def text(tmp_path):
    (tmp_path / "k.cl").write_text("kernel void k() {}")

    def text(*args, keys="global = [8]"):
        listed = "".join(f"  {{ {arg} }},\n" for arg in args)
        return (
            f'[[entry]]\nname = "e"\n[entry.kernel]\nsource = "k.cl"\nname = "k"\n{keys}\nargs = [\n{listed}]'
        )

    return text


@pytest.fixture
def spec(load, text):
    return lambda *args, **keys: load(text(*args, **keys))[0].kernel


def test_every_form_of_argument(spec):
    kernel = spec(
        'name = "again", same_as = "x", access = "OUT", want = [[1, 2], [inf, 3.4028235e38]]',
        'name = "x", type = "Float *", access = "in", data = [1, 2, 3, 4]',
        'type = "float4*", access = "in", size = 2',
        'name = "raw", type = "void*", access = "out", want = [255.0]',
        'name = "n", type = "unsigned int", value = 5',
        'type = "float2", value = [1, 2.5]',
        'type = "local", bytes = "1 KiB"',
        'type = "struct", fields = [{ type = "struct", fields = { type = "char", value = true } }]',
    )
    assert kernel.launches[0].args == (
        Pointer(name="again", buffer="x", type="float*", access="out"),
        Pointer(name="x", buffer="x", type="float*", access="in"),
        Pointer(buffer="arg2", type="float4*", access="in"),
        Pointer(name="raw", buffer="raw", type="void*", access="out"),
        Scalar(name="n", type="uint", value=5),
        Scalar(type="float2", value=(1, 2.5)),
        Local(bytes=1024),
        Struct(fields=[Struct(fields=[Scalar(type="char", value=1)])]),
    )
    assert kernel.tensors == (
        Tensor(name="x", shape=(2, 2), dtype="float", access="inout"),
        Tensor(name="arg2", shape=(8,), dtype="float", access="in"),
        Tensor(name="raw", shape=(1,), dtype="uchar", access="out"),
    )
    assert kernel.data == {"x": (1, 2, 3, 4)}
    assert kernel.want == {"x": (1, 2, math.inf, 3.4028235e38), "raw": (255,)}
    assert kernel.launches[0].kernel.args is None


def test_tensor_names_never_clash(spec):
    names = ["p", "p", "arg0", "workspace", "q"]
    kernel = spec(*(f'name = "{name}", type = "half*", access = "in", size = 1' for name in names))
    assert [tensor.name for tensor in kernel.tensors] == ["arg0", "arg1", "arg2", "arg3", "q"]
    assert [pointer.name for pointer in kernel.launches[0].args] == names


def test_a_64_bit_integer_stays_exact(spec):
    assert spec(f'type = "ulong*", access = "in", data = [{2**64 - 1}]').data == {"arg0": (2**64 - 1,)}


def test_paths_are_relative_to_the_entry_file(spec, tmp_path):
    (tmp_path / "refs.py").touch()
    np.save(tmp_path / "y.npy", np.full((2, 3), np.nan))
    kernel = spec(
        'name = "y", type = "bfloat16*", access = "inout", size = 6, data = "y.npy"',
        keys='global = 8\nreference = "refs.py:f"\nindex_type = "LONG"\noptions = "-DA -Iinc -I a/b -I/usr"',
    )
    launched = kernel.launches[0].kernel
    assert (launched.files, launched.index_type) == ((tmp_path / "k.cl",), "long")
    assert launched.flags == ("-DA", f"-I{tmp_path}/inc", "-I", f"{tmp_path}/a/b", "-I/usr")
    assert (kernel.reference, kernel.data) == ((tmp_path / "refs.py", "f"), {"y": tmp_path / "y.npy"})
    assert kernel.tensors[0].shape == (2, 3)


def test_what_the_contract_check_judges_loads_as_written(spec):
    launch = spec(
        'type = "int", value = 3623878656',
        'type = "int", value = 2.5',
        'type = "float4", value = [1, 2]',
        'type = "local", bytes = 0',
        keys="global = [0, 5, 1, 1]\nlocal = [4]",
    ).launches[0]
    assert [arg.value for arg in launch.args[:3]] == [3623878656, 2.5, (1, 2)]
    assert (launch.args[3].bytes, launch.global_size, launch.local_size) == (0, (0, 5, 1, 1), (4,))


@pytest.mark.parametrize(
    ("arg", "message"),
    [
        ('type = "flaot*", access = "in", size = 1', "did you mean 'float'?"),
        ('type = "float*", size = 1', "access is missing"),
        ('type = "float*", access = "input", size = 1', "unknown access"),
        ('type = "float*", access = "in"', "needs size, data or want"),
        ('type = "float*", access = "in", size = 0', "1 or more"),
        ('type = "float*", access = "in", size = 3, data = [1, 2]', "data has 2 elements, size gives 3"),
        ('type = "float4*", access = "in", data = [1, 2]', "each float4 takes 4"),
        ('type = "float*", access = "in", data = [[1, 2], [3]]', "rows differ"),
        ('type = "float*", access = "in", data = [1, [2]]', "expected a number"),
        ('type = "float*", access = "in", data = []', "is empty"),
        ('type = "float*", access = "in", want = [1]', "want has no effect"),
        ('type = "float*", access = "out", data = [1]', "data has no effect"),
        ('type = "char*", access = "in", data = [128]', "128 does not fit char"),
        ('type = "int*", access = "out", want = [1.5]', "1.5 does not fit int"),
        ('type = "int*", access = "out", want = [nan]', "nan does not fit int"),
        ('type = "half*", access = "in", data = [65520]', "does not fit half"),
        ('type = "float*", access = "in", data = "absent.npy"', "there is no file"),
        ('type = "float", access = "in", size = 1', 'as in "float*"'),
        ('type = "float"', "value is missing"),
        ('type = "loacl", bytes = 4', 'goes with type = "local"'),
        ('type = "struct", fields = [{ type = "int*" }]', "not int*"),
        ('same_as = "x", access = "in"', "unknown buffer 'x'"),
    ],
)
def test_a_bad_argument_is_reported_on_its_line(refusal, text, arg, message):
    report = refusal(text('type = "int", value = 1', arg))
    assert report.startswith("entries.toml:9: entry 'e': ")
    assert message in report


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("", "global is missing"),
        ("global = [1.5]", "a whole number"),
        ("global = 1\ntimeout = 3", "move it above [entry.kernel]"),
        ('global = 1\nreference = "refs.py"', "refs.py:scale"),
        ('global = 1\nreference = "refs.py:f"', "there is no file refs.py"),
        ('global = 1\nindex_type = "float"', "not an integer type"),
    ],
)
def test_a_bad_key_is_explained(refusal, text, keys, message):
    assert message in refusal(text('type = "int*", access = "out", size = 1', keys=keys))


def test_a_missing_source_gets_a_suggestion(refusal, text):
    assert "did you mean 'k.cl'?" in refusal(text().replace("k.cl", "K.cl"))


@pytest.mark.parametrize(
    ("array", "cut", "message"),
    [
        (np.array([{}]), 0, "not a whole .npy file"),
        (np.zeros(8, np.uint8), 1, "not a whole .npy file"),
        (np.zeros(8, np.uint8), 100, "not a whole .npy file"),
        (np.zeros(2, complex), 0, "holds complex128"),
        (np.zeros((0, 2)), 0, "is empty"),
        (np.array([1, 256]), 0, "256 does not fit uchar"),
        (np.array([0, 0.5, 1]), 0, "0.5 does not fit uchar"),
    ],
)
def test_a_bad_npy_file_is_refused(refusal, text, tmp_path, array, cut, message):
    path = tmp_path / "x.npy"
    np.save(path, array)
    path.write_bytes(path.read_bytes()[: -cut or None])
    assert message in refusal(text('type = "uchar*", access = "in", data = "x.npy"'))
