"""The responses that an API recently sent to a caller. Validation accepts their values, as the spec may be wrong.

Responses are kept as compact JSON, and are searched only when a request fails validation.
"""

import re
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import count, islice
from typing import Any, NamedTuple
from urllib.parse import unquote_plus

import msgspec

from specseek.spec import containers, text_of

_KEPT_SECONDS = 15 * 60
_KEPT_BYTES = 16 << 20
_LARGEST_BYTES = 4 << 20
_ENTRY_BYTES = 200  # the memory that an entry uses in addition to its text
_MAX_WORK = 256 << 20  # the most bytes that are searched for one request
_PARSING_WORK = 32  # parsing a byte costs this many times as much as searching it
_LINKED_PAIR = re.compile(rb'[?&](?:amp;)?([^=&"\s?\\]+)=([^&"<>\\#]*)')
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")

_json = msgspec.json.encode


def response_text(status: int, headers: Mapping[str, str], body: Any) -> bytes:
    """The response as JSON that can be searched. Empty for an error, which often repeats what the script sent."""
    header_values = [text for name, text in headers.items() if name != "content-length"]
    return _json([header_values, body]) if 200 <= status < 300 else b""


class _StoredResponse(NamedTuple):
    expires_at: float
    caller: str
    api: str
    text: bytes


class RecentResponses:
    """The responses that this process has received, limited by age and by total size."""

    def __init__(self) -> None:
        self._entries: deque[_StoredResponse] = deque()
        self._size = 0

    def add(self, caller: str, api: str, text: bytes) -> None:
        now = time.monotonic()
        if 0 < len(text) <= _LARGEST_BYTES:
            self._entries.append(_StoredResponse(now + _KEPT_SECONDS, caller, api, text))
            self._size += len(text) + _ENTRY_BYTES
        while self._entries and (self._size > _KEPT_BYTES or self._entries[0].expires_at < now):
            self._size -= len(self._entries.popleft().text) + _ENTRY_BYTES

    def of(self, caller: str, api: str) -> Iterator[bytes]:
        now = time.monotonic()
        for entry in reversed(self._entries):
            if entry.caller == caller and entry.api == api and entry.expires_at > now:
                yield entry.text


class KnownResponses:
    """Searches the responses that one API sent to one caller. Each is in the form that `response_text` returns."""

    def __init__(self, texts: Iterable[bytes]) -> None:
        self._unread, self._read = iter(texts), list[bytes]()
        self._work_left = _MAX_WORK

    def has_name(self, name: str) -> bool:
        return self._contains(re.escape(_json(name) + b":"))

    def has_field(self, name: str, value: Any) -> bool:
        return self._contains(re.escape(_json(name) + b":" + _json(value)) + rb"(?:\.0)?[,}]")

    def has_value(self, value: Any, *, as_text: bool) -> bool:
        """Whether any field has this value. With `as_text`, 5 and "5" count as equal."""
        text = text_of(value)
        if isinstance(value, dict | list) or not _NUMBER.fullmatch(text):
            return self._contains(re.escape(_json(value)))
        number = re.escape(text.encode())
        bare = number + rb"(?<=[:,\[]" + number + rb")(?:\.0)?[,}\]]"
        is_text = isinstance(value, str)
        return ((as_text or is_text) and self._contains(b'"' + number + b'"')) or (
            (as_text or not is_text) and self._contains(bare)
        )

    def has_linked(self, name: str, text: str) -> bool:
        """Whether a link in a response has this query parameter with this value."""
        word = max(re.findall("[A-Za-z0-9]+", name), key=len, default="=").encode()
        pairs = (pair for one in self._to_parse([word]) for pair in _LINKED_PAIR.finditer(one))
        return any((unquote_plus(pair[1].decode()), unquote_plus(pair[2].decode())) == (name, text) for pair in pairs)

    def originals_of(self, record: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """The objects that `record` may be an edited copy of: they share most field names and at least one value."""
        scalars = ((name, value) for name, value in record.items() if isinstance(value, str | int))
        fields = list(islice(scalars, 8))
        needles = [_json(name) + b":" + _json(value) for name, value in fields]
        for text in self._to_parse(needles):
            for node, _ in containers(msgspec.json.decode(text)):
                is_alike = isinstance(node, dict) and 2 * len(node.keys() & record) > max(len(node), len(record))
                if is_alike and any(node.get(name) == value for name, value in fields):
                    yield node

    def _contains(self, pattern: bytes) -> bool:
        return any(map(re.compile(pattern).search, self._texts()))

    def _to_parse(self, needles: list[bytes]) -> Iterator[bytes]:
        for text in (text for text in self._texts() if any(needle in text for needle in needles)):
            self._work_left -= _PARSING_WORK * len(text)
            yield text

    def _texts(self) -> Iterator[bytes]:
        """Yields the newest first. Stops at the work limit, so that this request cannot delay others for long."""
        for at in count():
            if at == len(self._read):
                self._read += islice(self._unread, 1)
            if at == len(self._read) or self._work_left < 0:
                return
            self._work_left -= len(self._read[at])
            yield self._read[at]
