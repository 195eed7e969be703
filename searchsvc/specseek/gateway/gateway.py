"""The facade: prepare a request, then send it."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qsl, urljoin, urlsplit

import httpx2

from specseek.access import Caller, Permissions, unknown_role
from specseek.errors import ConflictError, InputError, LimitError, SpecseekError, UnavailableError
from specseek.gateway.answers import reply_of
from specseek.gateway.calls import Call, read_call
from specseek.gateway.connections import Connections, Incoming, Outgoing, Resolver, resolve
from specseek.gateway.credentials import Attached, Credentials
from specseek.gateway.current import current_state_call
from specseek.gateway.indexed import IndexedApi
from specseek.gateway.preparing import prepare
from specseek.gateway.rates import MemoryCounter, RateCounter, take_turn
from specseek.gateway.records import Prepared, Reply, SentError
from specseek.gateway.redactor import Redactor
from specseek.gateway.retries import retrying
from specseek.index import Index
from specseek.index.snapshot import unknown_api
from specseek.settings import Config
from specseek.settings.apis import Auth
from specseek.spec import as_source, origin_of

MAX_RESPONSE_BYTES = 10 * 1024 * 1024

_MAX_APIS_KEPT = 128
_MAX_REDIRECTS = 5
_REDIRECTS = frozenset({301, 302, 303, 307, 308})


class Gateway:
    def __init__(
        self,
        config: Config,
        *,
        rate_counter: RateCounter | None = None,
        transport: httpx2.AsyncBaseTransport | None = None,
        resolver: Resolver = resolve,
    ) -> None:
        if mistake := unknown_role(config):
            raise mistake
        self._config = config
        self._counter = rate_counter or MemoryCounter()
        self._connections = Connections(transport, resolver)
        self._credentials = Credentials(config, self._connections)
        self._apis: dict[str, IndexedApi] = {}
        self._generation = ""
        self._moved: set[str] = set()  # APIs whose `spec` has changed since the start
        self._redirected: set[str] = set()  # APIs that have had a `base_url`

    def follow(self, config: Config) -> None:
        """Judge by this config from now on. Connections and OAuth2 tokens are kept."""
        before, self._config, self._apis = self._config, config, {}
        self._moved |= {name for name, api in config.apis.items() if api.spec != before.api(name).spec}
        self._redirected |= {name for name, api in before.apis.items() if api.base_url}
        self._credentials.follow(config)

    async def aclose(self) -> None:
        await self._connections.aclose()

    def prepare(self, index: Index, caller: Caller, api: str, call: object) -> Prepared:
        """Match, check, serialise and judge a script's call. A denial is in `.decision`, and is not raised."""
        indexed = self._indexed(index, caller, api)
        try:
            return prepare(
                Permissions(self._config, caller), indexed, call if isinstance(call, Call) else read_call(call)
            )
        except UnicodeEncodeError:
            reason = "The request holds half of a surrogate pair."
            raise InputError("invalid_request", reason, "Do not cut a string inside a character.") from None
        except RecursionError:
            raise LimitError("invalid_request", "The request is nested too deeply.", "Flatten it.") from None

    def renewed(self, index: Index, caller: Caller, prepared: Prepared) -> Prepared:
        """The same request, as the config and the index judge it now."""
        if self._indexed(index, caller, prepared.api) is prepared.indexed:
            return prepared
        again = self.prepare(index, caller, prepared.api, prepared.call)
        if (again.fingerprint, again.is_write) != (prepared.fingerprint, prepared.is_write):
            reason = (
                f"The settings or the spec of {prepared.api} changed while this request waited, so it was not sent."
            )
            raise ConflictError("config_changed", reason, "Make the request again.")
        return again

    def check_credentials(self, prepared: Prepared, caller: Caller) -> None:
        """Raise what `send` would if this process lacks the caller's secrets."""
        for auth in Permissions(self._config, caller).credentials(prepared.api):
            self._credentials.secret(prepared.api, auth)

    async def send(
        self, prepared: Prepared, caller: Caller, *, approved: bool = False, max_bytes: int = MAX_RESPONSE_BYTES
    ) -> Reply:
        """An answer outside 2xx is a Reply too. A write is sent once, whatever happens."""
        if prepared.decision.policy == "deny" or (prepared.decision.policy == "ask" and not approved):
            raise prepared.decision.error()
        auths = Permissions(self._config, caller).credentials(
            prepared.api
        )  # now, or a later config's might go to this address
        await take_turn(self._counter, caller.name, prepared.api, prepared.indexed.settings.requests_per_minute)
        request = first = Outgoing(prepared.method, prepared.url, prepared.headers, prepared.content)
        incoming = await self._exchange(prepared, auths, request, max_bytes, repeatable=not prepared.is_write)
        note, hops = "", 0
        while incoming.status in _REDIRECTS and "location" in incoming.headers and not note:
            request, hops = _redirected(request, incoming), hops + 1
            try:
                note = self._objection(prepared, caller, request, hops, incoming.status)
                if not note:
                    incoming = await self._exchange(prepared, auths, request, max_bytes, repeatable=True)
            except SpecseekError as error:  # the request itself has been answered
                raise SentError(error.code, error.reason, error.action, incoming.status) from None
        if prepared.is_write and request is not first and incoming.status >= 400:
            note = "The write itself was answered with a redirect, so it may have taken effect. Do not just repeat it."
        elif incoming.status == 401 and not auths:
            note = (
                f"No credential is configured for {prepared.api}. The operator sets auth under [apis.{prepared.api}]."
            )
        return reply_of(prepared, incoming, self._credentials.by_api[prepared.api], note, checked=request is first)

    def current_state_call(self, prepared: Prepared) -> dict[str, Any] | None:
        """The call that reads what `prepared` would change: the GET on its path, or on what its action is done to."""
        return current_state_call(prepared)

    def redactor(self, known: Iterable[str] = ()) -> Redactor:
        """One for each run. `known` are the `secrets` of the same run's earlier redactor."""
        return Redactor(self._credentials.everywhere, known)

    def _indexed(self, index: Index, caller: Caller, name: str) -> IndexedApi:
        permissions = Permissions(self._config, caller)
        if name not in index.apis or not permissions.sees(name):
            raise unknown_api(name, filter(permissions.sees, index.apis))
        if index.generation != self._generation:
            self._generation, self._apis = index.generation, {}
        if (api := self._apis.pop(name, None)) is None:
            self._check_paired(index, name)
            api = IndexedApi(index, name, self._config.api(name))
        self._apis[name] = api
        if len(self._apis) > _MAX_APIS_KEPT:
            del self._apis[next(iter(self._apis))]
        if mistake := permissions.mistake_for(index, name):
            raise mistake
        return api

    def _check_paired(self, index: Index, name: str) -> None:
        """The config and the index change one after the other. In between, a request could go to the wrong server."""
        if name in self._redirected and name not in self._config.apis:
            reason = f"[apis.{name}] has left the config, and its requests would now go to the spec's own server."
            action = "The operator puts the table back, without `base_url` if that is meant."
            raise UnavailableError("config_invalid", reason, action)
        config, settings = self._config, self._config.api(name)
        has_secret = settings.auth or any(role.auth.get(name) for role in config.roles.values())
        if not (settings.spec and (name in self._moved or (has_secret and not settings.base_url))):
            return
        named = as_source(config.locate(settings.spec)).location  # which may be a folder
        if not index.apis[name].source.location.startswith(named):
            reason = f"The config names another spec for {name} than the index has so far."
            action = f"Try again shortly. If this lasts, the operator runs `specseek index {name}`, or mends `spec`."
            raise UnavailableError("not_ready", reason, action)

    async def _exchange(
        self, prepared: Prepared, auths: tuple[Auth, ...], request: Outgoing, max_bytes: int, *, repeatable: bool
    ) -> Incoming:
        settings, may_renew = prepared.indexed.settings, repeatable

        async def attempt() -> Incoming:
            nonlocal may_renew
            attached = await self._credentials.attach(prepared, auths)
            incoming = await self._connections.exchange(
                _with(request, attached),
                public_only=prepared.public_only,
                seconds=settings.timeout_seconds,
                max_bytes=max_bytes,
            )
            if incoming.status == 401 and self._credentials.drop_token(attached) and may_renew:
                may_renew = False
                return await attempt()
            return incoming

        return await retrying(attempt, settings.retries if repeatable else 0)

    def _objection(self, prepared: Prepared, caller: Caller, request: Outgoing, hops: int, status: int) -> str:
        """Why a redirect is not followed. Empty if it is."""
        origin = origin_of(request.url)
        if origin != origin_of(prepared.base_url):
            return f"The redirect to {origin or 'another place'} was not followed: it leaves the API's own origin."
        if hops > _MAX_REDIRECTS:
            return f"The API redirected more than {_MAX_REDIRECTS} times."
        # After a write, only 302 and 303 say "done, now look there". The others ask for it to be sent again.
        if prepared.is_write and hops == 1 and (status not in (302, 303) or prepared.method == "GET"):
            return f"The redirect to {request.url[:500]} was not followed, since a write is sent only once."
        api, base_path = prepared.indexed, urlsplit(prepared.base_url).path
        target = urlsplit(request.url)
        if match := api.matcher.match(request.method, f"{target.path.removeprefix(base_path)}?{target.query}"):
            permissions = Permissions(self._config, caller)
            decision = permissions.for_request(api, match.position, match.values, parse_qsl(target.query))
            if decision.effect != "read" or decision.policy != "allow":
                return f"The redirect was not followed: {decision.reason}"
        return ""


def _with(request: Outgoing, attached: Attached) -> Outgoing:
    headers = request.headers | attached.headers
    if attached.cookies:
        headers["cookie"] = "; ".join(filter(None, [headers.get("cookie"), *attached.cookies]))
    path, _, query = request.url.partition("?")
    # A redirect may already repeat the key.
    query = "&".join(
        filter(None, [*(pair for pair in query.split("&") if pair not in attached.query), *attached.query])
    )
    return request._replace(url=path + (query and f"?{query}"), headers=headers)


def _redirected(request: Outgoing, incoming: Incoming) -> Outgoing:
    try:
        url = urljoin(request.url, incoming.headers["location"]).partition("#")[0]
    except ValueError:
        url = ""
    if incoming.status in (307, 308) or request.method in ("GET", "HEAD"):
        return request._replace(url=url)
    return Outgoing("GET", url, {name: text for name, text in request.headers.items() if name != "content-type"}, None)
