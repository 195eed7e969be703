"""Calls an API's reads through the gateway, and validates each response against the spec."""

import asyncio
import re
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from specseek.access import Pinned
from specseek.errors import BusyError, SpecseekError
from specseek.freshness import DRIFT_KINDS, Drift, DriftKind, fingerprint_of, split_ignored
from specseek.gateway import BYTES, ApiResponse, AuditTrail, Gateway, json_schema_of, operator_gateway, response_for
from specseek.health.fields import FieldChecker
from specseek.health.identifiers import Binding, Identifiers, collection_before, items_in, listed_by, wire_path
from specseek.health.reads import Arguments, reads_of
from specseek.health.singletons import Singletons
from specseek.index import Index
from specseek.settings import Config
from specseek.spec import TEMPLATE, Operation, is_json, with_doubles

_MAX_MB = 4
_MOST_FAILURES_IN_A_ROW = 3
_REFUSALS = {401: "it needs a credential", 402: "it needs payment", 403: "the credential may not read it"}
_REFUSALS |= dict.fromkeys((502, 503, 504), "it is unavailable")
_BAD_BODY = (400, 422, 500)  # the statuses that servers return for an incomplete request body


class Unreached(msgspec.Struct, frozen=True):
    operation: str
    reason: str


class LiveCheck(msgspec.Struct, frozen=True):
    requests: int
    checked: list[str]
    drift: list[Drift]  # worst first
    ignored: list[Drift]
    unreached: list[Unreached]  # only reads, since writes are never called

    @property
    def reads(self) -> int:
        return len(self.checked) + len(self.unreached)


async def check_live(index: Index, api: str, config: Config) -> LiveCheck:
    async with operator_gateway("check", index, config) as (gateway, trail):
        return await _Probe(gateway, trail, index, api, config).run()


class _Skip(Exception):
    """Why one operation cannot be checked."""


class _Probe:
    def __init__(self, gateway: Gateway, trail: AuditTrail, index: Index, api: str, config: Config) -> None:
        self._gateway, self._trail, self._api, self._settings = gateway, trail, api, config.freshness
        self._spec = index.spec(api)
        self._pinned = Pinned(config.api(api).pin)
        self._fields = FieldChecker(self._spec.schemas)
        self._identifiers, self._singletons = Identifiers(), Singletons(self._spec)
        self._arguments = Arguments(self._spec, self._pinned, self._identifiers)
        self._reads = reads_of(index, api, config)
        called = {read.operation.route for read in self._reads}
        self._unmarked_lists = {
            collection: each.route
            for each in self._spec.operations
            if each.method == "POST" and each.route not in called and (collection := listed_by(each.template))
        }
        self._answered: dict[tuple[str, str], Operation] = {}  # those that succeeded, by method and wire path
        self._drift: dict[str, Drift] = {}  # by fingerprint
        self._requests = self._failures = 0
        self._next_turn = 0.0
        self._stopped = ""

    async def run(self) -> LiveCheck:
        waiting = self._reads
        checked: list[str] = []
        unreached: dict[str, str] = {}
        # Repeat for the reads that lacked an id, since a later response may have supplied it.
        while waiting:
            lacking = []
            for read in waiting:
                operation = read.operation
                try:
                    if self._stopped or read.objection:
                        raise _Skip(read.objection or self._stopped)
                    bindings = self._bindings(operation)
                    if isinstance(bindings, str):
                        lacking.append(read)
                        raise _Skip(self._no_value(operation, bindings))
                    await self._check(operation, bindings)
                except _Skip as skip:
                    unreached[operation.route] = str(skip)
                else:
                    checked.append(operation.route)
                    unreached.pop(operation.route, None)
            waiting = lacking if len(lacking) < len(waiting) else []
        found = sorted(self._drift.values(), key=lambda one: (DRIFT_KINDS.index(one.kind), one.place, one.operations))
        drift, ignored = split_ignored(found, self._settings.ignore)
        return LiveCheck(self._requests, checked, drift, ignored, [Unreached(*each) for each in unreached.items()])

    def _bindings(self, operation: Operation) -> list[Binding] | str:
        schemas = {
            each.name: self._spec.schemas.resolve(each.schema)
            for each in operation.parameters
            if each.location == "path"
        }
        is_whole = defaultdict(bool, {name: "integer" in schema.types for name, schema in schemas.items()})
        fixed = {name: schema.enum[0] for name, schema in schemas.items() if schema.enum}
        pins = {name: pin for name in schemas if (pin := self._pinned.get(name)) is not None}
        return self._identifiers.bindings(operation.template, is_whole, fixed, pins)

    def _no_value(self, operation: Operation, name: str) -> str:
        reason = f"No response had a value for {{{name}}}."
        collection = collection_before(operation.template, name)
        if lister := self._unmarked_lists.get(collection):
            return f'{reason} If {lister} only lists these resources, give it a rule with effect = "read".'
        return f"{reason} Create such a resource, or `pin` its id."

    async def _check(self, operation: Operation, bindings: list[Binding]) -> None:
        failures: list[tuple[Binding, ApiResponse]] = []
        skip, has_answered = None, False
        for binding in bindings:
            try:
                response = await self._call(operation, binding.values)
            except _Skip as error:
                skip = skip or error
                continue
            if response.status in _REFUSALS:
                skip = skip or _Skip(f"It answered {response.status}: {_REFUSALS[response.status]}.")
                break
            if not response.ok:
                failures.append((binding, response))
                continue
            has_answered = True
            self._answered[operation.method, wire_path(operation.template)] = operation
            self._learn(operation, binding, response.body)
            self._check_answer(operation, response)
            # After an empty list, try the next values: it has no items to validate, and no ids.
            if items_in(response.body) != []:
                break
        if not has_answered:
            if not failures:
                raise skip or _Skip("It could not be called.")
            await self._check_failure(operation, *max(failures, key=lambda failure: failure[0].is_sure))

    def _learn(self, operation: Operation, binding: Binding, body: Any) -> None:
        resources = list(self._singletons.resources(operation, body))
        for nouns, items in resources:
            self._identifiers.learn_kind(nouns, items)
        # A singleton's body is not a list of its kind, even if one of its fields is a list.
        if not resources:
            self._identifiers.learn(operation.template, binding.values, body)

    def _check_answer(self, operation: Operation, response: ApiResponse) -> None:
        declared, schema = response_for(operation, response.status), json_schema_of(operation, response.status)
        if declared is None or (response.ok and declared.status == "default" and operation.success != declared):
            if operation.responses:
                self._report(operation, "undocumented-status", f"answered {response.status}, which is not in the spec")
        elif schema is not None and response.ok:
            media_type = response.headers.get("content-type", "").partition(";")[0].strip()
            is_parsed = isinstance(response.body, dict | list) and BYTES not in response.body
            if is_parsed or (is_json(media_type) and response.size):
                for kind, place, message in self._fields.mismatches(schema, response.body, "body"):
                    self._report(operation, kind, message, place)
            elif is_json(media_type) or not any(each.media_type == media_type for each in declared.contents):
                resolved = self._spec.schemas.resolve(schema)
                if (resolved.properties or resolved.items) and response.status != 204:
                    what = (media_type[:60] or "text") if response.size else "nothing"
                    self._report(operation, "wrong-body", f"answered with {what}, where the spec says JSON")

    async def _check_failure(self, operation: Operation, binding: Binding, response: ApiResponse) -> None:
        status = response.status
        is_guess = not binding.is_sure or any(self._arguments.attempts(operation))
        # With no arguments except known ids, a guessed value cannot be the cause of a 404.
        is_known = binding.is_sure and not any(next(self._arguments.attempts(operation)).values())
        is_documented = response_for(operation, status) is not None
        # A 405 from the router has an Allow header without this method. A handler may return 405 for other reasons.
        allowed = response.headers.get("allow", operation.method)
        is_refused = status in (410, 501) or (status == 405 and operation.method not in allowed)
        if is_refused and not any(each.status == str(status) for each in operation.responses):
            self._report(operation, "vanished-route", f"answered {status}")
        elif status == 404 and is_known and await self._is_gone(operation, binding, response):
            self._report(operation, "vanished-route", "answered 404")
        elif is_guess and status < 500:
            raise _Skip(f"It answered {status} to a request with guessed values.")
        elif not is_documented:
            self._check_answer(operation, response)
        else:
            raise _Skip(f"It answered {status}, as the spec allows. {response.note}".strip())

    async def _is_gone(self, operation: Operation, binding: Binding, response: ApiResponse) -> bool:
        """Whether a 404 means that the route no longer exists, rather than that the resource is missing."""
        shape = wire_path(operation.template).rstrip("/")
        if binding.values:
            made_up = (*binding.values[:-1], _unlike(binding.values[-1]))
            gist = partial(_gist, values=(*binding.values, made_up[-1]))
            parent = self._answered.get(("GET", shape[: shape.rindex("{}") + 2]))
            with suppress(_Skip):
                # An existing route looks up its ids, so it responds differently to a real id and an invented one.
                if gist(await self._call(operation, made_up)) != gist(response):
                    return False
                if (
                    parent
                    and (other := await self._call(parent, made_up)).status == 404
                    and gist(other) != gist(response)
                ):
                    return True
        # A resource that was just listed must exist.
        return shape.endswith("{}") or self._gives_list(operation) or not response_for(operation, 404)

    def _gives_list(self, operation: Operation) -> bool:
        """An empty collection returns an empty list, not a 404."""
        contents = operation.success.contents if operation.success else ()
        return any(self._spec.schemas.resolve(each.schema).items for each in contents)

    async def _call(self, operation: Operation, values: tuple[Any, ...]) -> ApiResponse:
        params = dict(zip(TEMPLATE.findall(operation.template), values, strict=True))
        options = {"method": operation.method, "path": operation.template, "params": params}
        least, *fuller = self._arguments.attempts(operation)
        response = await self._send(operation, options | least)
        for arguments in fuller if response.status in _BAD_BODY else ():
            with suppress(_Skip):
                response = await self._send(operation, options | arguments)
        return response

    async def _send(self, operation: Operation, options: dict[str, Any]) -> ApiResponse:
        if self._requests >= self._settings.live_max_requests:
            self._stopped = f"The limit of {self._requests} requests (live_max_requests) was reached."
        if self._stopped:
            raise _Skip(self._stopped)
        try:
            prepared = self._gateway.prepare(self._trail.caller, self._api, options)
        except SpecseekError as error:
            raise _Skip(str(error)) from None
        if prepared.is_write or prepared.operation.route != operation.route or prepared.decision.policy != "allow":
            raise _Skip(prepared.decision.reason if prepared.decision.policy != "allow" else "It may change something.")
        await asyncio.sleep(self._next_turn - time.monotonic())
        self._next_turn = time.monotonic() + 1 / self._settings.live_requests_per_second
        self._requests += 1
        try:
            response = await self._gateway.send(prepared, self._trail, max_mb=_MAX_MB)
        except SpecseekError as error:
            self._failures += 1
            if self._failures >= _MOST_FAILURES_IN_A_ROW or isinstance(error, BusyError):
                self._stopped = str(error)
            raise _Skip(str(error)) from None
        self._failures = 0
        response = replace(response, body=with_doubles(response.body))
        if response.status == 429:
            self._stopped = "The API answered 429, so no more requests were sent. Lower live_requests_per_second."
            raise _Skip(self._stopped)
        return response

    def _report(self, operation: Operation, kind: DriftKind, message: str, place: str = "") -> None:
        # Drift in a shared schema has one fingerprint, for all the operations that return the schema.
        owner = "" if place.startswith("schema ") else wire_path(f"{operation.method} {operation.template}")
        fingerprint = fingerprint_of(self._api, kind, owner, place, message)
        known = self._drift.get(fingerprint) or Drift(kind, place or operation.route, message, (), fingerprint)
        self._drift[fingerprint] = replace(known, operations=tuple(sorted({*known.operations, operation.route})))


def _unlike(value: Any) -> Any:
    """An id of the same format that is unlikely to exist."""
    return 2**31 - 2 if isinstance(value, int) else re.sub(r"\w{1,6}$", lambda end: "9" * len(end[0]), value)


def _gist(response: ApiResponse, values: tuple[Any, ...]) -> tuple[int, str]:
    """A response without the parts that vary: the ids from the request, timestamps and request ids."""
    ids = "|".join(rf"\b{re.escape(str(value))}\b" for value in values)
    return response.status, re.sub(rf"{ids}|\b[a-f]*\d\w*", "", repr(response.body)[:2000])
