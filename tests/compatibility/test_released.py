"""What the release of 0.1.0 wrote must open whole, and what it offered must still be there.

write_released.py wrote released/ from project/. A failure here is never mended by writing them again.
"""

import json
import os
import re
import runpy
import shlex
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from kernward.distributed.routing import recorded_durations
from kernward.reports.results_file import read_results
from kernward.stores.kernels import KernelStore, compiler_variables
from kernward.tuning.stores import PlanSummaryCache

HERE = Path(__file__).parent
RELEASED = HERE / "released"
DESCRIBE = runpy.run_path(str(HERE / "describe.py"))


def released(name):
    return json.loads((RELEASED / name).read_text())


def printed(finished):
    """The JSON in a command's output, which holds its stderr too."""
    return json.JSONDecoder().raw_decode(finished.out, finished.out.index("{\n"))[0]


def without_new_keys(new, old):
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: without_new_keys(new[key], old[key]) for key in new if key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(without_new_keys, new, old))
    return new


def unzipped(path):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return members | {"manifest.json": json.loads(members["manifest.json"])}


def install(project):
    shutil.copytree(HERE / "project", project.root, dirs_exist_ok=True)
    path = os.pathsep.join(filter(None, [str(project.root), os.environ.get("PYTHONPATH")]))
    project.env.update(KERNWARD_PLUGINS="doubling", PYTHONPATH=path)
    return project


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty one, with no compiler variables set, since they are part of the stores' keys."""
    for name in compiler_variables():
        monkeypatch.delenv(name)
    monkeypatch.setenv("KERNWARD_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def target(home):
    """The name under which the released stores have been put in the home."""
    (name,) = released("export.json")["targets"]
    shutil.copytree(RELEASED / "stores", home / "stores" / name)
    return name


def test_a_results_file_keeps_every_value_through_a_merge(project):
    old = released("results.json")
    assert {one["outcome"] for one in old["results"]} == {
        "passed",
        "failed",
        "expected",
        "checked",
        "not-run",
    }
    done = project.kernward("merge", RELEASED / "results.json", "-o", "new.json", "--html", "page.html")
    assert done.status == 1
    # A merge sorts the cases, and is no shard itself.
    old["results"].sort(key=lambda one: one["id"])
    old["selected"].sort()
    shard, old["shard"] = old["shard"], None
    assert without_new_keys(json.loads((project.root / "new.json").read_text()), old) == old
    read = read_results(RELEASED / "results.json").shard
    assert {key: getattr(read, key) for key in shard} == shard
    assert "13 of 13 elements of y are wrong" in (project.root / "page.html").read_text()


def test_a_results_file_serves_as_a_baseline(project):
    old = released("compare.json")
    new = printed(project.kernward("compare", "--json", *[RELEASED / "results.json"] * 2))
    (old_timing,), (new_timing,) = old.pop("timings"), new.pop("timings")
    assert without_new_keys(new, old) == old
    assert without_new_keys(new_timing, old_timing) == pytest.approx(old_timing)


def test_the_stores_export_what_the_release_exported(project, target):
    assert printed(project.kernward("db", "export", "--json", "new.zip")) == released("export.json")
    assert unzipped(project.root / "new.zip") == unzipped(RELEASED / "export.zip")


def test_an_export_is_imported_whole(project, home):
    done = project.kernward("db", "import", "--json", RELEASED / "export.zip")
    assert printed(done) == released("export.json")
    assert project.kernward("db", "export", "new.zip").status == 0
    assert unzipped(project.root / "new.zip") == unzipped(RELEASED / "export.zip")


@pytest.mark.parametrize("stores", [("find", "perf"), ("perf",)], ids="+".join)
def test_find_answers_from_the_released_measurements(project, home, cpu, stores):
    # The release's name for this device's folder.
    folder = (
        home / "stores" / re.sub(r"[^A-Za-z0-9_.+-]+", "_", f"{cpu.arch}-{cpu.compute_units}cu-{cpu.driver}")
    )
    folder.mkdir(parents=True)
    for store in stores:
        shutil.copy(RELEASED / "stores" / f"{store}.v1.db", folder)
    (records,) = unzipped(RELEASED / "export.zip")["manifest.json"]["targets"].values()
    (record,) = records[stores[0]]
    found = printed(install(project).kernward("find", "--json", "--device=cpu", "twice -n 64"))
    want = {"name": "Doubler", "source": "find-db", "params": {"spin": 0}, "workspace_bytes": 256}
    want["time_ms"] = record["body"]["time_ms"]
    assert without_new_keys(found["solvers"], [want]) == [want]


def test_the_kernel_store_gives_signatures_and_binary(target):
    compiled = KernelStore(target, "a compiler").get("a digest", Path("moved.cl"))
    assert compiled.binary == bytes(range(256))
    (record,) = unzipped(RELEASED / "export.zip")["manifest.json"]["targets"][target]["kernels"]
    (stored,), signature = record["body"], compiled.signatures["twice"]
    assert [one.name for one in signature.params] == ["y", "x", "n", "error", "spin"]
    for parameter, fields in zip(signature.params, stored.pop("params"), strict=True):
        del fields["fields"]  # Stored, and never used.
        assert {key: getattr(parameter, key) for key in fields} == fields
    want = stored | {"file": Path("moved.cl"), "hidden": ()}
    assert {key: getattr(signature, key) for key in want} == want


def test_the_plan_store_answers_until_a_file_behind_it_changes(target, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (outline,) = PlanSummaryCache(target).get("a question")
    assert (outline.fingerprint, outline.workspace_bytes, outline.steps) == ("f00d", 256, 2)
    Path("absent.h").touch()
    assert PlanSummaryCache(target).get("a question") is None


def test_the_durations_are_those_of_the_results(home):
    (home / "durations").mkdir(parents=True)
    file = shutil.copy(RELEASED / "durations.sqlite3", home / "durations/v1.sqlite3")
    with closing(sqlite3.connect(file)) as database:
        rows = database.execute("SELECT id, model, seconds FROM durations").fetchall()
    ran = [one for one in released("results.json")["results"] if one["outcome"] == "passed"]
    assert {(one["id"], f"{one['device']} ({one['driver']})", one["seconds"]) for one in ran} <= set(rows)
    ids = sorted({id for id, _, _ in rows})
    assert recorded_durations(ids) == [{model: took for one, model, took in rows if one == id} for id in ids]


def test_every_released_case_id_is_still_collected(project, checkout):
    done = project.pytest(
        "--collect-only", "-q", "--kw-check-only", "-pno:cacheprovider", checkout / "regressions"
    )
    ids = (RELEASED / "case_ids.txt").read_text().splitlines()
    assert len(ids) == 600
    assert sorted(set(ids) - set(done.out.splitlines())) == []


def test_public_names_take_the_released_parameters():
    old, new = released("public_names.json"), DESCRIBE["public_names"]()
    assert sorted(old.keys() - new.keys()) == []
    for name, parameters in old.items():
        if parameters is not None:
            # New parameters must be optional, and must not move the old positional ones.
            # One that was required may have gained a default.
            assert set(parameters) <= {*new[name], *(one.partition(" = ")[0] for one in new[name])}, name
            assert all(" = " in one or " var_" in one for one in set(new[name]) - set(parameters)), name
            positional = [one for one in parameters if " positional_" in one]
            assert new[name][: len(positional)] == positional, name


@pytest.fixture(scope="module")
def tuned(module_project):
    """A project whose stores hold a tuned record, for `db check` to report."""
    project = install(module_project)
    project.env["KERNWARD_HOME"] = str(project.root / "home")
    assert project.kernward("tune", "--device=cpu", "twice -n 64").status == 0
    return project


@pytest.mark.parametrize("line", released("json_keys.json"))
def test_json_output_has_the_released_keys(tuned, tool, line):
    if line.startswith("trace"):
        tool("gcc")
    document = printed(tuned.kernward(*shlex.split(line)))
    assert document["version"] == 1
    assert sorted(set(released("json_keys.json")[line]) - DESCRIBE["key_paths"](document)) == []
