"""Formats the result of a lock check for a terminal, a pull request, GitHub's annotations or a program."""

from collections.abc import Iterator

import msgspec

from specseek.freshness import LEVELS, formats, summary, text_lines
from specseek.lockcheck.results import ApiResult, LockCheck, LockCheckReport, Reached

_MANY_APIS = 20  # with more APIs, those with nothing to report are only counted
_OPERATIONS_SHOWN = 5
_SUNSETS_SHOWN = 5
_HEADING = "What would break for us"


def as_json(report: LockCheckReport) -> str:
    return msgspec.json.format(msgspec.json.encode(report)).decode()


def as_text(report: LockCheckReport) -> str:
    shown = [api for api in report.apis if len(report.apis) <= _MANY_APIS or _has_news(api) or api.sunsets]
    lines = []
    for api in shown:
        lines.append(f"{api.name}: {api.state}. {_news(api)}".rstrip())
        lines += [f"  {line}" for line in text_lines(api.diff.changes if api.diff else [], _OPERATIONS_SHOWN)]
        lines += [f"  sunset    {what}: {when}" for what, when in _sunsets(api)]
    if hidden := len(report.apis) - len(shown):
        lines.append(f"{hidden} {'more ' * bool(shown)}APIs are unchanged.")
    if report.reached:
        lines += ["", f"{_HEADING}:"]
    for each in report.reached:
        lines.append(f"  {each.level:<9} {each.file}:{each.line}: {_use(each)}")
        lines += [f"              {line}" for line in _harms(each)]
    return "\n".join(" ".join(line.splitlines()) for line in [*lines, "", *_verdict(report)])


def as_markdown(report: LockCheckReport) -> str:
    """The text of a pull request. It lists the user's affected files first, and then the worst changes."""
    code = formats.code
    entries = [
        ("### APIs", f"- {code(api.name)}: {api.state}. {_markdown_news(api)}") for api in report.apis if _has_news(api)
    ]
    for each in report.reached:
        entry = f"- **{each.level}** {code(f'{each.file}:{each.line}')}, {each.kind} {code(each.label)}"
        entry += "".join(f"\n  - {code(each.operation)}: {code(change)}" for change in each.changes)
        entries.append(
            (
                f"### {_HEADING}",
                entry + f"\n  - likeliest successor: {code(each.successor or '')}" * bool(each.successor),
            )
        )
    for level in reversed(LEVELS):
        for api in report.apis:
            changes = (change for change in (api.diff.changes if api.diff else ()) if change.level == level)
            entries += [(f"### {level.title()} in {code(api.name)}", formats.markdown_entry(each)) for each in changes]
    for api in report.apis:
        entries += [("### Sunset dates", f"- {code(api.name)} {code(what)}: {when}") for what, when in _sunsets(api)]
    entries += [("### Notes", f"- {code(note)}") for note in report.notes]
    changed = sum(api.state == "changed" for api in report.apis)
    counts = ", ".join(f"{count} {level}" for level, count in report.counts.items())
    start = f"{changed} of {len(report.apis)} APIs changed since the lock: {counts}."
    return formats.fitted_markdown(["## API changes", "", start], entries)


def as_annotations(check: LockCheck) -> str:
    """GitHub shows only the first ten of each level, so the user's affected files come first."""
    from specseek.freshness import annotation, change_annotations

    report = check.report
    lines = [
        annotation(each.level, _use(each), "\n".join(_harms(each)), each.file, each.line) for each in report.reached
    ]
    for api in report.apis:
        file = check.lock.file(api.name)
        if api.diff and api.diff.changes:
            lines += change_annotations(api.diff.changes, check.sources[api.name], file)
        elif _has_news(api):
            is_harmless = api.diff or api.state == "recent"
            lines.append(
                annotation("info" if is_harmless else "breaking", f"{api.name}: {api.state}", _news(api), str(file))
            )
    return "\n".join([*lines, *(" ".join(line.splitlines()) for line in _verdict(report))])


def _has_news(api: ApiResult) -> bool:
    return api.state != "unchanged" or bool(api.diff and api.diff.changes)


def _news(api: ApiResult) -> str:
    return summary(api.diff) if api.diff and (api.diff.changes or api.diff.ignored) else api.reason


def _markdown_news(api: ApiResult) -> str:
    """The reason is escaped, since it may quote the spec."""
    return _news(api) if api.diff else formats.code(api.reason)


def _use(reached: Reached) -> str:
    return (
        f"{reached.kind} {reached.label!r}"
        if reached.kind in ("phrase", "query")
        else reached.label
        if reached.kind == "rule"
        else f"{reached.kind} calls {reached.label}"
    )


def _harms(reached: Reached) -> Iterator[str]:
    yield from (f"{reached.api} {reached.operation}: {change}" for change in reached.changes)
    if reached.successor:
        yield f"likeliest successor: {reached.successor}"


def _sunsets(api: ApiResult) -> Iterator[tuple[str, str]]:
    """Future sunsets come first."""
    for each in sorted(api.sunsets, key=lambda each: (each.days_left <= 0, abs(each.days_left)))[:_SUNSETS_SHOWN]:
        yield each.operation, f"{each.date}, " + ("passed" if each.days_left <= 0 else f"in {each.days_left} days")
    if len(api.sunsets) > _SUNSETS_SHOWN:
        yield f"and {len(api.sunsets) - _SUNSETS_SHOWN} more", "`--json` has them all"


def _verdict(report: LockCheckReport) -> Iterator[str]:
    yield from (f"note: {note}" for note in report.notes)
    yield from (f"FAILED: {failure}" for failure in report.failures)
    if any(api.state == "changed" for api in report.apis):
        yield "To accept the changes, run `specseek lock` on the lock's folder and commit it."
    if report.ok:
        yield "Passed."
