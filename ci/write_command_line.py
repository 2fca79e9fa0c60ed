"""Write the manual's command reference, from the parsers behind `pytest --help` and `kernward --help`."""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

from kernward.cli.main import COMMANDS, load_command
from kernward.pytest_plugin.options import add_options

PAGE = Path(__file__).parents[1] / "docs/command-line.md"
HEAD = """\
# Command line

<!-- Written by ci/write_command_line.py from the parsers. Edit their help, not this page. -->

`kernward` exits 0 if all is well, 1 if it found something wrong, 2 for bad input or a broken set-up, and
130 when interrupted.
"""


def pytest_options() -> argparse.ArgumentParser:
    """pytest's own parser is private, and passes its options on to argparse."""
    parser = argparse.ArgumentParser(add_help=False)
    group = SimpleNamespace(addoption=parser.add_argument)
    add_options(SimpleNamespace(addini=lambda *_, **__: None, getgroup=lambda *_: group))
    return parser


def commands() -> Iterator[tuple[str, argparse.ArgumentParser]]:
    """Each with its summary. Subcommands stand in their command's place."""
    for name, summary in COMMANDS.items():
        parser, _ = load_command(name)
        nested = [one for one in parser._actions if isinstance(one, argparse._SubParsersAction)]
        if not nested:
            yield summary, parser
        for action in nested:
            yield from ((one.help, action.choices[one.dest]) for one in action._choices_actions)


def spelling(action: argparse.Action) -> str:
    value = "|".join(action.choices) if action.choices else action.metavar or action.dest.upper()
    if not action.option_strings:
        return value + "..." * (action.nargs in ("+", "*", argparse.REMAINDER))
    return ", ".join(action.option_strings) + f" {value}" * (action.nargs != 0)


def described(parser: argparse.ArgumentParser) -> list[tuple[str, str]]:
    shown = [one for one in parser._actions if one.help not in (None, argparse.SUPPRESS)]
    return [(spelling(one), one.help % vars(one)) for one in shown if one.dest != "help"]


def listed(arguments: list[tuple[str, str]]) -> str:
    return "".join(f"- `{name}`: {text}\n" for name, text in arguments)


def render() -> str:
    found = list(commands())
    uses = Counter(one for _, parser in found for one in described(parser))
    shared = [one for one, count in uses.items() if count > 2]
    parts = [HEAD, "## pytest\n", listed(described(pytest_options()))]
    parts += ["## Arguments of several commands\n", listed(shared)]
    for summary, parser in found:
        operands = "".join(f" {spelling(one)}" for one in parser._actions if not one.option_strings)
        usage = parser.usage % vars(parser) if parser.usage else parser.prog + operands
        arguments = described(parser)
        common = ", ".join(
            f"`{one[0].split()[0]}`" for one in arguments if one in shared and one[0][0] == "-"
        )
        parts += [
            f"## {parser.prog.removeprefix('kernward ')}\n",
            f"`{usage}`: {summary}." + f" Takes {common}." * bool(common) + "\n",
            listed([one for one in arguments if one not in shared]),
        ]
    return "\n".join(filter(None, parts))


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
