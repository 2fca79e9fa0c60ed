import pytest

from kernward.suite.cases import collect
from kernward.suite.plugins import load_registry


@pytest.mark.parametrize("template", ["github-actions.yml", "Jenkinsfile"])
def test_the_nightly_templates_run_every_case_that_needs_a_cpu(checkout, template):
    """Or the merge's --require-all would fail every night."""
    registry = load_registry()
    files = (file for file in (checkout / "regressions").rglob("*.toml") if "cpu" in file.read_text())
    cases = [case for file in files for case in collect(file, registry) if case.entry.requires.type == "cpu"]
    assert cases
    assert all("faults" in case.entry.tags for case in cases)
    assert "--kw-device cpu -m faults" in (checkout / "ci" / template).read_text()
