"""Both verifiers on real launches. The one for GPUs runs on PoCL just as well."""

from pathlib import Path

import pytest

from kernward.runner.runner import Runner
from kernward.suite.plugins import load_registry

LINE = "conv -n 2 -c 3 -H 5 -W 5 -k 4 -y 2 -x 2 -F 1"
PLACES = ["host", "device"]


@pytest.fixture(scope="module")
def run(cpu, run_entries):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parent)
        patch.setenv("KERNWARD_PLUGINS", "sabotage")
        with Runner([cpu], load_registry()) as runner:

            def one(where, fault="none", dtype="float", more="", op="conv"):
                pin = f'solvers = "Saboteur"\nparams = {{ fault = "{fault}" }}' if op == "conv" else ""
                text = (
                    f'[[entry]]\nname = "e"\nop = "{op}"\nargs = "{LINE} {more}"\ndtypes = "{dtype}"\n{pin}\n'
                )
                text += f'env = {{ KERNWARD_VERIFY_ON = "{where}" }}'
                (result,) = run_entries(text, runner=runner).values()
                return result

            yield one


def codes(result):
    return [finding.code for finding in result.findings]


@pytest.mark.parametrize("where", PLACES)
@pytest.mark.parametrize("dtype", ["float", "half", "bfloat16", "int8"])
def test_wrong_values_fail_in_every_type(run, where, dtype):
    sound = run(where, dtype=dtype)
    assert (sound.outcome, sound.verified, sound.findings) == ("passed", True, ())
    for fault, words in {"zero": "(zero)", "negate": "(negated)", "nudge": "1 of 128"}.items():
        result = run(where, fault, dtype)
        assert codes(result) == ["mismatch"]
        assert words in result.primary.message
    assert result.primary.expected.startswith("y[n=0, k=0, h=1, w=1] = ")
    assert result.primary.kernel == "spoil"


@pytest.mark.parametrize("where", PLACES)
@pytest.mark.parametrize("validation", ["", "--disable-validation"])
def test_the_guards_hold_with_and_without_validation(run, where, validation):
    assert codes(run(where, "overrun", more=validation)) == ["out-of-bounds"]
    assert codes(run(where, "input", more=validation)) == ["input-modified"]
    for dtype in ("float", "int8"):
        skipped = run(where, "skip", dtype, validation)
        assert codes(skipped) == ["unwritten"]
        assert "8 of 128" in skipped.primary.message
        assert "h = 3 (of 4) and w = 3 (of 4)" in skipped.primary.message
    stray = run(where, "stray-read", more=validation)
    assert codes(stray) == ["unwritten" if validation else "mismatch"]
    assert "poison of right" in stray.primary.hint
    assert run(where, "reads-workspace", more=validation).outcome == "failed"


@pytest.mark.parametrize("where", PLACES)
def test_without_validation_a_wrong_value_passes_and_the_result_says_so(run, where):
    result = run(where, "negate", more="--disable-validation")
    assert (result.outcome, result.verified) == ("passed", False)
    assert "validation is off" in result.notes[0]


def test_a_wrong_device_reference_cannot_vouch_for_itself(run):
    result = run("device", op="skewed")
    assert codes(result) == ["mismatch"]
    assert "device reference of skewed disagrees with NumPy" in result.primary.message


def test_the_heat_map_shows_where(run):
    heat_map = run("host", "skip").primary.heat_map
    assert (heat_map.rows, heat_map.columns) == ("h 0 to 3", "w 0 to 3")
    assert heat_map.cells == ((0, 0, 0, 0),) * 3 + ((0, 0, 0, 1),)


def test_a_device_reference_reads_an_inout_tensors_old_values(run_entries):
    text = """
        [[entry]]
        name = "e"
        op = "gemm"
        args = "-m 5 -n 6 -k 7 --beta 2"
        env = { KERNWARD_VERIFY_ON = "device" }
    """
    (result,) = run_entries(text).values()
    assert (result.outcome, result.verified) == ("passed", True)
