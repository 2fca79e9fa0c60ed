"""A real CMake project with GoogleTest. Its verdicts are held to those of the real ctest."""

import json
import shutil
import subprocess
import sys
import xml.etree.ElementTree as ET

import pytest

from kernward.model.findings import Code
from kernward.model.results import Outcome

VERDICTS = {"run": "passed", "fail": "failed", "notrun": "failed", "disabled": "not-run"}
WHOLE_PROGRAMS = ("whole", "shard0", "shard1")


@pytest.fixture(scope="module")
def adopted(built):
    assert built.kernward("init", "--ctest", "build", "--ci", "github").status == 0
    built.write("scripts/test_unrelated.py", "raise SystemExit('collected')")
    return built


@pytest.fixture(scope="module")
def by_ctest(adopted):
    adopted.run("ctest", "--test-dir", "build", "-j4", "--output-junit", "ctest.xml")
    verdicts = {}
    for test in ET.parse(adopted.root / "build/ctest.xml").iter("testcase"):
        skips = any(one.get("message").startswith("SKIP_") for one in test.iter("skipped"))
        verdicts[test.get("name")] = "not-run" if skips else VERDICTS[test.get("status")]
    verdicts["by_path"] = verdicts.pop(f"{adopted.root}/by_path")
    (raw,) = (name for name in verdicts if "-byte object" in name)
    verdicts["Shapes/Raw.Runs/0"] = verdicts.pop(raw)
    return verdicts


def results_in(project, *files):
    results = [one for file in files for one in json.loads((project.root / file).read_text())["results"]]
    by_name = {one["id"].partition("[")[2][:-1]: one for one in results}
    assert len(by_name) == len(results)
    return by_name


def verdicts_of(results):
    """With the cases of a whole program folded into one, as ctest has it."""
    verdicts = {}
    for name, result in results.items():
        if (whole := name.partition("/")[0]) in WHOLE_PROGRAMS:
            assert result["outcome"] == "passed"
        verdicts[whole if whole in WHOLE_PROGRAMS else name] = result["outcome"]
    return verdicts


@pytest.fixture(scope="module")
def results(adopted):
    assert adopted.pytest("-n", "3", "--kw-results", "all.json").status == 1
    return results_in(adopted, "all.json")


def test_every_verdict_is_ctests(results, by_ctest):
    assert verdicts_of(results) == by_ctest
    assert set(by_ctest.values()) == {"passed", "failed", "not-run"}
    ordered = [name for name in by_ctest if name.startswith(("db_", "made_", "locked", "serial", "second"))]
    assert {by_ctest[name] for name in ordered} == {"passed"}


def test_a_whole_program_is_a_case_for_each_test_of_its_filter_and_shard(results):
    parts = {whole: {one for one in results if one.startswith(f"{whole}/")} for whole in WHOLE_PROGRAMS}
    assert parts["whole"] == {"whole/Math.Hangs", "whole/State.Dirties"}
    assert parts["shard1"] == {f"shard1/Sizes/Many.Runs/{number}" for number in range(21, 30, 2)}
    assert len(parts["shard0"]) == 5


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Math.Skips", "GoogleTest skipped it: no fp64 here"),
        ("red.Math.Fails", "Which is: 4"),
        ("missing", "run `cmake --build "),
        ("broken_user", "broken_setup, which sets up its fixture broken, failed"),
        ("pass_absent", "does not match PASS_REGULAR_EXPRESSION '^two'"),
        ("will_fail_passes", "has WILL_FAIL"),
        ("times_out", "raise the test's TIMEOUT"),
        ("lacks_file", "absent.txt, one of its REQUIRED_FILES"),
    ],
)
def test_a_result_says_why(results, name, text):
    assert text in json.dumps([results[name]["reason"], results[name]["findings"]])


def test_shards_that_run_at_once_keep_the_locks_and_the_fixtures(adopted, by_ctest, tmp_path):
    shards = [
        subprocess.Popen(
            [
                sys.executable,
                "-m",
                "pytest",
                "--kw-device=cpu",
                f"--kw-shard={k}/3",
                f"--kw-results={k}.json",
            ],
            cwd=adopted.root,
            env=adopted.environment({"KERNWARD_HOME": str(tmp_path)} if k == 1 else {}),
        )
        for k in (1, 2, 3)
    ]
    assert {shard.wait() for shard in shards} <= {0, 1}
    assert verdicts_of(results_in(adopted, "1.json", "2.json", "3.json")) == by_ctest


def test_shards_from_two_checkouts_merge(adopted, project, cmake):
    shutil.copytree(adopted.root, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("build"))
    assert project.run(cmake, "-B", "build", "-DSAMPLE_TESTS=ON").status == 0
    assert project.run(cmake, "--build", "build").status == 0
    for number, checkout in enumerate((adopted, project), 1):
        options = f"--kw-shard={number}/2", f"--kw-results={project.root}/{number}.json"
        assert checkout.pytest("-k", "by_path or Raw or Typed or whole or db_", *options).status == 0
    merged = project.kernward("merge", "1.json", "2.json", "-o", "both.json")
    assert (merged.status, "passed: 9 cases in 2 files" in merged.out) == (0, True)


def test_a_chosen_test_brings_its_fixtures_and_not_what_it_depends_on(adopted):
    ids = (f"regressions/ctest.toml::ctest[{name}]" for name in ("optional_user", "second", "made_user"))
    assert {name[6:-1]: outcome for name, outcome in adopted.pytest(*ids).outcomes.items()} == {
        **dict.fromkeys(("optional_user", "made_setup", "made_user", "made_cleanup"), "passed"),
        **dict.fromkeys(("skipped_setup", "disabled_setup"), "skipped"),
        "second": "failed",
    }


def test_labels_are_tags(adopted):
    done = adopted.pytest("-m", "two-words or unit", "--kw-check-only")
    assert {
        "ctest[passes]",
        "ctest[Typed.Runs<std::vector<int, std::allocator<int> >>]",
    } < done.outcomes.keys()
    assert len(done.outcomes) == 5


def outcomes(results):
    return {name: (one.outcome, one.primary and one.primary.code) for name, one in results.items()}


def starts(log):
    return len(log.read_text().splitlines())


def test_a_batch_gives_each_test_the_verdict_that_it_has_alone(built, run_suite, tmp_path):
    keys = f'gtest = "{built.root}/build/cases"\nfail_on = "WRONG"\n'
    alone = run_suite(keys + f'batch = false\nenv = {{ STARTS = "{tmp_path}/alone" }}')
    together = run_suite(keys + f'batch = true\nenv = {{ STARTS = "{tmp_path}/together" }}')
    assert outcomes(together) == outcomes(alone)
    assert {name: end for name, end in outcomes(alone).items() if end[0] is not Outcome.PASSED} == {
        "Math.Fails": (Outcome.FAILED, Code.COMMAND_FAILED),
        "Math.SaysWrong": (Outcome.FAILED, Code.COMMAND_FAILED),
        "Math.FailsAtExit": (Outcome.FAILED, Code.COMMAND_FAILED),
        "Math.Crashes": (Outcome.FAILED, Code.CRASH),
        "Math.Skips": (Outcome.NOT_RUN, None),
        "Math.DISABLED_Off": (Outcome.NOT_RUN, None),
    }
    assert (
        together["Math.Skips"].reason == alone["Math.Skips"].reason == "GoogleTest skipped it: no fp64 here"
    )
    assert "an earlier test leaves state behind" in together["State.WantsClean"].findings[0].hint
    assert starts(tmp_path / "together") < starts(tmp_path / "alone") / 2


@pytest.mark.parametrize("batch", ["true", "false"])
@pytest.mark.parametrize(
    ("env", "adds", "skips"),
    [
        ("NO_DEVICE = 'skip'", "GoogleTest skipped it: no device", "GoogleTest skipped it: no device"),
        ("NO_DEVICE = 'return'", *["cases ended before it ran any test"] * 2),
        ("GTEST_BRIEF = 1", "", "GoogleTest skipped it: no fp64 here"),
    ],
)
def test_a_test_that_did_not_run_does_not_pass(built, run_suite, env, adds, skips, batch):
    program = f"{built.root}/build/cases --gtest_filter=Math.Adds:Math.Skips"
    results = run_suite(f'gtest = "{program}"\nbatch = {batch}\nenv = {{ {env} }}')
    assert [(one.outcome, one.reason) for one in results.values()] == [
        (Outcome.NOT_RUN if reason else Outcome.PASSED, reason) for reason in (adds, skips)
    ]


@pytest.mark.parametrize("launcher", ["env SILENT=1", "env -i"])
def test_a_silent_program_and_a_cleared_environment_still_pass(built, configure, run_suite, launcher):
    words = f"{launcher} {built.root}/build/cases --gtest_filter=Math.Adds"
    configure(f"enable_testing()\nadd_test(NAME adds COMMAND {words})")
    assert run_suite('ctest = "../build"')["adds"].outcome is Outcome.PASSED


def test_only_a_slow_start_is_shared(built, run_suite, tmp_path):
    keys = f'gtest = "{built.root}/build/cases --gtest_filter=Sizes*"\n'
    results = run_suite(keys + f'env = {{ START_MS = 300, STARTS = "{tmp_path}/log" }}')
    assert [one.outcome for one in results.values()] == [Outcome.PASSED] * 30
    assert starts(tmp_path / "log") <= 6
    assert (tmp_path / "log").read_text().count("Many") == 30
    assert all(one.output.count("[ RUN ") == 1 for one in results.values())


def test_a_hang_in_a_batch_costs_only_its_own_test(built, run_suite):
    keys = f'gtest = "{built.root}/build/cases --gtest_filter=Math.Adds:Math.Hangs:Sizes*/1?"\n'
    results = outcomes(run_suite(keys + "batch = true\ntimeout = 2\nenv = { HANG = 1 }"))
    assert results.pop("Math.Hangs") == (Outcome.FAILED, Code.TIMEOUT)
    assert list(results.values()) == [(Outcome.PASSED, None)] * 11
