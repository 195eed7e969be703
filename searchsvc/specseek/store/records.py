"""What the audit keeps of a request."""

from typing import Any, Literal

import msgspec

from specseek.errors import Failure

# "unknown": the request may have been sent, but no response was recorded. A person must check in the API.
Outcome = Literal["answered", "failed", "unknown", "refused", "planned", "shared"]


class RequestRecord(msgspec.Struct, frozen=True, omit_defaults=True):
    """One request to an API, with secrets redacted. `path` is spelt as in the spec."""

    number: int
    api: str
    method: str
    path: str
    outcome: Outcome
    url: str = ""
    write: bool = False
    destructive: bool = False
    decision: str = ""  # allow, ask or deny; empty where it was refused before the policy saw it
    reason: str = ""
    request: Any = None
    status: int | None = None
    response: Any = None
    error: Failure | None = None
    approval_id: str | None = None
    approver: str | None = None

    @property
    def has_failed(self) -> bool:
        """A redirect is not a failure, since it may mean that the write succeeded."""
        return (self.status or 0) >= 400

    @property
    def is_sent_write(self) -> bool:
        return self.write and self.outcome in ("answered", "unknown")

    def brief(self) -> "RequestRecord":
        return msgspec.structs.replace(self, request=None, response=None, reason="")

    def line(self) -> str:
        outcome = {"unknown": "outcome unknown", "planned": f"planned ({self.decision})"}.get(self.outcome)
        mark = ", destructive" if self.destructive else ""
        return f"{self.method} {self.url or self.path}: {self.status or outcome or self.outcome}{mark}"
