import pytest

from kernward import Limits, Requires
from kernward.model.entries import CommandSpec, Expectation, Stage, Tolerance
from kernward.model.findings import Code


def test_every_key_of_an_op_entry(load, tmp_path):
    [entry] = load("""
        [[entry]]
        name = "all"
        issue = 1012
        stage = "SMOKE"
        op = "Conv"
        args = "conv -n 1"
        tags = "wrw"
        env = { A = true, B = false, C = 7, D = 0.5, E = "Text" }
        requires = { type = "GPU", vendor = "AMD", arch = ["gfx9*"], memory = "1.5 GiB", labels = "lab" }
        limits = { work_group = 256, local_memory = "64kB" }
        tolerance = { absolute = 1e-3 }
        timeout = 3
        check_only = true
        timed = true
        find_budget = 100
        expect = { finding = ["CRASH", "[arg-count]"], reason="r", on = { arch = "gfx908", dtype = "fp32" } }
    """)
    assert (entry.file, entry.line, entry.op, entry.issue) == (tmp_path / "entries.toml", 2, "conv", "1012")
    assert (entry.stage, entry.tags, entry.timeout, entry.find_budget) == (Stage.SMOKE, ("wrw",), 3, 100)
    assert (entry.check_only, entry.timed) == (True, True)
    assert entry.env == {"A": "1", "B": "0", "C": "7", "D": "0.5", "E": "Text"}
    assert entry.requires == Requires(type="gpu", vendor="amd", arch="gfx9*", memory=3 << 29, labels="lab")
    assert entry.limits == Limits(work_group=256, local_memory=64000)
    assert entry.tolerance == Tolerance(absolute=1e-3)
    codes = (Code.CRASH, Code.ARG_COUNT)
    assert entry.expect == (
        Expectation(codes=codes, reason="r", dtypes=("float",), device=Requires(arch="gfx908")),
    )


def test_defaults_fill_in_what_applies_and_env_tables_merge(load):
    first, second = load("""
        [defaults]
        op = "conv"
        stage = "nightly"
        dtypes = ["half"]
        tolerance = 0.5
        fail_on = "FAILED"
        env = { A = 1, B = 1, KERNWARD_FIND_MODE = "fast" }
        expect = { finding = "crash", on = { dtype = "half" } }
        [[entry]]
        name = "op"
        args = "conv -n 1"
        env = { B = 2, MIOPEN_FIND_MODE = "normal" }
        [[entry]]
        name = "program"
        stage = "smoke"
        command = "./run 'a b'"
        trace = true
        pass_on = [" OK$"]
    """)
    assert (first.op, first.stage, first.tolerance) == ("conv", Stage.NIGHTLY, Tolerance(relative=0.5))
    assert first.env == {"A": "1", "B": "2", "MIOPEN_FIND_MODE": "normal"}
    assert (second.op, second.stage, second.tolerance, second.expect) == (None, "smoke", Tolerance(), ())
    assert second.env == {"A": "1", "B": "1", "KERNWARD_FIND_MODE": "fast"}
    assert second.command == CommandSpec(
        words=("./run", "a b"), trace=True, fail_on=("FAILED",), pass_on=(" OK$",)
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('stag = "smoke"', "unknown key 'stag'; did you mean 'stage'?"),
        ('stage = "nighty"', "did you mean 'nightly'?"),
        ('op = "conv"', "not command and op"),
        ('dtypes = ["half"]', "dtypes is for op entries"),
        ("timeout = 0", "above 0"),
        ("timeout = true", "found true"),
        ('check_only = "perhaps"', "true or false"),
        ('tags = ["xfail"]', "use expect"),
        ('tags = ["two words"]', "cannot select"),
        ('env = { A = "\\u0000" }', "NUL"),
        ('env = { "A=B" = 1 }', "cannot be the name"),
        ("env = { A = [1] }", "a string, a number or a boolean"),
        ('env = ["A=1"]', 'as in env = { NAME = "value" }'),
        ("env = { KERNWARD_SED = 1 }", "did you mean 'KERNWARD_SEED'?"),
        ('requires = { vendor = "nvida" }', "did you mean 'nvidia'?"),
        ('requires = { arch = "sm90" }', "did you mean 'sm_90'?"),
        ('requires = { arch = "gfx908, gfx90a" }', "a list of them"),
        ('requires = { memory = "8 gigs" }', "8 GiB"),
        ('limits = "gfx9o8"', "did you mean 'gfx908'?"),
        ('fail_on = "("', "not a regular expression"),
        ('args = "a \'b"', "unbalanced quote"),
        ('args = "a \u201cb c\u201d"', "curly quotes"),
        ("cases = []", "empty list"),
        ('cases = "a\\nb"', "a string for each case"),
        ('expect = "crash"', "finding ="),
        ('expect = { reason = "r" }', "finding is missing"),
        ('expect = { finding = "arg-cont" }', "did you mean 'arg-count'?"),
        ('expect = { finding = "crash", on = { solver = "Direct" } }', "have no solver"),
    ],
)
def test_a_bad_key_is_reported_with_file_line_and_entry(refusal, line, message):
    report = refusal(f'[[entry]]\nname = "a"\ncommand = "x"\n{line}')
    assert report.startswith("entries.toml:4: entry 'a': ")
    assert message in report


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", ":1: the file has no entries"),
        ('\n[entry]\nname = "a"', ":2: an entry starts with [[entry]]"),
        ('[[entries]]\nname = "a"', "did you mean 'entry'?"),
        ('name = "a"', "outside any entry"),
        ("[[defaults]]\n[[entry]]", "single brackets"),
        ('[[entry]]\ncommand = "x"', ":1: entry 1: name is missing"),
        ('[[entry]]\nname = "a"', "it needs one of op"),
        ('[[entry]]\nname = "a::b[1]"\ncommand = "x"', "try 'a-b-1'"),
        ('[[entry]]\nname = "a"\nop = "cnov"', "did you mean 'conv'?"),
        ('[[entry]]\nname = "a"\ncommand = " "', "name a program"),
    ],
)
def test_a_bad_outline_is_explained(refusal, text, message):
    assert message in refusal(text)


def test_all_bad_entries_are_reported_at_once_and_a_bad_default_once(refusal):
    assert refusal("""\
        [defaults]
        command = "x"
        timeout = -1
        [[entry]]
        name = "a"
        timeout = 1
        [[entry]]
        name = "b"
        [[entry]]
        name = "c"
        [[entry]]
        name = "a"
        timeout = 1
        [[entry]]
        name = "d"
        timeout = 1
        tags = [
          "fine",
          "skip",
        ]
    """).splitlines() == [
        "entries.toml:3: [defaults]: timeout: expected a number of seconds, above 0, found -1",
        "entries.toml:12: entry 'a': duplicate name: the entry on line 4 has it too",
        "entries.toml:19: entry 'd': the tag 'skip' is one of pytest's own marks; choose another word",
    ]
