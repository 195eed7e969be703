"""Added and removed members, and the promises about them: deprecation, sunset dates and stability."""

from collections.abc import Iterable, Iterator
from datetime import date, datetime
from typing import Protocol

import msgspec

from specseek.freshness.rules import Finding

_STABILITY = {"draft": 0, "alpha": 1, "beta": 2, "stable": 3, "": 3}


class Retirable(Protocol):
    @property
    def deprecated(self) -> bool: ...
    @property
    def sunset(self) -> str: ...


class Sunset(msgspec.Struct, frozen=True):
    operation: str
    date: date
    days_left: int  # below zero once it has passed


def near_sunsets(operations: Iterable[tuple[str, Retirable]], days: int) -> tuple[Sunset, ...]:
    """The operations whose sunset date has passed, or is at most `days` away."""
    today = date.today()
    dated = ((route, sunset_date(each.sunset)) for route, each in operations if each.deprecated)
    sunsets = (Sunset(route, day, (day - today).days) for route, day in dated if day)
    return tuple(
        sorted((each for each in sunsets if each.days_left <= days), key=lambda each: (each.date, each.operation))
    )


def sunset_date(text: str) -> date | None:
    try:
        return datetime.fromisoformat(text).date()
    except ValueError:
        return None


def is_unstable(stability: str) -> bool:
    """Draft and alpha parts of an API promise nothing."""
    return stability in ("draft", "alpha")


def removal(rule: str, gone: Retirable) -> Finding:
    """An announced removal is less severe, unless it comes before its sunset date."""
    if not gone.deprecated:
        return Finding(rule, "removed")
    if not gone.sunset:
        return Finding(rule, "removed after being deprecated", "warning")
    sunset = sunset_date(gone.sunset)
    if sunset is None:
        return Finding(rule, f"removed, and its sunset {gone.sunset!r} is no date")
    if sunset > date.today():
        return Finding(rule, f"removed before its sunset on {sunset}")
    return Finding(rule, f"removed after its sunset on {sunset}", "info")


def member_rule(noun: str, required: bool, event: str) -> str:
    return f"{'required' if required else 'optional'}-{noun}-{event}"


def addition(noun: str, required: bool) -> Finding:
    return Finding(member_rule(noun, required, "added"), "added as required" if required else "added")


def requirement_changes(noun: str, old: bool, new: bool) -> Iterator[Finding]:
    if old != new:
        state = "required" if new else "optional"
        yield Finding(f"{noun}-became-{state}", f"became {state}")


def deprecation_changes(old: Retirable, new: Retirable) -> Iterator[Finding]:
    if new.deprecated and not old.deprecated:
        yield Finding("deprecated", f"deprecated, with sunset on {new.sunset}" if new.sunset else "deprecated")
    elif old.deprecated and not new.deprecated:
        yield Finding("no-longer-deprecated", "no longer deprecated")
    was, now = (old.sunset if old.deprecated else ""), (new.sunset if new.deprecated else "")
    if was == now:
        return
    before, after = sunset_date(was), sunset_date(now)
    if now and not after:
        yield Finding("sunset-became-invalid", f"sunset {now!r} is no date")
    if was and not before:
        # While it stays deprecated, we cannot know whether the new date keeps the old promise.
        yield Finding("sunset-no-longer-invalid", f"sunset was {was!r}, no date", "breaking" if now else "info")
    if old.deprecated and new.deprecated:
        if before and after and before != after:
            rule = "sunset-brought-forward" if after < before else "sunset-postponed"
            yield Finding(rule, f"sunset moved from {before} to {after}")
        elif not (was and now):
            yield Finding(*(("sunset-added", f"sunset set to {now}") if now else ("sunset-removed", "sunset removed")))


def stability_changes(old: str, new: str) -> Iterator[Finding]:
    message = f"stability changed from {old or 'stable'} to {new or 'stable'}"
    if old not in _STABILITY or new not in _STABILITY:
        if old != new:
            yield Finding("stability-invalid", f"{message}; the levels are draft, alpha, beta and stable")
    elif _STABILITY[old] != _STABILITY[new]:
        rule = "stability-lowered" if _STABILITY[new] < _STABILITY[old] else "stability-raised"
        yield Finding(rule, message, "info" if is_unstable(old) else "breaking")
