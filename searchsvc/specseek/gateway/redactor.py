"""Decides which parts of a run an approver may see, and which may be kept in the audit log."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from specseek.errors import Failure
from specseek.gateway.files import described
from specseek.gateway.messages import BYTES, ApiResponse, PreparedRequest
from specseek.gateway.redaction import REDACTED, Redaction, Secrets, is_ordinary
from specseek.gateway.responses import json_schema_of
from specseek.store import fit

ISSUED = "[redacted: a secret from an earlier response]"

# Each remembered value is searched for in all later data, so their number limits the work.
_MAX_FROM_RESPONSES = 300
_MAX_REMEMBERED = 400
_MIN_CHARS = 4
_TOO_MANY_SECRETS = "[not kept: the run saw too many secrets to redact them all]"

RESPONSE_TOKENS = 250  # a response is the API's data, and is kept only to show how the request went


def bounded(redacted: Any, tokens: int = 2000) -> Any:
    """Truncates to what the audit log keeps. Redact first, since half of a secret would no longer be recognised."""
    shown, cuts = fit(redacted, tokens)
    return {"cut": True, "start": shown} if cuts else shown


class Redactor:
    """Remembers the values of secret fields, since they often also appear in the code, a log line or the result.

    A script can present any value as a secret. So only values that an API has issued are hidden from an approver.
    """

    def __init__(self, credentials: Secrets, known: Iterable[str], issued: Iterable[str], code: str) -> None:
        """`known` and `issued` are the secrets that this run found before it paused. `code` is its script."""
        self.secrets: set[str] = set()  # values of secret fields, never credentials
        self.issued: set[str] = set()
        self._credentials, self._code = credentials, code
        self._seen, self._issued = Secrets(REDACTED), Secrets(ISSUED)
        self._remember(known, _MAX_REMEMBERED)
        self._remember_issued(issued)

    @property
    def is_full(self) -> bool:
        """Whether the run may have seen more secrets than are remembered."""
        return len(self.secrets) >= _MAX_FROM_RESPONSES

    def proposal(self, prepared: PreparedRequest) -> dict[str, Any]:
        """The request as an approver sees it. Its path is not redacted."""
        return _scrubbed(self._credentials.scrub(prepared.shown), self._issued)

    def compared(self, prepared: PreparedRequest, reading: PreparedRequest, response: ApiResponse) -> tuple[Any, Any]:
        """The redacted resource and the redacted body of a write to it, for a diff. A changed secret is marked."""
        schemas = filter(None, [prepared.body_schema, json_schema_of(reading.operation, response.status)])
        marks, redaction = prepared.indexed.marks(*schemas), Redaction(set(), strict=False)
        current = described(response.body) if response.ok else None
        before, after = (
            self._issued.scrub(self._credentials.scrub(redaction.body(prepared.operation.template, value, marks)))
            for value in (current, prepared.body)
        )
        return before, _with_changes_marked(after, prepared.body, current) if response.ok else after

    def request(self, prepared: PreparedRequest) -> dict[str, Any]:
        found = set(prepared.secret_values)
        marks = prepared.indexed.marks(*filter(None, [prepared.body_schema]))
        body = Redaction(found, strict=True).body(prepared.operation.template, prepared.body, marks)
        self._remember(found, _MAX_REMEMBERED)
        return self.for_audit(self._credentials.scrub(prepared.shown | {"body": body}))

    def for_audit(self, shown: dict[str, Any]) -> dict[str, Any]:
        """Takes a request as an approver sees it, and also removes every secret that the run has seen."""
        shown = shown | {"url": self._issued.scrub(shown["url"]), "body": self.value(shown["body"])}
        return _scrubbed(shown, self._seen)

    def response(self, prepared: PreparedRequest, response: ApiResponse) -> Any:
        """Returns only the response's redacted body."""
        self._remember(prepared.secret_values, _MAX_REMEMBERED)
        path, schema = prepared.operation.template, json_schema_of(prepared.operation, response.status)
        marks, found, certain = prepared.indexed.marks(*filter(None, [schema])), set[str](), set[str]()
        body = described(response.body) if isinstance(response.body, dict) and BYTES in response.body else response.body
        kept = Redaction(found, strict=True).body(path, body, marks)
        if found - self.secrets and not self.is_full:
            Redaction(certain, strict=False).body(path, body, marks)
            supplied = f"{self._code} {prepared.url} {(prepared.content or b'').decode(errors='replace')}"
            new = sorted(certain - self.secrets)[:_MAX_FROM_RESPONSES]
            self._remember_issued(value for value in new if not is_ordinary(value) and value not in supplied)
        self._remember(found, _MAX_FROM_RESPONSES)
        return self._scrub(kept)

    def value(self, value: Any) -> Any:
        """Redacts any text or JSON value, such as logs, a result or an error."""
        found: set[str] = set()
        value = Redaction(found, strict=True).value(value)
        self._remember(found, _MAX_REMEMBERED)
        return self._scrub(value)

    def output(self, value: Any) -> Any:
        """Redacts a result or logs. They are dropped if they may contain a secret that is not remembered."""
        redacted = self.value(value)
        if self.is_full and value:
            return [_TOO_MANY_SECRETS] if isinstance(value, list) else _TOO_MANY_SECRETS
        return redacted

    def failure(self, failure: Failure) -> Failure:
        body = bounded(self.output(failure.body), RESPONSE_TOKENS)
        return replace(failure, reason=self.value(failure.reason), body=body)

    def code(self, code: str) -> str:
        found: set[str] = set()
        code = Redaction(found, strict=True).code(code)
        self._remember(found, _MAX_REMEMBERED)
        return str(self._scrub(code))

    def _remember(self, values: Iterable[str], most: int) -> None:
        for value in sorted(set(values) - self.secrets):
            if len(value) >= _MIN_CHARS and len(self.secrets) < most and not value.startswith("[redacted"):
                self.secrets.add(value)
                self._seen.add(value)

    def _remember_issued(self, values: Iterable[str]) -> None:
        for value in values:
            if not value.startswith("[redacted"):
                self.issued.add(value)
                self._issued.add(value)

    def _scrub(self, value: Any) -> Any:
        return self._seen.scrub(self._credentials.scrub(value))


def _scrubbed(shown: dict[str, Any], secrets: Secrets) -> dict[str, Any]:
    """Does not redact the path. Otherwise a script could hide which resource it touches."""
    path, mark, query = shown["url"].partition("?")
    query, headers, body = secrets.scrub([query, shown["headers"], shown["body"]])
    return shown | {"url": path + mark + query, "headers": headers, "body": body}


def _with_changes_marked(shown: Any, sent: Any, current: Any) -> Any:
    if isinstance(shown, dict):
        before = current if isinstance(current, dict) else {}
        parts = zip(shown.items(), sent.items(), strict=False)
        return {key: _with_changes_marked(part, value, before.get(name)) for (key, part), (name, value) in parts}
    if isinstance(shown, list):
        earlier = dict(enumerate(current)) if isinstance(current, list) else {}
        return [_with_changes_marked(part, sent[at], earlier.get(at)) for at, part in enumerate(shown)]
    return f"{shown} (changed)" if shown != sent and sent != current else shown
