import runpy

import pytest

from kernward.cli.pipelines import render
from kernward.suite.cases import collect
from kernward.suite.plugins import load_registry


@pytest.mark.parametrize("template", ["github-actions.yml", "gitlab-ci.yml", "Jenkinsfile"])
def test_the_nightly_templates_run_every_case_that_needs_a_cpu(checkout, template):
    """Or the merge's --require-all would fail every night."""
    registry = load_registry()
    files = (file for file in (checkout / "regressions").rglob("*.toml") if "cpu" in file.read_text())
    cases = [case for file in files for case in collect(file, registry) if case.entry.requires.type == "cpu"]
    assert cases
    assert all("faults" in case.entry.tags for case in cases)
    assert "--kw-device cpu -m faults" in (checkout / "ci" / template).read_text()


def test_the_templates_are_what_their_source_gives(checkout):
    writer = runpy.run_path(checkout / "ci/write_templates.py")
    for service, name in writer["FILES"].items():
        assert (checkout / "ci" / name).read_text() == render(service, writer["OWN"]), (
            "run write_templates.py"
        )
