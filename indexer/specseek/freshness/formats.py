"""A diff for a terminal, a pull request, a CI server or a program."""

import re
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from specseek.freshness.changes import Change, Diff
from specseek.freshness.rules import LEVELS, Level

# GitHub refuses a comment of more than 65,536 characters.
_MARKDOWN_CHARS = 60_000
_MARKDOWN_OPERATIONS = 20
_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def summary(diff: Diff) -> str:
    counts = diff.counts()
    words = f"{counts['breaking']} breaking, {counts['warning']} warning, {counts['info']} info"
    return (words if diff.changes else "No changes") + (f" ({len(diff.ignored)} ignored)" if diff.ignored else "") + "."


def as_document(diff: Diff) -> dict[str, object]:
    counts = diff.counts()
    return {"breaking": bool(counts["breaking"]), "counts": counts, "changes": diff.changes, "ignored": diff.ignored}


def as_text(diff: Diff) -> str:
    return "\n".join([*text_lines(diff.changes), summary(diff)])


def text_lines(changes: Sequence[Change], most_operations: int | None = None) -> Iterator[str]:
    for change in changes:
        yield f"{change.level:<9} {headline(change)}  [{change.id} {change.fingerprint}]"
        yield from (f"            {route}" for route in _reach(change, most_operations))


def as_markdown(diff: Diff) -> str:
    entries = [(f"### {change.level.title()}", markdown_entry(change)) for change in diff.changes]
    return fitted_markdown(["## API changes", "", summary(diff)], entries)


def markdown_entry(change: Change) -> str:
    entry = f"- {code(change.place)}{_side(change)}: {code(change.message)} ({change.id} {change.fingerprint})"
    return entry + "".join(f"\n  - {code(route)}" for route in _reach(change, _MARKDOWN_OPERATIONS))


def fitted_markdown(start: Sequence[str], entries: Sequence[tuple[str, str]]) -> str:
    """Each entry comes with its heading. The last ones are left out if they do not fit in a GitHub comment."""
    lines, room, current = [*start], _MARKDOWN_CHARS - sum(map(len, start)), None
    for shown, (heading, entry) in enumerate(entries):
        added = [entry] if heading == current else ["", current := heading, "", entry]
        if (room := room - sum(len(line) + 1 for line in added)) < 0:
            lines += ["", f"{len(entries) - shown} more do not fit in a comment; `--json` has them all."]
            break
        lines += added
    return "\n".join(lines)


def as_junit(diff: Diff, fail_on: Level | None) -> str:
    """A test case for each change. It fails at the level `fail_on` or worse, and is skipped if it is ignored."""
    failing = LEVELS[LEVELS.index(fail_on) :] if fail_on else ()
    suite = ElementTree.Element("testsuite", name="specseek diff")
    for changes, is_ignored in ((diff.changes, False), (diff.ignored, True)):
        for change in changes:
            name = f"{headline(change)} [{change.fingerprint}]"
            case = ElementTree.SubElement(suite, "testcase", classname=f"{change.level}.{change.id}", name=name)
            if is_ignored:
                ElementTree.SubElement(case, "skipped", message="on the ignore list")
            elif change.level in failing:
                failure = ElementTree.SubElement(case, "failure", type=change.level, message=headline(change))
                failure.text = "\n".join(change.operations)
    if not len(suite):
        ElementTree.SubElement(suite, "testcase", classname="diff", name="no changes")
    counts = {"tests": len(suite), "failures": len(suite.findall("*/failure")), "skipped": len(diff.ignored)}
    suite.attrib.update({name: str(count) for name, count in counts.items()}, errors="0")
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + _NOT_IN_XML.sub("", ElementTree.tostring(root, "unicode"))


def _side(change: Change) -> str:
    return f" (in {' and '.join(f'{side}s' for side in change.sides)})" if change.schema else ""


def headline(change: Change) -> str:
    return " ".join(f"{change.place}{_side(change)}: {change.message}".split())


def _reach(change: Change, most: int | None) -> list[str]:
    routes = [" ".join(route.split()) for route in change.operations if route != change.place]
    return routes if most is None or len(routes) <= most else [*routes[:most], f"and {len(routes) - most} more"]


def code(text: str) -> str:
    """A code span, so that a spec's text is not rendered as markup, a link or a mention."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    pad = " " * (len(fence) > 1)
    return f"{fence}{pad}{' '.join(text.split())}{pad}{fence}"
