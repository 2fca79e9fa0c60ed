import pytest

from kernward import Requires
from kernward.model.findings import Code


def names(cases):
    return [case.name for case in cases]


def test_a_case_for_each_problem_type_direction_and_solver(cases):
    found = cases("""
        args = "-n 9 --half"
        dtypes = ["FP32", "int8", "float"]
        cases = ["-n 2", ["-n", 3, "-d fwd,bwd"]]
        requires = { memory = 1 }
    """)
    assert names(found) == [
        *(f"e[n2-{dtype}-fwd-{solver}]" for dtype in ("float", "int8") for solver in ("Pairs", "Plain")),
        *(f"e[n3-{dtype}-{way}-Plain]" for dtype in ("float", "int8") for way in ("fwd", "bwd")),
    ]
    assert (found[0].solver, found[0].problem.n, found[0].cost) == ("Pairs", 2, 2)
    assert found[0].requires == (Requires(memory=1), Requires(type="gpu"))


@pytest.mark.parametrize(("other", "validate"), [("-n 03", True), ("--no-check -n 3", False)])
@pytest.mark.parametrize("step", [1, -1])
def test_duplicates_fold_and_are_validated_if_any_asks(cases, other, validate, step):
    [case] = cases(f"cases = {['-n 3 --no-check', other][::step]}")
    assert case.problem.validate is validate


@pytest.mark.parametrize(
    ("keys", "solvers"),
    [
        ('solvers = "plain"', ["Plain"]),
        ('env = { MIOPEN_DEBUG_FIND_ONLY_SOLVER = "pairs;Direct" }', ["Pairs"]),
        ("env = { KERNWARD_COPY_WIDE = 0 }", ["Plain"]),
        ('solvers = ["Plain", "Pairs"]\nenv = { KERNWARD_COPY_PLAIN = false }', ["Pairs"]),
        ('env = { MIOPEN_FIND_MODE = "fast" }', ["Pairs", "Plain"]),
    ],
)
def test_the_entry_narrows_the_solvers_and_the_shell_does_not(cases, monkeypatch, keys, solvers):
    monkeypatch.setenv("KERNWARD_FIND_ONLY_SOLVER", "Shaky")
    found = cases(f'args = "-n 2"\n{keys}')
    assert [(case.solver, case.finding) for case in found] == [(solver, None) for solver in solvers]


@pytest.mark.parametrize(
    ("keys", "solver", "reason"),
    [
        ("", "none", "Pairs: odd length; Plain: too long; Shaky: never"),
        ('solvers = "Pairs"', "Pairs", "Pairs does not apply: odd length"),
        ('env = { KERNWARD_FIND_ONLY_SOLVER = "Plain" }', "Plain", "too long"),
        ("env = { KERNWARD_COPY_PLAIN = 0 }", "none", "Plain: KERNWARD_COPY_PLAIN switches"),
        ('solvers = "Plain"\nenv = { KERNWARD_FIND_ONLY_SOLVER = "Pairs" }', "Plain", "allows only Pairs"),
    ],
)
def test_a_problem_without_a_solver_is_a_failing_case(cases, keys, solver, reason):
    [case] = cases(f'args = "-n 1001"\n{keys}')
    assert (case.name, case.finding.code) == (f"e[n1001-float-fwd-{solver}]", Code.NO_SOLVER)
    assert reason in case.finding.message


def test_a_broken_why_not_fails_its_own_case_alone(cases):
    plain, raising, _, answering = cases('cases = ["-n 13", "-n 17"]')
    assert plain.finding is None
    assert (raising.solver, raising.finding.code) == ("Shaky", Code.SOLVER_ERROR)
    assert 'raise LookupError("unlucky")' in raising.finding.output
    assert "toy_plugin" in raising.finding.hint
    assert "returned False" in answering.finding.message


def test_each_case_gets_the_params_that_its_solver_declares(cases):
    pairs, plain = cases('args = "-n 2"\nparams = { tile = 16, order = "ROW" }')
    assert (pairs.params, plain.params) == ({"tile": 16, "order": "row"}, {})


def test_the_filters_of_expect_get_their_registered_spellings(cases):
    [case] = cases("""
        args = "--half"
        expect = { finding = "mismatch", on = { solver = "plain", dtype = "fp16", direction = "FWD" } }
    """)
    [expected] = case.entry.expect
    assert (expected.solvers, expected.dtypes, expected.directions) == (("Plain",), ("half",), ("fwd",))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('solvers = "Plian"', "did you mean 'Plain'?"),
        ('solvers = "Direct"', "computes conv, not copy"),
        ('env = { MIOPEN_DEBUG_FIND_ONLY_SOLVER = "Pair" }', "did you mean 'Pairs'?"),
        ('dtypes = "hlaf"', "did you mean 'half'?"),
        ("params = { tiles = 8 }", "did you mean 'tile'?"),
        ("params = { tile = 9 }", "one of 8, 16"),
        ('params = { tile = 8 }\nsolvers = "Plain"', "unknown tuning parameter"),
        ('expect = { finding = "crash", on = { solver = "Plian" } }', "did you mean 'Plain'?"),
        ('expect = { finding = "crash", on = { direction = "fw" } }', "did you mean 'fwd'?"),
        ('expect = { finding = "crash", on = { solver = "Pairs" } }', "matches none"),
        ('cases = [" "]', "a case is empty"),
        ('args = "-n x"', "plugin 'toy_plugin' (package toy_plugin) raised ValueError"),
        ('cases = ["-n 1", "-n -1"]', "gives two problems the id n1-float-fwd"),
        ('args = "-d a]"', "gives the id"),
    ],
)
def test_a_bad_entry_is_reported_on_its_line(refusal, keys, message):
    report = refusal(keys)
    assert report.startswith("4: entry 'e': ")
    assert message in report


def test_every_bad_case_is_reported_on_its_own_line(refusal):
    assert refusal('cases = [\n"--a",\n"-n 1",\n"--b",\n]').splitlines() == [
        "5: entry 'e': unknown flag --a",
        "7: entry 'e': unknown flag --b",
    ]


@pytest.mark.parametrize("args", ['"""\n-n 1\n--bad\n"""', '[\n"-n 1",\n"--bad",\n]'])
def test_a_bad_word_in_args_is_reported_once_and_on_its_line(refusal, args):
    assert refusal(f'args = {args}\ncases = ["-n 1", "-n 2"]') == "6: entry 'e': unknown flag --bad"


def test_a_flood_of_errors_is_cut_short(refusal):
    lines = refusal(f"cases = {['--bad'] * 500}").splitlines()
    assert len(lines) == 51
    assert "stopped after 50 errors" in lines[-1]
