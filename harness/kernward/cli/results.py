"""`kernward merge` and `kernward compare`: the commands that read results files."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from kernward.cli.main import Exit, add_json, print_json
from kernward.messages import counted
from kernward.model.errors import KernwardError
from kernward.model.results import Comparison, RunRecord, TimingVerdict
from kernward.reports.comparing import UNCOMPARED, compare, comparison_lines, nothing_compared
from kernward.reports.destinations import destination
from kernward.reports.merging import Part, labels_in, merge
from kernward.reports.records import to_record
from kernward.reports.results_file import read_results, write_results
from kernward.reports.run_status import problems, some, without_result
from kernward.reports.summary import summary_lines
from kernward.reports.text import visible
from kernward.reports.timings import DEFAULT_THRESHOLD, checked_threshold
from kernward.reports.withdrawing import withdraw_reports


def configure_merge(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="written by --kw-results")
    parser.add_argument("--require-all", action="store_true", help="fail if a case ran in none of the files")
    parser.add_argument(
        "--expect-labels",
        action="append",
        default=[],
        metavar="A,B",
        help="fail unless each of these --kw-label names has a whole run; repeatable",
    )
    parser.add_argument("--html", metavar="FILE", help="write the report as one self-contained page")
    parser.add_argument("-o", "--results", metavar="FILE", help="write the joined results")
    parser.add_argument("-v", "--verbose", action="store_true", help="do not cut long lists")


def run_merge(args: argparse.Namespace) -> Exit:
    try:
        parts = [Part(str(file), read_results(file)) for file in args.files]
    except KernwardError as error:
        inputs = {file.resolve() for file in args.files}
        named = (name and Path(name).expanduser().resolve() for name in (args.results, args.html))
        joined, page = (path if path and path not in inputs else None for path in named)
        withdraw_reports(joined, page, f"the runs were not merged: {error}")
        raise
    page = None if args.html is None else destination(args.html, "--html")
    joined = None if args.results is None else destination(args.results, "--results")
    if page and page in (joined, *(file.resolve() for file in args.files)):
        raise KernwardError(f"--html {args.html}: the page would replace a results file")
    record = merge(parts, labels_in(args.expect_labels))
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


def configure_compare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD.json", help="written by --kw-results or merge")
    parser.add_argument("new", type=Path, metavar="NEW.json")
    parser.add_argument(
        "--threshold",
        type=float,
        metavar="PERCENT",
        help=f"the change in time that matters (default: {DEFAULT_THRESHOLD:g})",
    )
    parser.add_argument(
        "--across-devices", action="store_true", help="compare results from different devices or drivers too"
    )
    add_json(parser)


def run_compare(args: argparse.Namespace) -> Exit:
    threshold = checked_threshold(args.threshold, "--threshold")
    old, new = read_results(args.old), read_results(args.new)
    comparison = compare(old, new, threshold, args.across_devices)
    found = list(_regressions(old, new, comparison, args))
    if args.json:
        print_json(problems=found, bisect=comparison.bisect, **to_record(comparison))
    else:
        heads = visible(f"old: {_described(args.old, old)}"), visible(f"new: {_described(args.new, new)}")
        verdicts = [visible(f"FAILED: {problem}") for problem in found]
        lines = comparison_lines(comparison, everything=True)
        print(*heads, *lines, *(verdicts or ["passed: nothing is slower, and nothing newly fails"]), sep="\n")
    return Exit.FOUND if found else Exit.OK


def _regressions(
    old: RunRecord, new: RunRecord, comparison: Comparison, args: argparse.Namespace
) -> Iterator[str]:
    if slower := sum(change.pace is TimingVerdict.SLOWER for change in comparison.timings):
        yield f"{counted(slower, 'case')} got slower"
    if comparison.new_failures:
        yield counted(len(comparison.new_failures), "new failure")
    if not new.finished:
        yield f"{args.new} is of a run that did not finish"
    elif lost := without_result(new):
        yield f"{args.new} has no result for {some(lost)}"
    # A file that does not load, or a lost shard, would otherwise show only as cases that vanished.
    yield from (
        f"{args.new}: {error}" for error in new.errors if error not in old.errors and UNCOMPARED not in error
    )
    if reason := nothing_compared(old, new, comparison, args.across_devices):
        helps = compare(old, new, comparison.threshold, across=True).compared > comparison.compared
        yield reason + "; --across-devices compares different devices and drivers" * helps


def _described(path: Path, record: RunRecord) -> str:
    commit = f"commit {record.commit[:12]}{' with uncommitted changes' * record.dirty}" * bool(record.commit)
    return ", ".join(filter(None, (str(path), commit, record.started, "unfinished" * (not record.finished))))
