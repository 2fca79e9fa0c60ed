"""Replacing the reports of an older run, where the run that should have written new ones did not begin."""

from contextlib import suppress
from pathlib import Path

from kernward.model.errors import KernwardError
from kernward.model.results import RunRecord
from kernward.reports.results_file import read_results, write_results

_PAGE_MARK = " · Kernward</title>".encode()


def withdraw_reports(file: Path | None, page: Path | None, reason: str) -> None:
    """Only what is a report is replaced. Trouble here is not raised, or it would hide the reason."""
    record = RunRecord(finished=False, errors=(reason,))
    with suppress(KernwardError, OSError):
        if file and file.is_file() and read_results(file):
            write_results(file, record)
    with suppress(KernwardError, OSError):
        if page and page.is_file() and _PAGE_MARK in page.read_bytes():
            from kernward.reports.page import write_page

            write_page(page, record, [reason])
