"""The request pipeline.

`prepare` matches, validates, serialises and authorises a request. `send` records, authenticates and sends it, and
redacts the response.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import aclosing, asynccontextmanager
from itertools import chain

import httpx2
from msgspec.structs import replace

from specseek.access import Caller, local_operator
from specseek.errors import ConflictError, Failure, InputError, LimitError, SpecseekError
from specseek.gateway.accounts import Accounts
from specseek.gateway.audit import AuditTrail
from specseek.gateway.auth.credentials import Credentials
from specseek.gateway.auth.user_vault import Vault
from specseek.gateway.messages import ApiResponse, HttpRequest, HttpResponse, PreparedRequest, SentError, read_options
from specseek.gateway.preparing import prepare
from specseek.gateway.recent_responses import KnownResponses, RecentResponses, response_text
from specseek.gateway.redactor import RESPONSE_TOKENS, Redactor, bounded
from specseek.gateway.redirects import following_redirects
from specseek.gateway.registry import ApiRegistry
from specseek.gateway.responses import read_response
from specseek.gateway.transport import Resolver, Transport, resolve, retrying
from specseek.index import Index
from specseek.search import Searcher
from specseek.settings import Config, ConfigWatch
from specseek.store import Database, Outcome, RateLimiter, RequestRecord, new_id

# Called for each request that was sent. The flag says whether the response contradicted the spec.
OnRequest = Callable[[Caller, RequestRecord, bool], None]

WRITE_RECEIVED = "The API has received this write, and `status` shows the outcome: do not repeat it."
LARGE_BYTES = 50_000  # redacting more than this would delay the event loop

_ABANDONED = Failure("abandoned", "The run ended before the response arrived.", "")


class Gateway:
    def __init__(
        self,
        searcher: Searcher,
        config: Config | ConfigWatch,
        *,
        on_request: OnRequest | None = None,
        transport: httpx2.AsyncBaseTransport | None = None,
        resolver: Resolver = resolve,
    ) -> None:
        self._transport, self._on_request = Transport(transport, resolver), on_request
        self.address: Callable[[], str] = lambda: self.apis.config.server.address()  # a service replaces this
        self.database = Database(config.config if isinstance(config, ConfigWatch) else config)
        self._vault = Vault(self.database, lambda: self.address())
        self._credentials = Credentials(self._transport, self._vault)
        self.apis: ApiRegistry = ApiRegistry(searcher, config, self._credentials.follow)
        self.accounts = Accounts(self.apis, self._credentials, self._vault)
        self._responses = RecentResponses()
        self._rates = RateLimiter(self.database)

    async def aclose(self) -> None:
        await self._vault.aclose()
        await self._transport.aclose()
        self.database.close()

    def redactor(self, known: Iterable[str] = (), issued: Iterable[str] = (), code: str = "") -> Redactor:
        return Redactor(self._credentials.everywhere, known, issued, code)

    def prepare(
        self, caller: Caller, api: str, options: object, responses: Iterable[bytes] = (), *, was_checked: bool = False
    ) -> PreparedRequest:
        """A denial is returned in `.decision`, and is not raised.

        `responses` are those that the caller got from this API in another process, in the form of `response_text`.
        `was_checked` skips validation, for a request that has passed it before.
        """
        indexed = self.apis.open(caller, api)
        known = KnownResponses(chain(self._responses.of(caller.id, api), responses))
        try:
            permissions = self.apis.permissions(caller)
            return prepare(permissions, indexed, read_options(options), known, was_checked=was_checked)
        except UnicodeEncodeError:
            reason = "The request holds half of a surrogate pair."
            raise InputError("invalid_request", reason, "Do not cut a string inside a character.") from None
        except RecursionError:
            raise LimitError("invalid_request", "The request is nested too deeply.", "Flatten it.") from None

    def check_sendable(self, prepared: PreparedRequest) -> None:
        """Raises if `send` would fail even after an approval: the policy denies the request, or a secret is missing."""
        if prepared.decision.policy == "deny":
            raise prepared.decision.error()
        for authenticator in self._credentials.authenticators(prepared.api, prepared.credentials):
            authenticator.check()

    async def send(
        self, prepared: PreparedRequest, trail: AuditTrail, record: RequestRecord | None = None, *, max_mb: int = 10
    ) -> ApiResponse:
        """Sends the request, and adds its outcome to `trail`. Every API request goes through here.

        `record` names the approval, if there is one. A status outside 2xx is returned, not raised. A write is never
        retried.
        """
        record, redactor = record or trail.describe(prepared), trail.redactor
        try:
            await trail.before_sending(record)
            response = await self._deliver(await self._reauthorised(prepared, record), max_mb << 20)

            def kept() -> object:
                return bounded(redactor.response(prepared, response), RESPONSE_TOKENS)

            body = await asyncio.to_thread(kept) if response.size > LARGE_BYTES else kept()
        except SentError as error:
            error.action = WRITE_RECEIVED if record.write and error.status else error.action
            outcome: Outcome = "failed" if not record.write else "answered" if error.status else "unknown"
            failure = redactor.failure(Failure.of(error))
            self._record_sent(trail, replace(record, outcome=outcome, status=error.status, error=failure))
            raise
        except SpecseekError as error:
            trail.add(replace(record, outcome="refused", error=redactor.failure(Failure.of(error))))
            raise
        except asyncio.CancelledError:
            if not record.write:
                trail.add(replace(record, outcome="failed", error=_ABANDONED), sent=True)
            raise
        self._responses.add(
            prepared.caller.id, prepared.api, response_text(response.status, response.headers, response.body)
        )
        record = replace(record, outcome="answered", status=response.status, response=body)
        self._record_sent(trail, record, has_drift=bool(response.drift))
        return response

    def _record_sent(self, trail: AuditTrail, record: RequestRecord, *, has_drift: bool = False) -> None:
        trail.add(record, sent=True)
        if self._on_request:
            self._on_request(trail.caller, record, has_drift)

    async def _reauthorised(self, prepared: PreparedRequest, record: RequestRecord) -> PreparedRequest:
        """Applies the policy again, since the config or the index may have changed while the request was queued."""
        await self.apis.catch_up()
        if self.apis.open(prepared.caller, prepared.api) is not prepared.indexed:
            before = prepared
            prepared = self.prepare(before.caller, before.api, before.options, was_checked=bool(before.waived))
            if (before.fingerprint, before.is_write) != (prepared.fingerprint, prepared.is_write):
                reason = f"The settings or the spec of {prepared.api} changed while this request waited"
                raise ConflictError("config_changed", f"{reason}, so it was not sent.", "Make the request again.")
        if prepared.decision.policy == "deny" or (prepared.decision.policy == "ask" and not record.approval_id):
            raise prepared.decision.error()
        return prepared

    async def _deliver(self, prepared: PreparedRequest, max_bytes: int) -> ApiResponse:
        api, settings = prepared.api, prepared.indexed.settings
        authenticators = self._credentials.authenticators(api, prepared.credentials)

        async def attempt(request: HttpRequest, may_renew: bool) -> HttpResponse:
            sent = request
            for authenticator in authenticators:
                sent = await authenticator.apply(sent, prepared)
            received = await self._transport.exchange(
                sent, public_only=prepared.public_only, seconds=settings.timeout_seconds, max_bytes=max_bytes
            )
            renewing = [one for one in authenticators if received.status == 401 and one.renews_after(sent)]
            return await attempt(request, False) if renewing and may_renew else received

        async def exchange(request: HttpRequest, may_repeat: bool) -> HttpResponse:
            return await retrying(lambda: attempt(request, may_repeat), settings.retries if may_repeat else 0)

        await self._rates.take_turn(prepared.caller, api, settings.requests_per_minute)
        received, hops, note = await following_redirects(prepared, self.apis.permissions(prepared.caller), exchange)
        if received.status == 401 and not (authenticators or note):
            note = f"No credential is configured for {api}. The operator sets auth under [apis.{api}]."
        secrets = self._credentials.by_api[api]
        if prepared.aws:
            received = await asyncio.to_thread(prepared.aws.read, received, secrets)
        return read_response(prepared, received, secrets, note, checked=not hops)


@asynccontextmanager
async def operator_gateway(command: str, index: Index, config: Config) -> AsyncIterator[tuple[Gateway, AuditTrail]]:
    """A gateway for a command that sends its own requests. Their `run_id` in the audit log starts with its name."""
    async with aclosing(Gateway(Searcher(index.folder, config=config), config)) as gateway:
        trail = AuditTrail(gateway.database, new_id(command), local_operator(), gateway.redactor())
        try:
            yield gateway, trail
        finally:
            await trail.save()
