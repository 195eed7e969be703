"""Compares two specs, operation by operation."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from specseek.freshness import lifecycle
from specseek.freshness.changes import Change, Diff, fingerprint_of, unresolved_ref
from specseek.freshness.messages import compare_messages
from specseek.freshness.pairing import Pairing, unordered_text
from specseek.freshness.rules import LEVELS, Context, Finding, Side
from specseek.freshness.walker import Judged, Spot, Walker
from specseek.spec import TEMPLATE, Operation, SecurityScheme, Source, Spec, SpecInfo, server_urls

_Access = dict[str, frozenset[str]]  # one way to authenticate: credential -> the scopes that it needs
_WHOLE = "operation"
_NOWHERE = Source("")  # a relative server stays relative, wherever the spec was read from


def diff_specs(old: Spec, new: Spec) -> Diff:
    if old is new:
        return Diff([*_unresolved_refs(old.info, new.info)])
    comparison = _Comparison(old, new)
    comparison.add(old.operations, new.operations, "", ("request", "response"))
    # The API sends a webhook's request, and the client answers it.
    comparison.add(old.info.webhooks, new.info.webhooks, "webhook ", ("response", "request"))
    return Diff([*_unresolved_refs(old.info, new.info), *comparison.changes()])


def pair_operations(old: Sequence[Operation], new: Sequence[Operation]) -> Pairing[Operation]:
    pairing = Pairing.of(old, new).by(lambda each: each.route).by(_wire_route).by(_full_route)
    pairing = pairing.by(lambda each: each.operation_id, if_unique=True)
    return pairing.by(lambda each: each.summary and (each.method, each.summary), if_unique=True)


def say_the_same(old: Spec, new: Spec) -> bool:
    """Compares everything that an index uses, and ignores order and where the specs came from."""

    def parts(spec: Spec) -> list[object]:
        info = replace(spec.info, source=_NOWHERE, dialect="", files=(), warnings=(), broken_refs={})
        return [info, *spec.operations, *({name: schema} for name, schema in spec.schemas.named.items())]

    # Most parts are identical even in their order, which is much quicker to check.
    rest = Pairing.of(parts(old), parts(new)).by(msgspec.json.encode)
    return unordered_text(rest.removed) == unordered_text(rest.added)


def _unresolved_refs(old: SpecInfo, new: SpecInfo) -> Iterator[Change]:
    """If both sides have identical files, only a ref to an unread file can hide a change."""
    is_same = [file.sha256 for file in old.files] == [file.sha256 for file in new.files]
    has_unread = not all(file.sha256 for file in new.files)
    for ref, is_denied in sorted((old.broken_refs | new.broken_refs).items()):
        if is_denied or not is_same or (has_unread and not ref.startswith("#")):
            yield unresolved_ref(ref, is_denied)


class _Comparison:
    def __init__(self, old: Spec, new: Spec) -> None:
        self._old, self._new = old.info, new.info
        self._walker = Walker(old.schemas, new.schemas)
        self._routes: list[str] = []  # in the order of the operations' bits in `Node.operations`

    def add(self, old: Sequence[Operation], new: Sequence[Operation], prefix: str, sides: tuple[Side, Side]) -> None:
        pairing = pair_operations(old, new)
        for gone in pairing.removed:
            self._start(prefix, gone, sides[0]).at(_WHOLE).report(lifecycle.removal("operation-removed", gone))
        for added in pairing.added:
            self._start(prefix, added, sides[0]).at(_WHOLE).report(Finding("operation-added", "added"))
        for was, now in pairing.pairs:
            spot = self._start(prefix, was, sides[0])
            spot.at(_WHOLE).report(*_security_changes(was, now, self._old, self._new))
            if not self._walker.is_same(was, now):
                spot.at(_WHOLE).report(*_own_changes(was, now))
                response = spot._replace(context=spot.context._replace(side=sides[1]))
                compare_messages(was, now, self._walker, spot, response)
                self.add(was.callbacks, now.callbacks, f"callback of {was.route}: ", sides[::-1])

    def changes(self) -> list[Change]:
        reach: dict[Judged, int] = defaultdict(int)
        sides: dict[Judged, set[Side]] = defaultdict(set)
        for judged, side, operations in self._walker.finish():
            reach[judged] |= operations
            sides[judged].add(side)
        routes: dict[int, tuple[str, ...]] = {}
        changes: list[Change] = []
        for judged, bits in reach.items():
            if bits not in routes:
                routes[bits] = tuple(sorted(self._reached(bits), key=lambda route: route.split(" ")[::-1]))
            changes += _listed(judged, tuple(sorted(sides[judged])), routes[bits])
        return sorted(changes, key=lambda each: (-LEVELS.index(each.level), each.place, each.id, each.message))

    def _start(self, prefix: str, operation: Operation, side: Side) -> Spot:
        self._routes.append(prefix + operation.route)
        return Spot(self._walker.root(), Context(side, unstable=lifecycle.is_unstable(operation.stability)))

    def _reached(self, bits: int) -> Iterator[str]:
        digits, at = f"{bits:b}"[::-1], -1
        while (at := digits.find("1", at + 1)) >= 0:
            yield self._routes[at]


def _listed(judged: Judged, sides: tuple[Side, ...], operations: tuple[str, ...]) -> Iterator[Change]:
    """The same change in many operations is one change. Each added or removed operation is a separate change."""
    rule, level, place, message, schema = judged
    is_own = rule in ("operation-added", "operation-removed", "operation-moved")
    for group in [(each,) for each in operations] if is_own else [operations]:
        where = group[0] if is_own else place
        # A change in a shared schema keeps its fingerprint when more operations start to use the schema.
        fingerprint = fingerprint_of(rule, where, message, *(() if schema else group))
        yield Change(rule, level, where, message, schema, () if place == _WHOLE else sides, group, fingerprint)


def _wire_route(operation: Operation) -> tuple[str, str]:
    return operation.method, TEMPLATE.sub("{}", operation.template)


def _full_route(operation: Operation) -> tuple[str, str]:
    """A prefix may move between the server's URL and the path without changing the request."""
    method, path = _wire_route(operation)
    urls = server_urls(operation.servers, _NOWHERE)
    return method, (urls[0] if urls else "") + path


def _own_changes(old: Operation, new: Operation) -> Iterator[Finding]:
    is_same_url = _full_route(old) == _full_route(new)
    if is_moved := _wire_route(old) != _wire_route(new):
        yield Finding("operation-moved", f"moved to {new.route}", "info" if is_same_url else "breaking")
    if not (is_moved and is_same_url):
        yield from _server_changes(*(set(server_urls(each.servers, _NOWHERE)) for each in (old, new)))
    yield from lifecycle.deprecation_changes(old, new)
    yield from lifecycle.stability_changes(old.stability, new.stability)
    if old.operation_id != new.operation_id:
        names = f"from {old.operation_id or 'none'} to {new.operation_id or 'none'}"
        yield Finding("operation-id-changed", f"operationId changed {names}")
    for field in ("summary", "description"):
        if getattr(old, field).split() != getattr(new, field).split():
            yield Finding(f"{field}-changed", f"{field} changed")
    if set(old.tags) != set(new.tags):
        yield Finding("tags-changed", "tags changed")


def _server_changes(before: set[str], after: set[str]) -> Iterator[Finding]:
    """A changed base path breaks clients. A changed host is only a warning, since clients usually configure it."""
    if not (before and after):  # a spec without servers has the server "/"
        before, after = before - {""}, after - {""}
    offered = [_host_and_path(url) for url in after]
    for url in before - after:
        host, path = _host_and_path(url)
        on_its_host = {other for other_host, other in offered if other_host == host}
        if on_its_host or not (host or after):
            has_moved = path not in on_its_host
        else:  # one of several hosts may be removed, such as a sandbox, while the others keep their paths
            has_moved = bool(after) and _paths(before).isdisjoint(_paths(after))
        yield Finding("server-removed", f"server {url or '/'} removed", "breaking" if has_moved else "warning")
    yield from (Finding("server-added", f"server {url or '/'} added") for url in after - before)


def _host_and_path(url: str) -> tuple[str, str]:
    """Not `urlsplit`, which rejects some hosts that contain a variable."""
    _, sign, rest = url.partition("://")
    host, _, path = rest.partition("/") if sign else ("", "", url)
    return host.lower(), path.strip("/")


def _paths(urls: set[str]) -> set[str]:
    return {_host_and_path(url)[1] for url in urls}


def _security_changes(old: Operation, new: Operation, old_info: SpecInfo, new_info: SpecInfo) -> Iterator[Finding]:
    if old.security == new.security and old_info.security_schemes == new_info.security_schemes:
        return
    before, after = _ways_in(old, old_info), _ways_in(new, new_info)
    for rule, ways, others in (("tightened", before, after), ("loosened", after, before)):
        for words, way in ways.items():
            if not any(_suffices(way, other) for other in others.values()):
                needs = f"; it needs {' or '.join(sorted(after))}"
                verdict = f"is no longer enough{needs}" if rule == "tightened" else "is now enough"
                yield Finding(f"security-{rule}", f"{words} {verdict}")
    for name in {name for way in old.security for name in way} & {name for way in new.security for name in way}:
        was, now = old_info.security_schemes.get(name), new_info.security_schemes.get(name)
        if was and now and was.token_url and now.token_url and was.token_url != now.token_url:
            yield Finding("token-url-changed", f"{name} now takes tokens from {now.token_url}, not {was.token_url}")


def _ways_in(operation: Operation, info: SpecInfo) -> dict[str, _Access]:
    """Keyed by description. A scheme is identified by what it sends, so renaming it is not a change."""
    ways = {}
    for requirement in operation.security or ({},):
        way: _Access = {}
        for name, scopes in requirement.items():
            wire = _on_the_wire(info.security_schemes[name]) if name in info.security_schemes else name
            way[wire] = way.get(wire, frozenset()).union(scopes)
        words = (f"{wire} ({', '.join(sorted(scopes))})" if scopes else wire for wire, scopes in way.items())
        ways[" with ".join(sorted(words)) or "no credential"] = way
    return ways


def _on_the_wire(scheme: SecurityScheme) -> str:
    name = scheme.name.lower() if scheme.location == "header" else scheme.name
    return " ".join(filter(None, (scheme.type, scheme.scheme, scheme.location, name)))


def _suffices(held: _Access, needed: _Access) -> bool:
    return all(scheme in held and scopes <= held[scheme] for scheme, scopes in needed.items())
