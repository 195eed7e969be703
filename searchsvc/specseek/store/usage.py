"""The sources of labelled queries: stored searches, the calls in the audit log, and what people marked as right."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from sqlalchemy import Connection, func, select

from specseek.labels import query_key
from specseek.store import tables
from specseek.store.tables import new_id, pack, unpack, upsert

if TYPE_CHECKING:
    from specseek.search import Answer, Question

FOLLOW_UP_SECONDS = 900  # a call this soon after a search may have come from it
_MAX_QUERY_CHARS = 500
MOST_SEARCHES = 200_000

Route = tuple[str, str, str]  # the API, the method, and the path as in the spec


class StoredSearch(msgspec.Struct, frozen=True):
    caller: str  # named as in the audit
    query: str
    guesses: tuple[str, ...]
    scope: tuple[str, ...]
    hits: tuple[Route, ...]
    at: float = msgspec.field(default_factory=time.time)


class Mark(msgspec.Struct, frozen=True):
    """A person says that this operation is right for this query."""

    caller: str
    query: str
    scope: tuple[str, ...]
    route: Route
    at: float = msgspec.field(default_factory=time.time)


class SentRequest(NamedTuple):
    caller: str
    route: Route
    is_write: bool
    at: float


class _Request(msgspec.Struct):
    write: bool = False
    status: int | None = None


def to_store(caller: str, question: "Question", scope: Sequence[str], answer: "Answer") -> list[StoredSearch]:
    """The search to store, not yet redacted. Empty for a long query, or for a later page of an answer."""
    hits = tuple((hit.api, hit.method, hit.path) for hit in answer.results)
    search = StoredSearch(caller, question.query, question.guesses, tuple(scope), hits)
    return [search] if len(question.query) <= _MAX_QUERY_CHARS and not answer.offset else []


def add_searches(connection: Connection, found: Sequence[StoredSearch]) -> None:
    rows = [{"id": new_id("search"), "at": search.at, "record": pack(search)} for search in found]
    connection.execute(tables.searches.insert(), rows)


def set_mark(connection: Connection, mark: Mark, *, is_right: bool) -> None:
    key = " ".join((query_key(mark.query, mark.scope), *mark.route))
    if is_right:
        row = {"id": key, "at": mark.at, "record": pack(mark)}
        connection.execute(upsert(connection, tables.marks).values(row).on_conflict_do_nothing())
    else:
        connection.execute(tables.marks.delete().where(tables.marks.c.id == key))


def searches(connection: Connection, since: float) -> list[StoredSearch]:
    """Oldest first."""
    query = select(tables.searches.c.record).where(tables.searches.c.at >= since).order_by(tables.searches.c.at)
    return [unpack(record, StoredSearch) for record in connection.scalars(query)]


def marks(connection: Connection, since: float) -> list[Mark]:
    query = select(tables.marks.c.record).where(tables.marks.c.at >= since).order_by(tables.marks.c.at)
    return [unpack(record, Mark) for record in connection.scalars(query)]


def successful_calls(connection: Connection, since: float) -> list[SentRequest]:
    """The successful requests of scripts.

    If a run waited for approval, only its writes count, with the time of its first approval request. Its reads are
    skipped, since specseek may have sent them itself to make a diff.
    """
    audit, approvals = tables.audit, tables.approvals
    first_asked = select(approvals.c.run_id, func.min(approvals.c.asked_at)).group_by(approvals.c.run_id)
    asked_at = {row[0]: row[1] for row in connection.execute(first_asked)}
    query = select(audit).where(audit.c.sent, audit.c.run_id.startswith("run"), audit.c.at >= since)
    calls = []
    with connection.execute(query, execution_options={"yield_per": 500}) as rows:
        for row in rows:
            request = msgspec.json.decode(row.record, type=_Request)
            if 200 <= (request.status or 0) < 300 and (request.write or row.run_id not in asked_at):
                at = min(row.at, asked_at.get(row.run_id, row.at))
                calls.append(SentRequest(row.caller, (row.api, row.method, row.path), request.write, at))
    return calls


def expire(connection: Connection, before: float) -> None:
    """Searches expire with the audit entries that would label them. If there are too many, the oldest are deleted."""
    at = tables.searches.c.at
    connection.execute(tables.searches.delete().where(at < before))
    if newest_over := connection.scalar(select(at).order_by(at.desc()).offset(MOST_SEARCHES).limit(1)):
        connection.execute(tables.searches.delete().where(at <= newest_over))
