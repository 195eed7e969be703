"""What callers send, and the answers that only the service gives. The OpenAPI spec is derived from these."""

from typing import Annotated

from msgspec import Meta, Struct

from specseek.search import MAX_LIMIT, MAX_OFFSET, MAX_QUERY_CHARS, MIN_TOKENS, Answer

MAX_BATCH = 64
MAX_TOKENS = 50_000
MAX_WAIT_SECONDS = 60

# For the spec alone: search and execute refuse blank text themselves, in clearer words than a failed pattern has.
_NOT_BLANK = {"pattern": r"[^\x00-\x20\x7f\x85\xa0\u1680\u2000-\u200f\u2028\u2029\u202f\u205f\u2060\u3000\ufeff]"}

Query = Annotated[
    str, Meta(max_length=MAX_QUERY_CHARS, description="The task, in any language.", extra_json_schema=_NOT_BLANK)
]
Name = Annotated[str, Meta(max_length=300)]
Budget = Annotated[int, Meta(ge=MIN_TOKENS, le=MAX_TOKENS, description="The most tokens that the answer may take.")]


class Shape(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A misspelt key is an error, since it could widen a search or turn a dry run into a real one."""


class SearchOptions(Shape, frozen=True, kw_only=True):
    apis: Annotated[tuple[Name, ...], Meta(max_length=5000, description="Only these APIs. Empty: all.")] = ()
    limit: Annotated[int, Meta(ge=1, le=MAX_LIMIT)] = 5
    max_tokens: Budget | None = None
    methods: Annotated[tuple[Name, ...], Meta(max_length=20, description="Only these HTTP methods.")] = ()
    tags: Annotated[tuple[Name, ...], Meta(max_length=100, description="Only operations with one of these tags.")] = ()
    offset: Annotated[int, Meta(ge=0, le=MAX_OFFSET, description="The `next_offset` of an answer.")] = 0


class SearchRequest(SearchOptions, frozen=True, kw_only=True):
    query: Query


class BatchRequest(SearchOptions, frozen=True, kw_only=True):
    queries: Annotated[tuple[Query, ...], Meta(min_length=1, max_length=MAX_BATCH)]


class ExecuteRequest(Shape, frozen=True, kw_only=True):
    code: Annotated[str, Meta(description="JavaScript, with top-level `await`.", extra_json_schema=_NOT_BLANK)]
    dry_run: Annotated[bool, Meta(description="Perform the reads, and list the writes as a plan.")] = False
    background: Annotated[bool, Meta(description="Answer `running` at once, under the longer time limit.")] = False
    idempotency_key: Annotated[str, Meta(min_length=1, max_length=200)] | None = None
    max_tokens: Budget | None = None


class Denial(Shape, frozen=True, kw_only=True):
    reason: Annotated[str, Meta(max_length=1000, description="Shown to the agent.")] = ""


class Batch(Struct, frozen=True):
    answers: list[Answer]


class Preview(Struct, frozen=True):
    """An answer, with the exact text that an agent gets for it over MCP."""

    answer: Answer
    text: str
    tokens: int


class ApiEntry(Struct, frozen=True):
    name: str
    title: str
    version: str
    operations: int
    indexed_at: float
    stale: Annotated[str, Meta(description="Why the index may be behind the API's source. Empty if it is not.")]


class ApiList(Struct, frozen=True):
    apis: list[ApiEntry]
    warnings: Annotated[list[str], Meta(description="About the config, for those who look after it.")]


class Identity(Struct, frozen=True):
    name: str
    role: str | None
    may_execute: bool
    may_approve: bool


class Health(Struct, frozen=True):
    status: str


class Problem(Struct, frozen=True):
    code: Annotated[str, Meta(description="Stable, for programs.")]
    reason: str
    action: Annotated[str, Meta(description="What to do next.")]


class ErrorAnswer(Struct, frozen=True):
    error: Problem
