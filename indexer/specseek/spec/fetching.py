"""Gets the bytes of a spec's files, from disk or over HTTP."""

import hashlib
import time
from base64 import b64encode
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from specseek.errors import DeniedError, InputError, NotFoundError, UnavailableError
from specseek.settings import SpecAuth, secret_at
from specseek.spec.limits import MAX_BYTES, MAX_FETCH_SECONDS, MAX_REDIRECTS, too_large
from specseek.spec.model import Source, SourceFile
from specseek.spec.urls import is_url, origin_of, shown_location

if TYPE_CHECKING:
    import httpx2

ReadFile = Callable[[str], bytes]


class Fetched(NamedTuple):
    content: bytes
    file: SourceFile
    base: str  # the URL after redirects, which is the base for relative refs


class Fetcher:
    """Fetches the files of one source. It sends the source's credentials only to the source's own origin."""

    def __init__(self, source: Source, read: ReadFile | None = None) -> None:
        self._source = source
        self._read = read
        self._bytes_left = MAX_BYTES
        self._clients: dict[str, httpx2.Client] = {}  # by origin

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    def get(
        self, location: str, *, may_reach: Callable[[str], bool] = is_url, known: SourceFile | None = None
    ) -> Fetched:
        """If the server answers that the `known` file has not changed, this returns that record and no content."""
        if is_url(location):
            fetched = self._download(location, may_reach, known)
        else:
            content = self._read_file(location)
            fetched = Fetched(content, SourceFile(location, hashlib.sha256(content).hexdigest()), location)
        self._bytes_left -= len(fetched.content)
        if self._bytes_left < 0:
            raise too_large(shown_location(location))
        return fetched

    def _read_file(self, location: str) -> bytes:
        try:
            if self._read is not None:
                return self._read(location)
            path = Path(location)
            if path.stat().st_size > self._bytes_left:
                raise too_large(location)
            if not path.is_file():
                raise InputError("spec_unreadable", f"{location} is not a regular file.", "Name a JSON or YAML file.")
            return path.read_bytes()
        except (FileNotFoundError, NotADirectoryError, ValueError):
            raise NotFoundError("spec_not_found", f"{location} does not exist.", "Check the path.") from None
        except OSError as error:
            reason = f"Cannot read {location}: {error.strerror}."
            raise InputError("spec_unreadable", reason, "Check the path and its permissions.") from None

    def _download(self, location: str, may_reach: Callable[[str], bool], known: SourceFile | None) -> Fetched:
        import httpx2

        name = shown_location(location)
        deadline = time.monotonic() + MAX_FETCH_SECONDS
        url = location
        try:
            for _ in range(MAX_REDIRECTS + 1):
                target, headers = self._request(url, known)
                with self._client(url).stream("GET", target, headers=headers) as response:
                    if response.status_code == 304 and known:
                        return Fetched(b"", known, url)
                    if response.next_request is None:
                        content = self._body(response, name, deadline)
                        etag, modified = response.headers.get("etag", ""), response.headers.get("last-modified", "")
                        file = SourceFile(location, hashlib.sha256(content).hexdigest(), etag, modified)
                        return Fetched(content, file, url)
                    following = response.next_request.url.copy_with(userinfo=b"", fragment=None)
                key = self._source.auth and self._source.auth.query  # the redirect's URL may contain the API key
                url = str(following.copy_remove_param(key) if key and key in following.params else following)
                if not may_reach(url):
                    reason = f"{name} redirects to {shown_location(url)}, which this spec may not reach."
                    raise DeniedError("ref_not_allowed", reason, "Allow that origin with --allow-refs.")
            cause = f"more than {MAX_REDIRECTS} redirects"
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            cause = str(error).rstrip(".") or type(error).__name__
        raise _unreachable(name, cause)

    def _client(self, url: str) -> "httpx2.Client":
        import httpx2

        from specseek.spec.proxies import proxy_for

        if (origin := origin_of(url)) not in self._clients:
            transport = httpx2.HTTPTransport(proxy=proxy_for(httpx2.URL(url)))
            self._clients[origin] = httpx2.Client(transport=transport, timeout=30, headers={"User-Agent": "specseek"})
        return self._clients[origin]

    def _body(self, response: "httpx2.Response", name: str, deadline: float) -> bytes:
        status = f"HTTP {response.status_code}"
        if response.status_code in (404, 410):
            raise NotFoundError("spec_not_found", f"{name} does not exist ({status}).", "Check the URL.")
        if response.status_code in (401, 403):
            action = "Name the variable that holds its auth header (docs/specs.md), or check that value."
            raise UnavailableError("spec_unauthorized", f"{name} refused the request ({status}).", action)
        if not response.is_success:
            raise _unreachable(name, status)
        length = response.headers.get("content-length", "")
        if length.isdecimal() and int(length) > self._bytes_left:
            raise too_large(name)
        content = bytearray()
        for chunk in response.iter_bytes():
            content += chunk
            if len(content) > self._bytes_left:
                raise too_large(name)
            if time.monotonic() > deadline:
                raise _unreachable(name, f"it took longer than {MAX_FETCH_SECONDS} seconds")
        return bytes(content)

    def _request(self, url: str, known: SourceFile | None) -> tuple["httpx2.URL", dict[str, str]]:
        """The URL and the headers as they are sent."""
        import httpx2

        target, headers = httpx2.URL(url), {"Accept": "application/json, application/yaml, */*;q=0.8"}
        # Only the ETag is used, because Last-Modified misses a second edit within the same second.
        if known and known.etag:
            headers["If-None-Match"] = known.etag
        if origin_of(url) != origin_of(self._source.location):
            return target, headers
        if self._source.login:
            headers["Authorization"] = _basic(unquote(self._source.login))
        if not (auth := self._source.auth):
            return target, headers
        secret, prefix = spec_secret(auth), auth.prefix.lstrip()
        # People often store the prefix, such as "Bearer ", as part of the secret.
        value = prefix + (secret.removeprefix(prefix) if " " in prefix else secret)
        if auth.is_basic:
            headers["Authorization"] = _basic(secret if auth.username is None else f"{auth.username}:{secret}")
        elif auth.query:
            target = target.copy_set_param(auth.query, value)
        elif value.isascii() and value.isprintable():  # the HTTP client's error would reveal a malformed secret
            headers[auth.header] = value
        else:
            reason = f"The spec's credential in {auth.env or auth.file} is not ASCII text, which a header requires."
            raise _unusable_secret(auth, reason)
        return target, headers


def spec_secret(auth: SpecAuth) -> str:
    try:
        return secret_at(auth.env, auth.file, str, "The spec's credential")
    except UnavailableError as error:
        raise _unusable_secret(auth, error.reason) from None


def _unusable_secret(auth: SpecAuth, reason: str) -> UnavailableError:
    action = "Put the secret in that environment variable." if auth.env else "Put the secret in that file."
    return UnavailableError("spec_auth_missing", reason, action)


def _basic(login: str) -> str:
    return "Basic " + b64encode((login if ":" in login else f"{login}:").encode()).decode()


def _unreachable(name: str, cause: str) -> UnavailableError:
    return UnavailableError("spec_unreachable", f"Cannot fetch {name}: {cause}.", "Check the URL and the network.")
