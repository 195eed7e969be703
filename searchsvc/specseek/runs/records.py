"""The records that the executor returns. Their JSON is the public format on every interface."""

import re
from typing import Any, Literal

import msgspec

from specseek.errors import Failure
from specseek.snippets import INVISIBLE
from specseek.store import Cut, RequestRecord

Status = Literal["ok", "error", "pending_approval", "running"]
# Finer than `Status`, in which a dry run is "ok" while its plan waits, and so is a script that caught failed writes.
RunOutcome = Literal["ok", "failed", "waiting", "running"]

FOR_A_DIFF = "Read by specseek, to compare with a proposed write."  # the `reason` of such a request

_LISTED = 50
# These characters could hide or reorder what an approver reads, so they are shown as escapes.
_UNSEEN = re.compile(rf"{INVISIBLE.pattern}|[\x0b\x0c\r\x85\u2028\u2029]")


class RunResult(msgspec.Struct, frozen=True):
    run_id: str
    status: Status
    result: Any = None
    logs: list[str] = []
    approval_id: str | None = None
    error: Failure | None = None
    cut: list[Cut] = []
    writes: list[RequestRecord] = []  # those that were sent
    plan: list[RequestRecord] = []  # those that a dry run would send
    note: str = ""  # what to do next, if that is not obvious

    def text(self) -> str:
        """What an agent gets: compact JSON, without empty fields."""
        fields = msgspec.structs.asdict(self).items()
        said = {name: value for name, value in fields if value or (name == "result" and self.status == "ok")}
        for name in said.keys() & {"writes", "plan"}:
            lines = [request.line() for request in said[name]]
            more = [f"and {len(lines) - _LISTED} more, which `specseek runs show` lists"] if lines[_LISTED:] else []
            said[name] = lines[:_LISTED] + more
        return msgspec.json.encode(said).decode()


class RunSummary(msgspec.Struct, frozen=True):
    run_id: str
    status: Status
    caller: str
    role: str | None
    started_at: float
    ended_at: float | None
    dry_run: bool
    error_code: str | None
    approval_id: str | None  # the pending approval, if any
    warning: str | None  # "writes_failed" or "some_writes_failed", if the script still ended "ok"


class Proposal(msgspec.Struct, frozen=True):
    """A request as its approver sees it. It has no `diff` if there is no matching GET."""

    api: str
    method: str
    path: str
    url: str
    request: Any
    reason: str
    destructive: bool
    diff: str = ""
    decision: str = "ask"  # or "allow": it needs no approval by itself, but approving its plan sends it
    note: str = ""  # why there is no diff, where the matching GET failed


class Approval(msgspec.Struct, frozen=True):
    """One request that waits for a person, or all the writes of a dry run (`plan`)."""

    approval_id: str
    run_id: str
    status: Literal["pending", "approved", "denied", "expired", "withdrawn"]
    caller: str
    role: str | None
    code: str
    requests: list[Proposal]
    plan: bool
    asked_at: float
    expires_at: float
    note: str = ""
    approver: str | None = None

    @property
    def subject(self) -> str:
        return f"a plan of {len(self.requests)} request(s)" if self.plan else "one request"

    def text(self) -> str:
        """All that a person needs in order to decide, for a terminal or an elicitation."""
        who = f"{self.caller} (role {self.role})" if self.role else self.caller
        code = "\n".join(f"  | {line}" for line in self.code.strip().splitlines())
        parts = [f"{who} asks you to approve {self.subject}, in run {self.run_id}.", self.note, f"Code:\n{code}"]
        for proposal in self.requests:
            mark = "DESTRUCTIVE  " if proposal.destructive else ""
            mark += "(allowed by the policy)  " if proposal.decision == "allow" else ""
            headers = "".join(f"{name}: {value}\n" for name, value in proposal.request["headers"].items())
            body = msgspec.json.format(msgspec.json.encode(proposal.request["body"])).decode()
            request = (headers + ("" if body == "null" else body)).rstrip()
            parts += [
                f"{mark}{proposal.api}: {proposal.method} {proposal.url}\n{request}",
                proposal.diff,
                proposal.note,
            ]
        text = "\n\n".join(part for part in parts if part).replace("\r\n", "\n")
        return _UNSEEN.sub(lambda found: f"\\u{{{ord(found[0]):x}}}", text)


class RunDetail(RunSummary, frozen=True):
    """A run as the audit log has it: secrets are redacted, and bodies are truncated."""

    code: str
    result: Any
    logs: list[str]
    error: Failure | None
    requests: list[RequestRecord]
    approvals: list[Approval]
