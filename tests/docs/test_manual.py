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
WALKED_THROUGH = ("writing-a-solver.md", "existing-suites.md", "live-suites.md")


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
    project.write("blur.cu", "")
    project.write("refs.py", "")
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


def unmentioned(names, pattern, text):
    """`pattern` has {} for the name. A longer name that holds this one is no mention of it."""
    return [name for name in names if not re.search(pattern.format(rf"(?<![\w-]){name}(?![\w-])"), text)]


def test_the_manual_has_every_option_and_no_other(project):
    options = set(re.findall(r"(?m)^  (--kw-[a-z-]+)", project.pytest("--help").out))
    assert set(re.findall(r"--kw-[a-z]+(?:-[a-z]+)*", MANUAL)) == options


def test_the_manual_shows_every_command_and_no_other():
    shown = re.findall(r"(?m)(?:`|^ *(?:\$ )?)kernward ([a-z][a-z-]*)", MANUAL)
    assert set(shown) == set(COMMANDS)


def test_every_entry_key_and_finding_code_has_a_row_in_a_table():
    first_cells = "\n".join(re.findall(r"(?m)^\|([^|]*)\|", MANUAL))
    assert unmentioned([*sorted(KEYS), *Code], "`{}`", first_cells) == []


def test_every_public_name_is_shown_as_code():
    spans = "\n".join(re.findall(r"`[^`\n]+`", re.sub(r"(?ms)^```.*?^```", "", MANUAL)))
    # `run` alone could be the command, or the word. A function is shown with its module or its parameters.
    functions = [name for name in kernward.__all__ if name.islower()]
    code = "\n".join([spans, *blocks(MANUAL, "python")])
    assert unmentioned(functions, r"(?:kernward\.|@){0}|{0}\(", code) == []
    assert unmentioned(sorted({*kernward.__all__} - {*functions}), "{}", spans) == []
