from dataclasses import replace

import psutil
import pytest

from kernward.tuning.find import find, precompile
from kernward.tuning.queries import queries_for_line


def sources(found):
    return {one.name: one.source for one in found.solvers}


def test_broken_solvers_are_reported_and_the_others_ranked(session, ask):
    query = ask(10, "Dawdling Exiting Extra Overrun Quick Raising Wrong")
    broken = {
        "Exiting": "crash",
        "Extra": "arg-count",
        "Overrun": "out-of-bounds",
        "Raising": "solver-error",
        "Wrong": "mismatch",
    }
    found = find(session, query)
    assert [(one.name, one.workspace_bytes) for one in found.solvers] == [("Quick", 512), ("Dawdling", 0)]
    assert {one.name: one.code for one in found.failures} == broken
    assert "allows only" in found.skipped["Gappy"]
    assert found.seconds == pytest.approx(sum(one.seconds for one in found.spent))

    again = find(session, ask(10, "Extra Quick Wrong"))
    assert sources(again) == {"Quick": "find-db"}
    assert [one.name for one in again.failures] == ["Extra", "Wrong"]


def test_modes(session, ask):
    guessed = find(session, ask(11, "Extra Quick", "MIOPEN_FIND_MODE=fast"))
    assert [(one.source, one.time_ms) for one in guessed.solvers] == [("guess", None)]
    assert [one.code for one in guessed.failures] == ["arg-count"]
    assert session.find_db.get(guessed.key) == {}

    timed = find(session, ask(11, "Quick"))
    assert sources(timed) == {"Quick": "timed"}
    for mode, source in (("hybrid", "find-db"), ("fast", "find-db"), ("normal", "timed")):
        found = find(session, ask(11, "Quick", f"MIOPEN_FIND_MODE={mode}"))
        assert sources(found) == {"Quick": source}
        assert source == "timed" or found.solvers[0].time_ms == timed.solvers[0].time_ms
    assert sources(find(session, ask(11, "Quick SecondGemm"))) == {"Quick": "find-db", "SecondGemm": "timed"}


def test_find_stops_at_the_first_implicit_gemm_solver_that_works(session, ask):
    family = "FirstGemm SecondGemm ThirdGemm"
    found = find(session, ask(12, family))
    assert ([one.name for one in found.failures], list(sources(found))) == (["FirstGemm"], ["SecondGemm"])
    assert "stops at the first" in found.skipped["ThirdGemm"]
    everything = find(session, ask(12, family, "MIOPEN_DEBUG_IMPLICIT_GEMM_FIND_ALL_SOLUTIONS=1"))
    assert set(sources(everything)) == {"SecondGemm", "ThirdGemm"}
    assert not find(session, ask(12, family, "KERNWARD_TWICE_IMPLICIT_GEMM=0")).solvers


def test_validation_cannot_be_switched_off(session):
    (query,) = queries_for_line("conv -n 1 -c 1 -k 1 -F 1 -V 0", session.registry)
    assert all(case.problem.validate for case in query.cases)


def test_after_precompile_a_new_process_compiles_nothing(session, ask):
    precompile(session, ask(13, "Quick"))
    session.runner.pool.close()
    found = find(session, ask(13, "Quick", "MIOPEN_FIND_MODE=normal"))
    assert (sources(found), found.compiles) == ({"Quick": "timed"}, 0)
    assert "cache hit" in next(one.detail for one in found.spent if one.stage == "build")


def test_a_hit_needs_no_child_until_a_file_is_touched_and_never_the_driver(session, ask, plugin):
    find(session, ask(14, "Quick"))
    session.runner.pool.close()
    before = set(psutil.Process().children())
    assert sources(find(session, ask(14, "Quick"))) == {"Quick": "find-db"}
    assert set(psutil.Process().children()) == before

    (plugin / "twice.h").touch()
    assert sources(find(session, ask(14, "Quick"))) == {"Quick": "find-db"}
    (child,) = set(psutil.Process().children()) - before
    assert not [one.path for one in child.memory_maps() if "opencl" in one.path.lower()]


def test_a_changed_header_solver_or_version_invalidates(session, ask, plugin, monkeypatch):
    query = ask(15, "Quick")
    find(session, query)
    header, code, helper = (plugin / name for name in ("twice.h", "twice_plugin.py", "twice_sizes.py"))

    original = header.read_text()
    header.write_text(original.replace("2.0f", "3.0f"))
    changed = find(session, query)
    header.write_text(original)
    assert ([one.code for one in changed.failures], changed.compiles) == (["mismatch"], 1)
    assert session.find_db.get(query.key) == {}

    find(session, query)
    for change in (
        lambda: code.write_text(code.read_text() + "# edited\n"),
        lambda: helper.write_text(helper.read_text().replace("512", "1024")),
        lambda: monkeypatch.setenv("TWICE_VERSION", "2"),
    ):
        change()
        session.runner.pool.close()
        assert sources(find(session, query)) == {"Quick": "timed"}
        assert sources(find(session, query)) == {"Quick": "find-db"}
    session.runner.pool.close()


def test_a_problem_too_large_for_the_device_is_no_failure(session):
    line = "conv -n 100000 -c 1000 -H 1000 -W 1000 -k 1 -y 1 -x 1 -F 1"
    found = find(session, queries_for_line(line, session.registry, solvers=["Direct"])[0])
    assert (found.solvers, found.failures) == ((), ())
    assert found.skipped["Direct"].startswith("too large")


def test_wrong_stored_parameters_fail_and_are_dropped(session, ask):
    query = ask(16, "Treacherous", "MIOPEN_FIND_MODE=normal")
    find(session, query)
    case = replace(query.cases[0], params={"fault": 1})
    forged = {"params": case.params, "fingerprint": session.summaries(query, [case])[0].fingerprint}
    session.perf_db.put([replace(session.find_db.get(query.key)["Treacherous"], **forged)])
    assert [(one.code, one.params) for one in find(session, query).failures] == [("mismatch", {"fault": 1})]
    assert sources(find(session, query)) == {"Treacherous": "timed"}
