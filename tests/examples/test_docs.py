"""The page on writing a solver quotes the example, and the reference is the API."""

import dataclasses
import inspect
import re

import kernward
import kernward_solvers
from kernward import testing


def test_the_quoted_code_is_the_examples(checkout):
    text = (checkout / "docs/writing-a-solver.md").read_text()
    example = checkout / "examples/kernward-softmax"
    blocks = re.findall(r"^`([\w/.]+)`:\n\n```\w+\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    assert len(blocks) == text.count("```") / 2
    for name, code in blocks:
        # Methods are quoted without their class's indent.
        assert " ".join(code.split()) in " ".join((example / name).read_text().split()), name


def test_the_reference_has_every_public_name_and_field(checkout):
    text = (checkout / "docs/plugin-api.md").read_text()
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", text))))
    homes = {name: getattr(getattr(kernward, name), "__module__", "") for name in kernward.__all__}
    for_plugins = [name for name, home in homes.items() if not home.startswith("kernward.tuning")]
    assert {*for_plugins, *testing.__all__, *kernward_solvers.__all__} <= words
    for name in for_plugins:
        if dataclasses.is_dataclass(kind := getattr(kernward, name)) and kind is not kernward.Settings:
            assert {field.name for field in dataclasses.fields(kind)} <= words, name
    for kind in (kernward.Operation, kernward.Solver):
        assert {name for name in dir(kind) if not name.startswith("_")} <= words
    assert set(inspect.signature(testing.conformance).parameters) <= words
