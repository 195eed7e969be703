"""What the gateway hands to its callers."""

from typing import Any

import msgspec

from specseek.access import Decision
from specseek.errors import UnavailableError
from specseek.gateway.calls import Call
from specseek.gateway.indexed import IndexedApi
from specseek.spec.model import Operation
from specseek.spec.schema import Schema

BYTES = "$bytes"  # binary data crosses JSON as {"$bytes": "<base64>"}


class Prepared(msgspec.Struct, frozen=True, kw_only=True):
    """A request that is matched, checked, serialised and judged. It holds no credential."""

    api: str
    operation: Operation
    decision: Decision
    fingerprint: str
    shown: dict[str, Any]  # for an approver and the audit, without secret fields
    secret_values: frozenset[str]  # what `shown` leaves out
    body: Any  # as a value, with its secrets, and with bytes described
    body_schema: Schema | None
    base_url: str
    public_only: bool  # the host's name must not lead to a private address
    path: str
    query: str
    headers: dict[str, str]
    content: bytes | None
    indexed: IndexedApi
    call: Call

    @property
    def method(self) -> str:
        return self.operation.method

    @property
    def is_write(self) -> bool:
        return self.decision.effect != "read"

    @property
    def destructive(self) -> bool:
        return self.decision.effect == "destructive"

    @property
    def url(self) -> str:
        """With secret parameters as they are: records take `shown["url"]`."""
        return self.base_url + self.path + (self.query and f"?{self.query}")


class Reply(msgspec.Struct, frozen=True):
    status: int
    headers: dict[str, str]
    body: Any  # parsed JSON, text, {"$bytes", "type"} or None
    note: str = ""  # what the gateway has to add, such as why it did not follow a redirect
    drift: tuple[str, ...] = ()  # how the answer contradicts the spec
    size: int = 0
    malformed: bool = False  # it was meant as JSON and is none, so `body` is its text or bytes
    scrubbed: bool = False  # it held the credential

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


class SentError(UnavailableError):
    """The request may have reached the API, but no usable answer came. After any other error, nothing was sent."""

    def __init__(self, code: str, reason: str, action: str, status: int | None = None) -> None:
        super().__init__(code, reason, action)
        self.status = status
