"""`kernward merge`."""

import argparse
from pathlib import Path

from kernward.cli.main import Exit
from kernward.messages import counted
from kernward.model.errors import KernwardError
from kernward.reports.comparing import comparison_lines
from kernward.reports.destinations import destination
from kernward.reports.merging import Part, merge
from kernward.reports.results_file import read_results, write_results
from kernward.reports.run_status import problems
from kernward.reports.summary import summary_lines
from kernward.reports.text import visible


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="written by --kw-results")
    parser.add_argument("--require-all", action="store_true", help="fail if a case ran in none of the files")
    parser.add_argument("--html", metavar="FILE", help="write the report as one self-contained page")
    parser.add_argument("-o", "--results", metavar="FILE", help="write the joined results")
    parser.add_argument("-v", "--verbose", action="store_true", help="do not cut long lists")


def run(args: argparse.Namespace) -> Exit:
    parts = [Part(str(file), read_results(file)) for file in args.files]
    page = None if args.html is None else destination(args.html, "--html")
    joined = None if args.results is None else destination(args.results, "--results")
    if page and page in (joined, *(file.resolve() for file in args.files)):
        raise KernwardError(f"--html {args.html}: the page would replace a results file")
    record = merge(parts)
    found = problems(record, args.require_all)
    if joined:
        write_results(joined, record)
    if page:
        from kernward.reports.page import write_page

        write_page(page, record, found)
    lines = list(summary_lines(record.results, args.verbose))
    if record.comparison:
        lines += comparison_lines(record.comparison, args.verbose)
    extent = f"{counted(len(record.selected), 'case')} in {counted(len(parts), 'file')}"
    verdicts = [visible(f"FAILED: {problem}") for problem in found] or [f"passed: {extent}"]
    print(*lines, *verdicts, sep="\n")
    return Exit.FOUND if found else Exit.OK
