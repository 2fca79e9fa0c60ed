import itertools
from dataclasses import replace

import pytest

from kernward.tuning.audit import audit
from kernward.tuning.find import find
from kernward.tuning.tune import proposals, tune


@pytest.mark.parametrize("sizes", [(1,), (2, 3), (4, 4, 2), (3, 3, 2, 23)])
def test_proposals_end_and_cover_every_combination(sizes):
    tunables = {f"p{number}": range(size) for number, size in enumerate(sizes)}
    whole = {tuple(one.values()) for one in proposals(tunables, dict) if len(one) == len(sizes)}
    assert whole == set(itertools.product(*tunables.values()))


def test_only_verified_parameters_are_kept(session, ask):
    query = ask(20, "Treacherous")
    tuning = tune(session, query, query.cases[0], 600)
    assert {one.params["fault"]: one.code for one in tuning.rejected} == {1: "mismatch", "exit": "crash"}
    assert (tuning.best.params, tuning.verified, tuning.complete) == ({}, 1, True)

    query = ask(20, "Hopeless")
    assert tune(session, query, query.cases[0], 600).best is None
    assert list(session.perf_db.get(query.key)) == ["Treacherous"]


def test_a_spent_budget_leaves_the_solvers_own_choice(session, ask):
    query = ask(21, "Treacherous")
    tuning = tune(session, query, query.cases[0], 1e-9)
    assert (tuning.best.params, tuning.rejected, tuning.complete) == ({}, (), False)


def test_enforce_levels(session, ask):
    def run(level, **request):
        found = find(session, ask(22, "Tunable", f"MIOPEN_FIND_ENFORCE={level}"), **request)
        return found.solvers[0].params, "tune" in (one.stage for one in found.spent)

    fast = {"spin": 0}
    assert run("db_update") == ({}, False)
    assert run("search") == (fast, True)
    assert run("search") == run("none") == run("none", search=True) == run("db_update") == (fast, False)
    assert run("db_update", search=True) == run("search_db_update") == (fast, True)
    assert run("db_clean") == run("none") == ({}, False)


def test_audit_names_what_each_record_lacks(session, ask):
    def statuses(query):
        return [(one.store, one.status) for one in audit(session) if one.key == query.key]

    query = ask(23, "Treacherous")
    find(session, query)
    assert statuses(query) == [("find", "untuned")]
    good = tune(session, query, query.cases[0], 1e-9).best
    assert statuses(query) == [("perf", "ok"), ("find", "ok")]

    wrong = replace(query.cases[0], params={"fault": 1})
    fingerprint = session.summaries(query, [wrong])[0].fingerprint
    session.perf_db.put([replace(good, params=wrong.params, fingerprint=fingerprint)])
    session.kernel_db.file.unlink()
    assert statuses(query) == [("perf", "failed"), ("find", "untuned"), ("find", "no-binary")]

    session.perf_db.put([replace(good, params={"fault": 7})])
    session.find_db.put([replace(good, fingerprint="another")])
    assert statuses(query) == [("perf", "stale"), ("find", "stale")]
    assert find(session, query).solvers[0].params == {}
