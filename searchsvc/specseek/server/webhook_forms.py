"""Builds the webhook's message in each format.

A message names the operations as the spec does. It contains no request values and no code, since more people can read a
chat than an approval.
"""

import base64
import hmac
import html
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec

from specseek.errors import UnavailableError
from specseek.runs import Approval

_LISTED = 5
_MIN_KEY_BYTES = 24
_JSON = {"Content-Type": "application/json"}
_BUTTON = "Review it"


class Notification(NamedTuple):
    headers: dict[str, str]
    content: bytes


def signing_key(secret: str) -> bytes:
    """Decodes the secret as the Standard Webhooks specification says."""
    try:
        text = secret.removeprefix("whsec_").rstrip("=")
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) < _MIN_KEY_BYTES:
        reason = f"The webhook's secret is not {_MIN_KEY_BYTES} or more bytes in base64."
        raise UnavailableError("credential_missing", reason, "Make one with `openssl rand -base64 32`.")
    return key


def _standard(approval: Approval, link: str, secret: str) -> Notification:
    data: dict[str, Any] = {
        name: getattr(approval, name) for name in ("approval_id", "run_id", "caller", "role", "plan")
    }
    data["requests"] = [
        {name: getattr(request, name) for name in ("api", "method", "path", "destructive")}
        for request in approval.requests
    ]
    data |= {"expires_at": datetime.fromtimestamp(approval.expires_at, UTC), "url": link}
    asked_at, now = datetime.fromtimestamp(approval.asked_at, UTC), str(int(time.time()))
    content = msgspec.json.encode({"type": "approval.requested", "timestamp": asked_at, "data": data})
    signature = _signature(signing_key(secret), f"{approval.approval_id}.{now}.".encode() + content)
    signed = {"webhook-id": approval.approval_id, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
    return Notification(_JSON | signed, content)


def _slack(approval: Approval, link: str, _: str) -> Notification:
    """Names and paths are sent as plain text, so that Slack does not turn them into mentions or links."""
    title, lines = _title_and_lines(approval)
    blocks = [
        {"type": "section", "text": {"type": "plain_text", "text": f"{title}\n{lines}", "emoji": False}},
        {"type": "section", "text": {"type": "mrkdwn", "text": f"<{link}|{_BUTTON}>"}},
    ]
    return Notification(_JSON, msgspec.json.encode({"text": html.escape(title, quote=False), "blocks": blocks}))


def _feishu(approval: Approval, link: str, secret: str) -> Notification:
    title, lines = _title_and_lines(approval)
    button = {"tag": "button", "type": "primary", "url": link, "text": {"tag": "plain_text", "content": _BUTTON}}
    colour = "red" if any(request.destructive for request in approval.requests) else "blue"
    card = {
        "header": {"template": colour, "title": {"tag": "plain_text", "content": title}},
        "elements": [
            {"tag": "div", "text": {"tag": "plain_text", "content": lines}},
            {"tag": "action", "actions": [button]},
        ],
    }
    now = str(int(time.time()))
    sign = _signature(f"{now}\n{secret}".encode(), b"")  # Feishu uses both as the key, and signs an empty message
    return Notification(
        _JSON, msgspec.json.encode({"timestamp": now, "sign": sign, "msg_type": "interactive", "card": card})
    )


FORMATS: dict[str, Callable[[Approval, str, str], Notification]] = {
    "json": _standard,
    "slack": _slack,
    "feishu": _feishu,
}


def _title_and_lines(approval: Approval) -> tuple[str, str]:
    requests = sorted(approval.requests, key=lambda request: not request.destructive)
    lines = [
        " ".join(f"{'DESTRUCTIVE ' * one.destructive}{one.api}: {one.method} {one.path[:200]}".split())
        for one in requests[:_LISTED]
    ]
    lines += [f"and {len(requests) - _LISTED} more"] if requests[_LISTED:] else []
    return f"{approval.caller} asks for approval of {approval.subject}", "\n".join(lines)


def _signature(key: bytes, message: bytes) -> str:
    return base64.b64encode(hmac.digest(key, message, "sha256")).decode()
