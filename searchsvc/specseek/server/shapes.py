"""The request bodies, and the responses that only the service returns. The OpenAPI spec is derived from these."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from specseek.freshness import State
from specseek.index import Effect
from specseek.search import NOT_BLANK, Answer, Budget, QueryText, Question, SearchOptions
from specseek.settings import Policy

MAX_BATCH = 64
MAX_WAIT_SECONDS = 60


class StrictRequest(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A misspelt key is an error, since it could turn a dry run into a real one."""


class BatchRequest(SearchOptions, frozen=True, kw_only=True):
    queries: Annotated[tuple[QueryText | Question, ...], Meta(min_length=1, max_length=MAX_BATCH)]

    @property
    def questions(self) -> list[Question]:
        return [Question(each) if isinstance(each, str) else each for each in self.queries]


class RunOptions(StrictRequest, frozen=True, kw_only=True):
    dry_run: Annotated[bool, Meta(description="Perform the reads, and list the writes as a plan.")] = False
    read_only: Annotated[bool, Meta(description="Refuse every write.")] = False
    background: Annotated[bool, Meta(description="Answer `running` at once, under the longer time limit.")] = False
    idempotency_key: Annotated[str, Meta(min_length=1, max_length=200)] | None = None
    max_tokens: Budget | None = None


class ExecuteRequest(RunOptions, frozen=True, kw_only=True):
    code: Annotated[str, Meta(description="JavaScript, with top-level `await`.", extra_json_schema=NOT_BLANK)]


class ToolArguments(StrictRequest, frozen=True, kw_only=True):
    """The tool's own schema describes these arguments."""

    params: dict[str, Any] | None = None
    query: dict[str, Any] | None = None
    headers: dict[str, Any] | None = None
    cookies: dict[str, Any] | None = None
    body: Any = None


class ToolCall(RunOptions, frozen=True, kw_only=True):
    name: Annotated[str, Meta(max_length=64, description="The function tool's name.")]
    arguments: ToolArguments = ToolArguments()


class Denial(StrictRequest, frozen=True, kw_only=True):
    reason: Annotated[str, Meta(max_length=1000, description="Shown to the agent.")] = ""


class Batch(Struct, frozen=True):
    answers: list[Answer]


class Preview(Struct, frozen=True):
    """An answer, with the exact text that an agent gets for it over MCP."""

    answer: Answer
    text: str
    tokens: int
    reasons: Annotated[dict[str, str], Meta(description="The parts of a hit's `why`, in plain words.")]
    may_teach: Annotated[bool, Meta(description="Whether the caller may mark the right operation.")]


class ApiEntry(Struct, frozen=True):
    name: str
    title: str
    version: str
    operations: int
    indexed_at: float
    stale: Annotated[str, Meta(description="Why the index may be behind the API's source. Empty if it is not.")]
    state: Annotated[State, Meta(description="What the last check of its source found.")]
    checked_at: Annotated[float | None, Meta(description="Null if it was not checked since it was indexed.")]
    cause: Annotated[str, Meta(description="The cause of that state, for administrators.")]


class ApiList(Struct, frozen=True):
    apis: list[ApiEntry]
    warnings: Annotated[list[str], Meta(description="Warnings about the config, for administrators.")]
    absent: Annotated[dict[str, str], Meta(description="The configured APIs that are not indexed, with the reasons.")]
    roles: Annotated[list[str], Meta(description="The roles whose policy the caller may see.")]


class PolicyEntry(Struct, frozen=True):
    method: str
    path: str
    summary: str
    effect: Effect
    policy: Policy
    why: str


class ApiPolicy(Struct, frozen=True):
    api: str
    role: str | None
    counts: dict[Effect, dict[Policy, int]]
    operations: list[PolicyEntry]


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
