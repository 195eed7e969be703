"""A client for any endpoint that speaks OpenAI's chat completions."""

import asyncio
import os
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

import httpx2
import msgspec

from specseek.errors import InputError, UnavailableError
from specseek.gateway import retry_after
from specseek.settings import Config, is_unfilled
from specseek.snippets import count_tokens, plain_text
from specseek.spec import proxy_for
from specseek.teaching.answers import MAX_ANSWER_BYTES

_ATTEMPTS = 4
_ATTEMPTS_WHEN_TOLD_TO_WAIT = 20
_FIRST_WAIT_SECONDS = 1.0
_MAX_WAIT_SECONDS = 600
_PASSING = (408, 409, 429, 500, 502, 503, 504, 529)
_REFUSED = (400, 413, 422)


class Prompt(NamedTuple):
    text: str
    schema: dict[str, Any]  # the JSON Schema of the answer, which also limits its length


def object_schema(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def array_schema(items: dict[str, Any], most: int, least: int = 0) -> dict[str, Any]:
    return {"type": "array", "items": items, "minItems": least, "maxItems": most}


def text_schema(max_chars: int) -> dict[str, Any]:
    return {"type": "string", "maxLength": max_chars}


class Outgoing(msgspec.Struct, frozen=True):
    """How much text is about to be sent, and to which address."""

    url: str
    model: str
    requests: int
    bytes: int
    tokens: int

    def __str__(self) -> str:
        size = f"{max(1, round(self.bytes / 1000)):,} KB of text (some {self.tokens:,} tokens)"
        requests = f"{self.requests:,} request{'s' * (self.requests != 1)}"
        return f"{size} to {self.url} (model {self.model}), in {requests}"


class UnansweredError(UnavailableError):
    """This prompt got no answer, though a shorter one may."""


class _Message(msgspec.Struct):
    content: str | list[dict[str, Any]] | None = None


class _Choice(msgspec.Struct):
    message: _Message


class _Completion(msgspec.Struct):
    choices: list[_Choice]


class Chat:
    """Use it with `async with`. It follows no redirect, so the key and the text go only to the configured address."""

    def __init__(self, config: Config, tell: Callable[[str], None] = lambda note: None) -> None:
        if not config.llm:
            action = (
                f"Add [llm] with `base_url`, `model` and `env` to {config.file}. Without a key, "
                "add --print-task and give its output to your coding agent. See docs/teaching.md."
            )
            raise InputError("llm_not_configured", "No language model is configured.", action)
        self.settings = config.llm
        self.url = config.llm.base_url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        self._tell = tell
        self._formats = ["json_schema", "json_object", ""]  # strictest first; rejected formats are removed
        self._not_before = 0.0
        self._key = ""

    def outgoing(self, prompts: Iterable[str]) -> Outgoing:
        texts = list(prompts)
        size, tokens = sum(len(text.encode()) for text in texts), sum(map(count_tokens, texts))
        return Outgoing(self.url, self.settings.model, len(texts), size, tokens)

    async def __aenter__(self) -> Self:
        self._key = self._read_key()
        headers = {"User-Agent": "specseek"} | ({"Authorization": f"Bearer {self._key}"} if self._key else {})
        try:
            transport = httpx2.AsyncHTTPTransport(proxy=proxy_for(httpx2.URL(self.url)))
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise self._unreachable(error) from None
        self._client = httpx2.AsyncClient(
            transport=transport, headers=headers, timeout=httpx2.Timeout(None, connect=20)
        )
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._client.aclose()

    async def ask(self, prompt: Prompt) -> str:
        """Returns the model's text. If the server rejects a response format, the next format is tried."""
        for name in (formats := self._formats):
            status, body = await self._send(self._request(prompt, name))
            if status not in _REFUSED:
                self._formats = formats[formats.index(name) :]
                return self._content(status, body)
        raise UnansweredError("llm_refused", self._answered(status, body), "Check `model`, or give a smaller --batch.")

    def _request(self, prompt: Prompt, response_format: str) -> dict[str, Any]:
        request: dict[str, Any] = {"model": self.settings.model, "messages": [{"role": "user", "content": prompt.text}]}
        if response_format:
            request["response_format"] = {"type": response_format}
        if response_format == "json_schema":
            request["response_format"]["json_schema"] = {"name": "answer", "schema": prompt.schema}
        if self.settings.max_tokens:
            request["max_tokens"] = self.settings.max_tokens
        return request

    async def _send(self, request: dict[str, Any]) -> tuple[int, bytes]:
        attempt = 0
        while True:
            while (left := self._not_before - time.monotonic()) > 0:  # requests in parallel all wait
                await asyncio.sleep(left)
            attempt += 1
            wait = _FIRST_WAIT_SECONDS * 2 ** min(attempt - 1, 5)
            try:
                response, body = await self._exchange(request)
            except httpx2.HTTPError as error:
                if attempt >= _ATTEMPTS:
                    raise self._unreachable(error) from None
                cause = self._unreachable(error).reason
            else:
                told = response.headers.get("retry-after", "").strip()
                is_limit = told or (response.status_code == 429 and b"insufficient_quota" not in body)
                attempts = _ATTEMPTS_WHEN_TOLD_TO_WAIT if is_limit else _ATTEMPTS
                if response.status_code not in _PASSING or attempt >= attempts:
                    return response.status_code, body
                cause, wait = self._answered(response.status_code, body), retry_after(told, wait)
            if wait > _MAX_WAIT_SECONDS:
                action = f"What was finished is kept. Run the command again in {wait / 60:.0f} minutes."
                raise UnavailableError("llm_busy", cause, action)
            self._tell(f"{cause} Trying again in {wait:.0f} s.")
            self._not_before = max(self._not_before, time.monotonic() + wait)

    async def _exchange(self, request: dict[str, Any]) -> tuple[httpx2.Response, bytes]:
        body, seconds = bytearray(), self.settings.timeout_seconds
        try:
            async with asyncio.timeout(seconds), self._client.stream("POST", self.url, json=request) as response:
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > MAX_ANSWER_BYTES:
                        reason = f"The answer of {self.url} is over {MAX_ANSWER_BYTES >> 20} MB."
                        raise UnansweredError("llm_bad_answer", reason, "Set `max_tokens` in [llm].")
        except TimeoutError:
            reason = f"{self.url} did not finish its answer in {seconds:g} s."
            action = "Raise `timeout_seconds` in [llm], or give a smaller --batch."
            raise UnansweredError("llm_timeout", reason, action) from None
        return response, bytes(body)

    def _content(self, status: int, body: bytes) -> str:
        if status in (401, 403):
            action = (
                f"Check the key in {self.settings.env}." if self._key else "Name the key's variable as `env` in [llm]."
            )
            raise UnavailableError("llm_unauthorized", self._answered(status, body), action)
        if status in _PASSING:
            action = "What was finished is kept; run the command again later."
            raise UnavailableError("llm_unavailable", self._answered(status, body), action)
        action = "Check `model` and `base_url` in [llm]. The address usually ends in /v1."
        if status != 200:
            raise UnavailableError("llm_refused", self._answered(status, body), action)
        try:
            content = msgspec.json.decode(body.decode(errors="replace"), type=_Completion).choices[0].message.content
        except (ValueError, IndexError, RecursionError):
            reason = f"{self._answered(status, body)} That is not a chat completion."
            raise UnansweredError("llm_bad_answer", reason, action) from None
        parts = content if isinstance(content, list) else [{"text": content or ""}]
        return self._without_key("".join(str(part.get("text", "")) for part in parts))

    def _read_key(self) -> str:
        if not (name := self.settings.env):
            return ""
        key = "" if is_unfilled(name) else os.environ.get(name, "").strip()
        # The HTTP client would quote a malformed key in its error.
        if not (key and key.isascii() and key.isprintable()):
            reason = f"{name}, which holds the language model's key, is unset or is not one line of ASCII."
            raise UnavailableError("llm_key_missing", reason, "Set that environment variable.")
        return key

    def _without_key(self, text: str) -> str:
        """Removes the key from `text`. A short key stays: it is a local server's placeholder, and may be a word."""
        return text.replace(self._key, "[redacted]") if len(self._key) >= 8 else text

    def _answered(self, status: int, body: bytes) -> str:
        said = plain_text(self._without_key(body.decode(errors="replace")), 300).rstrip(".")
        return f"{self.url} answered HTTP {status}{f': {said}' if said else ''}."

    def _unreachable(self, error: Exception) -> UnavailableError:
        reason = f"Cannot reach {self.url}: {self._without_key(str(error)).rstrip('.') or type(error).__name__}."
        return UnavailableError("llm_unreachable", reason, "Check `base_url` in [llm], and that the server is running.")
