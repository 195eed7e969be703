"""Compares each API with the lock, finds what its changes affect, and gives the verdict."""

import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Literal, NamedTuple

from specseek.errors import InputError
from specseek.freshness import LEVELS, Diff, Level, shown_path, split_ignored, summary
from specseek.index import configured_sources
from specseek.lock import Comparison, Lock, compare_with_lock, moved_sources
from specseek.lockcheck.results import ApiResult, LockCheck, LockCheckReport, Reached
from specseek.lockcheck.uses import Use, read_uses
from specseek.settings import Config
from specseek.spec import idle_actions, is_url, shown_location

_UNCOMPARED = {
    "changed": "has changed, and could not be compared",
    "outdated": "may be out of date",
    "unchecked": "could not be checked",
    "unreachable": "is unreachable",
    "broken": "is broken",
}


class LockOptions(NamedTuple):
    apis: Sequence[str] = ()
    offline: bool = False
    max_age: timedelta | None = None
    fail_on: Level | Literal["any", "never"] = "any"
    only_used: bool = False
    scripts: Sequence[Path] = ()
    queries: Sequence[Path] = ()
    sources: Mapping[str, str] = {}  # by API, in place of the lock's


def check_lock(folder: str | os.PathLike[str], config: Config, options: LockOptions) -> LockCheck:
    lock, notes = Lock(folder), list[str]()
    split_ignored([], config.freshness.ignore)  # rejects a bad entry even if nothing has changed
    uses = read_uses(config, options.scripts, options.queries, notes)
    apis, sources, is_used = [], {}, False
    reached: list[Reached] = []
    for found in compare_with_lock(
        lock, config, apis=options.apis, sources=options.sources, offline=options.offline, max_age=options.max_age
    ):
        location = found.source.location
        shown = shown_location(location) if is_url(location) else shown_path(location)
        date = lock.dates.get(found.name)
        apis.append(
            ApiResult(found.name, shown, found.state, found.reason, date, len(found.routes), found.diff, found.sunsets)
        )
        sources[found.name] = found.source
        own = [use for use in uses if _is_about(use, found.name)]
        reached += _reached(found, own, lock, config)
        is_used |= bool(own)
        notes += map(str, idle_actions(found.specs[1].info) if found.specs else ())
    if options.only_used and not is_used:
        reason = "--only-used found no script, recipe, phrase, rule or query that uses these APIs."
        raise InputError("no_uses", reason, "Give --scripts or --queries, or the --config that names the others.")
    failures = [failure for api in apis for failure in _failures(api, options)]
    failures += _use_failures(reached, options)
    for name, source in moved_sources(lock, config).items():
        if name in sources and name not in options.sources:
            failures.append(f"The config names another source for {name}: {shown_location(source.location)}.")
    if not options.apis:
        missing = (
            name
            for name in configured_sources(config)
            if not any(f"{each}-".startswith(f"{name}-") for each in sources)
        )
        notes += [f"{name} is in the config but not in the lock." for name in missing]
    counts = Diff([change for api in apis if api.diff for change in api.diff.changes]).counts()
    reached.sort(key=lambda each: (-LEVELS.index(each.level), each.file, each.line))
    return LockCheck(LockCheckReport(not failures, failures, notes, counts, reached, apis), lock, sources)


def _is_about(use: Use, api: str) -> bool:
    if use.rule is None:
        return not use.apis or api in use.apis
    from specseek.access import is_named

    return is_named(use.rule.api, [api])


def _reached(found: Comparison, uses: list[Use], lock: Lock, config: Config) -> Iterator[Reached]:
    if not found.specs:  # without a change, only a use of an unknown operation can be wrong
        routes = set(found.routes)
        uses = [use for use in uses if not use.rule and f"{use.method} {use.path}" not in routes]
    if uses and (found.specs or found.state in ("unchanged", "recent")):
        from specseek.lockcheck.reach import Reach

        old, new = found.specs or (lock.spec(found.name),) * 2
        yield from Reach(
            found.name, old, new, found.diff or Diff([]), config.api(found.name), len(lock.entries) == 1
        ).of(uses)


def _failures(api: ApiResult, options: LockOptions) -> Iterator[str]:
    """An API that could not be compared always fails. Otherwise a check that saw nothing would pass."""
    if api.diff is None:
        if api.state in _UNCOMPARED:
            yield f"{api.name} {_UNCOMPARED[api.state]}."
    elif options.fail_on == "never":
        return
    elif any(change.id == "ref-unresolved" for change in api.diff.changes):
        yield f"{api.name} has a $ref that could hide a change."
    elif not options.only_used and (
        api.state == "changed" if options.fail_on == "any" else api.diff.at_least(options.fail_on)
    ):
        yield f"{api.name} has changed: {summary(api.diff) if api.diff.changes else 'the lock is out of date.'}"


def _use_failures(reached: list[Reached], options: LockOptions) -> Iterator[str]:
    if options.fail_on == "never":
        return
    least = LEVELS.index("warning" if options.fail_on == "any" else options.fail_on)
    hurt = (
        each for each in reached if LEVELS.index(each.level) >= least and (options.only_used or not each.is_unknown)
    )
    if count := len({(each.file, each.line) for each in hurt}):
        yield f"{count} {'place' if count == 1 else 'places'} in your own files would break."
