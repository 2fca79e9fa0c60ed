"""The README and the manual: their examples run, their links lead somewhere, and they leave nothing out."""

import re
import runpy
import shlex
import sys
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
PAGES = {path: path.read_text() for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
README, MANUAL = PAGES[ROOT / "README.md"], "\n".join(PAGES.values())
# These pages' examples need a package or programs, and are run whole by tests of their own.
WALKED_THROUGH = ("README.md", "importing.md", "live-suites.md")


def blocks(text, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


def test_the_tutorial_and_the_readmes_sweep_go_as_told(project):
    tutorial = PAGES[ROOT / "docs/tutorial.md"]
    (init, first), (shrink,), (nightly, pipeline) = (one.splitlines() for one in blocks(tutorial, "sh"))
    project.env["PATH"] = f"{Path(sys.executable).parent}:{project.environment()['PATH']}"
    project.env |= {"CUDA_VISIBLE_DEVICES": "", "ROCR_VISIBLE_DEVICES": ""}

    # One run stands for three: the first entry, a copy with the extra argument, and the sweep.
    assert project.run("sh", "-c", init).status == 0
    extra = re.search(r"`({ name = .*?})`", tutorial)[1]
    entry = (project.root / "regressions/first.toml").read_text().replace('"first"', '"extra"')
    broken = project.write("regressions/extra.toml", entry.replace("},\n]", f"}}, {extra}]"))
    project.write("regressions/softmax.cl", *blocks(README, "c"))
    project.write("regressions/softmax.toml", *blocks(README, "toml"))
    project.write("regressions/refs.py", *blocks(tutorial, "python"))
    done = project.pytest(*first.split()[1:])
    assert done.outcomes["first"] == "passed"
    assert done.texts["extra"].startswith(*blocks(tutorial, "text"))
    assert blocks(README, "text")[0] in done.out

    broken.unlink()
    assert project.run("sh", "-c", shrink).status == 0
    assert "n = [2]" in (project.root / "regressions/overflow.toml").read_text()

    project.write("regressions/softmax.cl", *blocks(tutorial, "c"))
    mended = project.run("sh", "-c", f"{nightly} -k 'large or offset'")
    assert (mended.status, "14 passed" in mended.out) == (0, True)
    assert project.run("sh", "-c", pipeline).status == 0
    for name in ("night.json", "night.html", ".github/workflows/kernward.yml"):
        assert (project.root / name).exists()


def test_the_command_reference_is_what_the_parsers_say():
    writer = runpy.run_path(ROOT / "ci/write_command_line.py")
    assert PAGES[writer["PAGE"]] == writer["render"](), "run ci/write_command_line.py"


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
    assert page.name == "README.md" or f"({page.relative_to(ROOT)})" in README
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", PAGES[page]):
        path = (page.parent / target).resolve() if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path.read_text()), f"{target}#{anchor}"


def test_the_pages_that_the_source_names_exist():
    files = [
        path for top in ("harness", "ci", "examples") for path in (ROOT / top).rglob("*") if path.is_file()
    ]
    texts = (path.read_text(errors="replace") for path in files if path.suffix != ".pyc")
    named = {ROOT / name for text in texts for name in re.findall(r"docs/[\w-]+\.md", text)}
    assert named
    assert named <= set(PAGES)


def unmentioned(names, pattern, text):
    """`pattern` has {} for the name. A longer name that holds this one is no mention of it."""
    return [name for name in names if not re.search(pattern.format(rf"(?<![\w-]){name}(?![\w-])"), text)]


def test_the_manual_names_no_option_that_the_parsers_lack():
    options = re.compile(r"--kw-[a-z]+(?:-[a-z]+)*")
    assert set(options.findall(MANUAL)) == set(options.findall(PAGES[ROOT / "docs/command-line.md"]))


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
