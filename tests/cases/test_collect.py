import pickle
import re

import pytest

from kernward import KernwardError
from kernward.suite.cases import cases_for_line
from kernward.suite.plugins import load_registry

PROGRAM = 'command = "./run"'


def test_both_of_miopens_syntaxes_join_one_args(cases):
    found = cases(
        """
        solvers = "Direct"
        args = "--verbose --disable-forward --disable-backward-data --disable-validation"
        cases = [
          "--input 128, 832, 7, 7 --weights 32, 832, 1, 1 --pads_strides_dilations 0 0 1 1 1 1",
          "conv -n 64 -c 192 -H 28 -W 28 -k 64 -y 1 -x 1 -F 4",
        ]
        """,
        'op = "conv"',
    )
    assert [(case.problem.n, case.problem.direction) for case in found] == [(128, "wrw"), (64, "wrw")]
    assert not any(case.problem.validate for case in found)
    assert pickle.loads(pickle.dumps(found)) == found


def test_an_entry_does_not_carry_its_lines(cases):
    few, many = (cases(f"cases = {[f'-n {n}' for n in range(1, count)]}")[0] for count in (2, 2000))
    assert len(pickle.dumps(many)) == len(pickle.dumps(few))


def test_a_commands_id_comes_from_its_own_words(cases):
    found = cases("""args = "-v"\ncases = ["--size 4, 8", ["--size", "4,", 8], "'a b'", ""]""", PROGRAM)
    assert [(case.name, case.words) for case in found] == [
        ("e[size_4_8]", ("-v", "--size", "4,", "8")),
        ("e[a_b]", ("-v", "a b")),
        ("e", ("-v",)),
    ]


def test_a_digest_keeps_command_ids_short_and_apart_in_any_order(cases):
    lines = ["-n 1", "-n -1", "::", "x" * 300, "x" * 301]
    forward, backward = (
        {c.words: c.name for c in cases(f"cases = {o}", PROGRAM)} for o in (lines, lines[::-1])
    )
    assert forward == backward
    assert len(set(forward.values())) == len(lines)
    assert all(re.fullmatch(r"e\[[\w-]{1,100}\]", name) for name in forward.values())


def test_a_pasted_line_brings_its_env(registry):
    env = {"KERNWARD_FIND_ONLY_SOLVER": "Pairs", "A": "1"}
    [case] = cases_for_line("MIOPEN_DEBUG_FIND_ONLY_SOLVER=Plain B='x y' copy -n 2", registry, env=env)
    assert case.name == "line[n2-float-fwd-Plain]"
    assert case.entry.env == {"A": "1", "B": "x y", "MIOPEN_DEBUG_FIND_ONLY_SOLVER": "Plain"}


@pytest.mark.parametrize(
    ("line", "given", "op"),
    [
        ("convfp16 -n 2", None, "conv"),
        ("./bin/MIOpenDriver conv -n 2", None, "conv"),
        ("./test_conv2d --input 1 1 4 4 --weights 1 1 1 1", None, "conv"),
        ("-n 2 --no-check", None, "copy"),
        ("-n 2", "COPY", "copy"),
    ],
)
def test_a_pasted_line_finds_its_operation(registry, line, given, op):
    assert {case.entry.op for case in cases_for_line(line, registry, given)} == {op}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-n 2", "could be for conv or copy"),
        ("copy --bad", "^unknown flag --bad$"),
        ("./bin/MIOpenDriver conv --bad", "^unknown flag '--bad'"),
        ("--bad", "no installed operation can read the line\n  conv: .*\n  copy: unknown flag"),
        ("KERNWARD_SED=1 copy", "did you mean 'KERNWARD_SEED'"),
        ("copy 'open", "unbalanced quote"),
        (" ", "no arguments"),
    ],
)
def test_a_bad_pasted_line_is_explained(registry, line, message):
    with pytest.raises(KernwardError, match=message):
        cases_for_line(line, registry)


def test_a_line_for_an_operation_that_is_not_installed_lists_those_that_are():
    with pytest.raises(KernwardError, match=r"^unknown operation 'bnorm'; the choices are conv, gemm$"):
        cases_for_line("bnorm -n 2", load_registry())
