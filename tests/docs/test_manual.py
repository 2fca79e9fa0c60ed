"""The README and the manual: their examples run, their links lead somewhere, and they leave nothing out."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest

import kernward
from kernward.cli.main import COMMANDS
from kernward.distributed.nodes import read_nodes
from kernward.model.findings import Code
from kernward.suite.cases import collect
from kernward.suite.entries import KEYS
from kernward.suite.plugins import load_registry

ROOT = Path(__file__).parents[2]
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
README, MANUAL = PAGES[ROOT / "README.md"], "\n".join(PAGES.values())
# These pages' examples need a package or programs, and are run whole by tests of their own.
WALKED_THROUGH = ("writing-a-solver.md", "existing-suites.md")


def blocks(text, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


def test_the_readmes_entry_fails_as_shown_and_passes_once_mended(project):
    (entry,), (failure,) = blocks(README, "toml"), blocks(README, "text")
    project.write("regressions/scale.cl", re.search(r"# (__kernel .*)", entry)[1])
    project.write("regressions/scale.toml", entry)
    project.write("regressions/mended.toml", re.sub(r".*group.*\n", "", entry).replace("scale", "mended", 1))
    done = project.pytest()
    assert re.sub(r"  device: .*\n", "", done.texts["scale"]) == failure.rstrip()
    assert done.outcomes["mended"] == "passed"


def test_the_readmes_line_runs(project):
    words = shlex.split(re.search(r"`kernward (run .*?)`", README)[1])
    assert project.kernward(*words, "--device=cpu").status == 0


@pytest.mark.parametrize(
    "example",
    [
        pytest.param(block, id=f"{path.stem}-{number}")
        for path, text in PAGES.items()
        if path.name not in WALKED_THROUGH
        for number, block in enumerate(blocks(text, "toml"))
    ],
)
def test_each_toml_example_loads(example, project):
    keys = tomllib.loads(example)
    if "node" in keys:
        assert read_nodes(project.write("nodes.toml", example)).nodes
        return
    if "entry" not in keys:
        example = f'[[entry]]\nname = "e"\nop = "conv"\nargs = "conv -n 1"\n{example}'
    project.write("scale.cl", "")
    assert collect(project.write("example.toml", example), load_registry())


def anchors(text):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?ms)^```.*?^```", "", text))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    assert page.name == "README.md" or f"(docs/{page.name})" in README
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", PAGES[page]):
        path = (page.parent / target).resolve() if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path.read_text()), f"{target}#{anchor}"


def test_everything_public_is_in_the_manual():
    options = re.findall(
        r'"(--kw-[a-z-]+)"', (ROOT / "harness/kernward/pytest_plugin/options.py").read_text()
    )
    names = [*options, *(f"kernward {name}" for name in COMMANDS), *(f"`{name}`" for name in (*Code, *KEYS))]
    assert [name for name in (*names, *kernward.__all__) if name not in MANUAL] == []
    assert set(re.findall(r"--kw-[a-z]+(?:-[a-z]+)*", MANUAL)) <= set(options)
