"""A check's report as a file: one HTML page, or JSON."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from specseek.errors import InputError
from specseek.freshness import Change, summary
from specseek.health import wording
from specseek.health.results import CheckReport

_MOST_ROWS = 2000  # for each kind of table, shared among all the APIs


class _Breaking(NamedTuple):
    api: str
    change: Change
    calls: int  # how often the audit log shows a call to an affected operation


def writer_for(path: Path) -> Callable[[CheckReport], str]:
    writers = {".html": as_html, ".htm": as_html, ".json": as_json}
    suffix = path.suffix.lower() or ".html"  # a name such as /dev/stdout has no extension
    if suffix not in writers:
        raise InputError("bad_report_name", f"{path.name} has an unknown file extension.", "End it in .html or .json.")
    return writers[suffix]


def as_json(report: CheckReport) -> str:
    return msgspec.json.format(msgspec.json.encode(report), indent=2).decode() + "\n"


def as_html(report: CheckReport) -> str:
    from specseek.pages import render_page

    return render_page(
        "specseek.health",
        "check.html",
        report=report,
        breaking=_breaking_changes(report),
        when=f"{datetime.fromtimestamp(report.checked_at, UTC):%Y-%m-%d %H:%M} UTC",
        most_rows=_MOST_ROWS,
        rows=max(20, _MOST_ROWS // len(report.apis)),
        summary=summary,
        wording=wording,
    )


def _breaking_changes(report: CheckReport) -> list[_Breaking]:
    """The breaking changes of all the APIs. Those that affect the most calls come first."""
    found = []
    for api in wording.worst_first(report.apis, "current"):
        calls = {each.operation: each.calls for each in api.hurt_operations}
        for change in api.diff.at_least("breaking") if api.diff else ():
            found.append(_Breaking(api.name, change, sum(calls.get(route, 0) for route in change.operations)))
    return sorted(found, key=lambda each: -each.calls)
