"""What of a run may be kept in the audit."""

from collections.abc import Iterable
from typing import Any

from specseek.execute.gateway.answers import json_schema_of
from specseek.execute.gateway.bodies import described
from specseek.execute.gateway.records import BYTES, Prepared, Reply
from specseek.execute.gateway.redaction import (
    REDACTED,
    Secrets,
    shown_body,
    without_assigned_secrets,
    without_secret_fields,
)

# Each remembered value is looked for in all that follows, so their number bounds the work.
_MAX_FROM_ANSWERS = 200
_MAX_REMEMBERED = 400
_MIN_CHARS = 4


class Redactor:
    """A secret field's value often stands elsewhere too: in the code, a log line, the result. So it is remembered."""

    def __init__(self, credentials: Secrets, known: Iterable[str] = ()) -> None:
        self.secrets: set[str] = set()  # values of secret fields, never credentials
        self._credentials = credentials
        self._met = Secrets(REDACTED)
        self._remember(known, _MAX_REMEMBERED)

    def request(self, prepared: Prepared) -> dict[str, Any]:
        self._remember(prepared.secret_values, _MAX_REMEMBERED)
        shown: dict[str, Any] = self._credentials.scrub(prepared.shown)
        # Not in the path, or a script could hide what it touches by calling its name a password.
        path, mark, query = shown["url"].partition("?")
        query, headers, body = self._met.scrub([query, shown["headers"], shown["body"]])
        return shown | {"url": path + mark + query, "headers": headers, "body": body}

    def reply(self, prepared: Prepared, reply: Reply) -> Any:
        """The body alone."""
        self._remember(prepared.secret_values, _MAX_REMEMBERED)
        found: set[str] = set()
        body, schema = reply.body, json_schema_of(prepared.operation, reply.status)
        if isinstance(body, str):
            body = without_assigned_secrets(body, found)
        elif isinstance(body, dict) and BYTES in body:
            body = described(body)
        body = shown_body(prepared.operation.path, body, found, prepared.indexed.marks(*filter(None, [schema])))
        self._remember(found, _MAX_FROM_ANSWERS)
        return self._scrub(body)

    def value(self, value: Any) -> Any:
        """Any text or JSON value: code, logs, a result, an error."""
        found: set[str] = set()
        value = without_assigned_secrets(without_secret_fields(value, found), found)
        self._remember(found, _MAX_REMEMBERED)
        return self._scrub(value)

    def _remember(self, values: Iterable[str], most: int) -> None:
        for value in sorted(set(values) - self.secrets):
            if len(value) >= _MIN_CHARS and len(self.secrets) < most and value != REDACTED:
                self.secrets.add(value)
                self._met.add(value)

    def _scrub(self, value: Any) -> Any:
        return self._met.scrub(self._credentials.scrub(value))
