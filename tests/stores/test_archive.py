import json
import zipfile

import pytest

from kernward import KernwardError
from kernward.stores.database import Database, Record, stored_targets
from kernward.tuning.archive import export_stores, import_stores
from kernward.tuning.stores import Measurement, Measurements

TIME = Measurement(
    key="k",
    solver="S",
    op="o",
    line="o -n 1",
    params={"t": 4},
    fingerprint="f",
    time_ms=1.5,
    workspace_bytes=8,
)
BINARY = Record("digest", "", [], b"\x7fELF")


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """An export, with the home then switched to an empty one."""
    Measurements("a", "find").put([TIME])
    Measurements("b", "perf").put([TIME])
    Database("b", "kernels").put([BINARY])
    export_stores(tmp_path / "stores.zip")
    monkeypatch.setenv("KERNWARD_HOME", str(tmp_path / "elsewhere"))
    return tmp_path / "stores.zip"


def test_round_trip(archive):
    import_stores(archive)
    assert Measurements("a", "find").everything() == Measurements("b", "perf").everything() == [TIME]
    assert Database("b", "kernels").everything() == [BINARY]
    assert list(export_stores(archive, ["b"])) == ["b"]


def unsound(manifest):
    record = manifest["targets"]["b"]["perf"][0]
    record["body"]["time_ms"] = "soon"
    record["checksum"] = Record(record["key"], record["part"], record["body"]).checksum


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda manifest: manifest.update(version=2), "version 2, and this Kernward reads 1"),
        (lambda manifest: manifest["targets"]["b"]["perf"][0]["body"].update(time_ms=0), "checksum"),
        (lambda manifest: manifest["targets"].update({"../x": {}}), "no target"),
        (lambda manifest: manifest.update(targets=[]), "damaged"),
        (unsound, "damaged"),
    ],
)
def test_a_bad_archive_changes_nothing(archive, change, complaint):
    with zipfile.ZipFile(archive) as file:
        members = {name: file.read(name) for name in file.namelist()}
    change(manifest := json.loads(members["manifest.json"]))
    with zipfile.ZipFile(archive, "w") as file:
        for name, content in {**members, "manifest.json": json.dumps(manifest)}.items():
            file.writestr(name, content)
    with pytest.raises(KernwardError, match=complaint):
        import_stores(archive)
    assert stored_targets() == []


def test_files_that_are_no_archive_and_stores_that_are_empty(archive):
    archive.write_bytes(content := archive.read_bytes()[:-30])
    with pytest.raises(KernwardError, match="nothing was imported"):
        import_stores(archive)
    with pytest.raises(KernwardError, match="No such file"):
        import_stores(archive.with_name("missing"))
    with pytest.raises(KernwardError, match="empty"):
        export_stores(archive)
    assert archive.read_bytes() == content
