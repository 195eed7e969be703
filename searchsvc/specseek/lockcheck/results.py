"""What a check against a lock found."""

from datetime import datetime
from typing import NamedTuple

import msgspec

from specseek.freshness import Diff, Level, Sunset
from specseek.lock import Lock, LockState
from specseek.lockcheck.uses import Kind
from specseek.spec import Source


class Reached(msgspec.Struct, frozen=True):
    kind: Kind
    file: str
    line: int
    label: str
    api: str
    operation: str  # as written in the lock
    level: Level
    changes: list[str]
    fingerprints: list[str] = []
    successor: str | None = None  # the most likely replacement for a removed operation
    is_unknown: bool = False  # the lock has no such operation either


class ApiResult(msgspec.Struct, frozen=True):
    name: str
    source: str
    state: LockState
    reason: str
    locked_at: datetime | None
    operations: int
    diff: Diff | None
    sunsets: tuple[Sunset, ...]


class LockCheckReport(msgspec.Struct, frozen=True):
    ok: bool
    failures: list[str]
    notes: list[str]
    counts: dict[Level, int]
    reached: list[Reached]  # worst first
    apis: list[ApiResult]


class LockCheck(NamedTuple):
    report: LockCheckReport
    lock: Lock
    sources: dict[str, Source]  # as they were read
