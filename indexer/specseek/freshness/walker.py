"""Walks two schemas side by side, and works out which operations each difference reaches.

If every `$ref` were inlined, a large spec would have billions of nodes. So each pair of referenced schemas becomes
one `Node`, which is compared once for each context. Afterwards, each node passes its operations on to its children.
"""

import re
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from specseek.freshness import keywords, lifecycle, unions
from specseek.freshness.pairing import Pairing, unordered_text
from specseek.freshness.rules import Context, Finding, Level, Side, judge
from specseek.freshness.shapes import ANYTHING, Shape, Subtypes, identity, lead, lineage, shape_of
from specseek.spec import CLAUSES, Schema, Schemas, clauses_of

_STRING = re.compile(rb'"(?:[^"\\]|\\.)*"')
_REF = re.compile(rb'"ref":(%s)' % _STRING.pattern)
_MAPPING = re.compile(rb'"mapping":\{((?:%s[:,]?)+)\}' % _STRING.pattern)
# field -> its keyword. Adding any of these makes a schema stricter.
_SUBSCHEMAS = {
    "contains": "contains",
    "property_names": "property-names",
    "condition": "if",
    "then": "then",
    "otherwise": "else",
    "excluded": "not",
    "unevaluated_items": "unevaluated-items",
    "unevaluated_properties": "unevaluated-properties",
    "content_schema": "content-schema",
}
_SUBSCHEMA_TABLES = {"pattern_properties": "pattern-property", "dependent_schemas": "dependent-schema"}
_NO_CLAUSES = {field: getattr(ANYTHING, field) for fields in (*CLAUSES, ("also",)) for field in fields}


class Judged(NamedTuple):
    rule: str
    level: Level
    place: str
    message: str
    schema: str


class Node:
    def __init__(self, operations: int = 0) -> None:
        self.operations = operations  # a bit for each operation that reaches this node
        self.found: list[tuple[Judged, Side]] = []
        self.children: set[Node] = set()


class Spot(NamedTuple):
    node: Node
    context: Context
    place: str = ""
    schema: str = ""  # the named schema that `place` starts from, if any
    # Where the walk first entered a merge. A node's key uses it instead of `place`, which grows in a cycle.
    anchor: str = ""

    def report(self, *findings: Finding) -> None:
        for finding in findings:
            judged = Judged(finding.rule, judge(finding, self.context), self.place, finding.message, self.schema)
            self.node.found.append((judged, self.context.side))

    def at(self, step: str, **context: bool) -> "Spot":
        return self._replace(place=self.place + step, context=self.context._replace(**context))  # type: ignore[arg-type]

    def within(self, name: str) -> "Spot":
        return self._replace(place=f"schema {name}", schema=name, anchor="")


class Walker:
    def __init__(self, old: Schemas, new: Schemas) -> None:
        self._schemas = old, new
        self._subtypes = Subtypes(old), Subtypes(new)
        self._touched = _touched_names(old, new)
        self._nodes: dict[Hashable, Node] = {}
        self._roots: list[Node] = []
        self._work: deque[tuple[Schema, Schema, Spot]] = deque()

    def root(self) -> Node:
        """A node for the next operation."""
        self._roots.append(Node(1 << len(self._roots)))
        return self._roots[-1]

    def is_same(self, old: object, new: object) -> bool:
        """Whether two parts of the model are identical, including every schema that they refer to."""
        encoded = msgspec.json.encode(old)
        if encoded != msgspec.json.encode(new):
            return False
        return not self._touched or self._touched.isdisjoint(_names_in(encoded))

    def shapes(self, old: Schema, new: Schema) -> tuple[Shape, Shape]:
        return shape_of(old, self._schemas[0]), shape_of(new, self._schemas[1])

    def walk(self, old: Schema, new: Schema, spot: Spot) -> None:
        if self.is_same(old, new):
            return
        was, now = lead(old), lead(new)
        if was and now and was[1] == now[1]:
            spot = spot.within(now[0] if was[0] == now[0] else f"{was[0]} (now {now[0]})")
            if any(wrapper.read_only if spot.context.side == "request" else wrapper.write_only for wrapper in now[1]):
                spot = spot.at("", unsent=True)
            self._enter((was[0], now[0]), Schema(ref=was[0]), Schema(ref=now[0]), spot)
        elif any(each.ref is not None or each.all_of or each.one_of or each.any_of for each in (old, new)):
            spot = spot._replace(anchor=spot.anchor or spot.place)
            self._enter((identity(old), identity(new), spot.anchor), old, new, spot)
        else:
            self._work.append((old, new, spot))

    def finish(self) -> Iterator[tuple[Judged, Side, int]]:
        """Each difference, with the bits of the operations that it reaches."""
        while self._work:
            self._compare(*self._work.popleft())
        queue, queued = deque(self._roots), set(self._roots)
        while queue:
            queued.remove(node := queue.popleft())
            for child in node.children:
                if node.operations & ~child.operations:
                    child.operations |= node.operations
                    if child not in queued:
                        queued.add(child)
                        queue.append(child)
        for node in (*self._roots, *self._nodes.values()):
            yield from ((judged, side, node.operations) for judged, side in node.found)

    def _enter(self, key: Hashable, old: Schema, new: Schema, spot: Spot) -> None:
        if (node := self._nodes.get((key, spot.context))) is None:
            node = self._nodes[key, spot.context] = Node()
            self._work.append((old, new, spot._replace(node=node)))
        spot.node.children.add(node)

    def _compare(self, old: Schema, new: Schema, spot: Spot) -> None:
        was, now = self.shapes(old, new)
        if bool(was.branches) != bool(now.branches):
            was, now = unions.as_enum(was, self._schemas[0]), unions.as_enum(now, self._schemas[1])
        if not spot.context.in_union:
            _compare_whole(was, now, spot)
        spot = _softened(was.schema, now.schema, spot)
        if bool(was.branches) != bool(now.branches) and not (was.is_open or now.is_open):
            old_branches = unions.as_branches(old, was, self._schemas[0])
            new_branches = unions.as_branches(new, now, self._schemas[1])
            self._compare_branches(old_branches, new_branches, spot)
            spot.report(*_wrapping(was, now, old_branches, new_branches))
            return
        if was.schema.also or now.schema.also:
            was, now = self._compare_clauses(was, now, spot.at("", in_union=False))
        if self._compare_values(was, now, spot):
            inner = spot.at("", in_union=False)
            self._compare_properties(was.schema, now.schema, _Owners(old, new, self._schemas), inner)
            self._compare_children(was.schema, now.schema, inner)
            if was.branches and now.branches:
                old_branches = unions.branches_of(was.branches, self._schemas[0])
                self._compare_branches(old_branches, unions.branches_of(now.branches, self._schemas[1]), spot)
            elif (before := was.schema.discriminator) and (after := now.schema.discriminator):
                # Subtypes that only the discriminator names.
                subtypes = self._subtypes[0].of(old, before), self._subtypes[1].of(new, after)
                pairing = Pairing.of(*(sorted(each.items()) for each in subtypes))
                for first, second in pairing.by(lambda each: each[:1]).by(lambda each: each[1]).pairs:
                    self.walk(Schema(ref=first[1]), Schema(ref=second[1]), spot)

    def _compare_clauses(self, was: Shape, now: Shape, spot: Spot) -> tuple[Shape, Shape]:
        """Pairs and compares conditionals and patterns, which have no order. Returns the shapes without them."""
        for fields in CLAUSES:
            pairing = Pairing.of(clauses_of(was.schema, fields), clauses_of(now.schema, fields)).by(unordered_text)
            pairing = pairing.by(lambda each: each.condition and unordered_text(each.condition)).by(lambda _: True)
            alone = [(each, ANYTHING) for each in pairing.removed] + [(ANYTHING, each) for each in pairing.added]
            for old, new in pairing.pairs + alone:
                self.walk(old, new, spot)
        was, now = (shape._replace(schema=replace(shape.schema, **_NO_CLAUSES)) for shape in (was, now))
        return was, now

    def _compare_values(self, was: Shape, now: Shape, spot: Spot) -> bool:
        """False if the two have so little in common that their parts are not worth listing."""
        old, new = was.schema, now.schema
        if (old.excluded == ANYTHING) != (new.excluded == ANYTHING):
            rule, now_is = ("type-narrowed", "no value") if new.excluded == ANYTHING else ("type-widened", "a value")
            spot.report(Finding(rule, f"{now_is} is now allowed"))
            return False
        # The type beside a union only repeats what its branches say.
        is_repeated = bool(was.branches and now.branches and not (was.types and now.types))
        change = keywords.type_change(was.types, now.types, (old.format, new.format), spot.context.textual)
        if was.is_open != now.is_open and (was.branches or now.branches) and not change:
            rule, names = ("type-narrowed", "any to a union") if was.is_open else ("type-widened", "a union to any")
            change = Finding(rule, f"type changed from {names}")
        if change and not is_repeated:
            spot.report(change)
            if change.rule == "type-changed" or was.is_open or now.is_open:
                return False
        dropped = frozenset[str]()
        if was.types and now.types and not spot.context.textual:
            before, after = ({"number" if name == "integer" else name for name in each.types} for each in (was, now))
            dropped = frozenset(before ^ after)
        spot.report(*keywords.value_changes(old, new, dropped))
        return not dropped & {"object", "array"}

    def _compare_branches(self, old: list[unions.Branch], new: list[unions.Branch], spot: Spot) -> None:
        pairing = unions.pair_branches(old, new, self._schemas)
        for event, unpaired, others in (("removed", pairing.removed, new), ("added", pairing.added, old)):
            bare = [other for other in others if other.holds(other, False)]
            for branch in unpaired:
                if not any(other.holds(branch, spot.context.textual) for other in bare):
                    spot.report(Finding(f"branch-{event}", f"alternative {branch} {event}"))
        for was, now in pairing.pairs:
            self.walk(was.schema, now.schema, spot.at("", in_union=True))

    def _compare_properties(self, old: Schema, new: Schema, owners: "_Owners", spot: Spot) -> None:
        before, after = old.properties or {}, new.properties or {}
        needed_before, needed_after = set(old.required), set(new.required)
        for name in [*{**before, **after}, *sorted((needed_before ^ needed_after) - before.keys() - after.keys())]:
            was, now = before.get(name), after.get(name)
            if was and now and self.is_same(was, now) and (name in needed_before) == (name in needed_after):
                continue
            here = owners.spot("properties", name, spot)
            shapes = self.shapes(was or ANYTHING, now or ANYTHING)
            if was and not now:
                rule = lifecycle.member_rule("property", name in needed_before, "removed")
                _softened(shapes[0].schema, ANYTHING, here).report(lifecycle.removal(rule, shapes[0].schema))
            elif now and not was:
                _softened(ANYTHING, shapes[1].schema, here).report(lifecycle.addition("property", name in needed_after))
            else:
                there = _softened(shapes[0].schema, shapes[1].schema, owners.spot("required", name, spot))
                for finding in lifecycle.requirement_changes("property", name in needed_before, name in needed_after):
                    # A required name that is missing from `properties` is usually a leftover.
                    there.report(finding._replace(at_most="warning") if not was and before and after else finding)
            if was and now:
                if name in needed_before and name in needed_after and spot.context.side == "request":
                    here.report(*_duty_changes(shapes[0].schema, shapes[1].schema))
                self.walk(was, now, here)

    def _compare_children(self, old: Schema, new: Schema, spot: Spot) -> None:
        if old.items or new.items:
            self.walk(old.items or ANYTHING, new.items or ANYTHING, spot.at("[]"))
        if (old.additional is False) != (new.additional is False):
            state = "forbidden" if new.additional is False else "allowed"
            spot.report(Finding(f"additional-properties-{state}", f"other properties are now {state}"))
        elif isinstance(old.additional, Schema) or isinstance(new.additional, Schema):
            was, now = (each if isinstance(each, Schema) else ANYTHING for each in (old.additional, new.additional))
            self.walk(was, now, spot.at(".*"))
        if len(old.prefix_items) != len(new.prefix_items):
            lengths = f"from {len(old.prefix_items)} to {len(new.prefix_items)}"
            spot.report(Finding("tuple-length-changed", f"the number of prefixItems changed {lengths}"))
        for at, (was, now) in enumerate(zip(old.prefix_items, new.prefix_items, strict=False)):
            self.walk(was, now, spot.at(f"[{at}]"))
        for field, keyword in _SUBSCHEMAS.items():
            self._compare_optional(getattr(old, field), getattr(new, field), keyword, "", spot)
        for field, keyword in _SUBSCHEMA_TABLES.items():
            before, after = getattr(old, field) or {}, getattr(new, field) or {}
            for key in {**before, **after}:
                self._compare_optional(before.get(key), after.get(key), keyword, key, spot)

    def _compare_optional(self, old: Schema | None, new: Schema | None, keyword: str, key: str, spot: Spot) -> None:
        if old and new:
            inverted = spot.context.inverted or keyword in ("if", "not")
            self.walk(old, new, spot.at(f"<{key or keyword}>", inverted=inverted))
        elif old or new:
            spot.report(*keywords.presence_changes(keyword, bool(old), bool(new), key))


class _Owners:
    """Attributes inherited parts to the named schema that declares them, so that a change is listed once."""

    def __init__(self, old: Schema, new: Schema, schemas: tuple[Schemas, Schemas]) -> None:
        self._lineages = [list(lineage(each, named)) for each, named in zip((old, new), schemas, strict=True)]

    def spot(self, field: str, name: str, spot: Spot) -> Spot:
        owners = {owner for parts in self._lineages for owner, part in parts if name in (getattr(part, field) or ())}
        owner = owners.pop() if len(owners) == 1 else ""
        if owner and all(any(owner == each for each, _ in parts) for parts in self._lineages):
            spot = spot.within(owner)
        return spot.at(f".{name}")


def _softened(old: Schema, new: Schema, spot: Spot) -> Spot:
    flag = "read_only" if spot.context.side == "request" else "write_only"
    unsent = spot.context.unsent or getattr(old, flag) or getattr(new, flag)
    unstable = spot.context.unstable or lifecycle.is_unstable(old.stability)
    return spot.at("", unsent=unsent, unstable=unstable) if unsent or unstable else spot


def _compare_whole(was: Shape, now: Shape, spot: Spot) -> None:
    """The constraints that apply to a value whichever branch it matches."""
    old, new = was.schema, now.schema
    spot.report(*lifecycle.stability_changes(old.stability, new.stability))
    for flag, before, after in (("read", old.read_only, new.read_only), ("write", old.write_only, new.write_only)):
        if before != after:
            state = "became" if after else "no longer"
            spot.report(Finding(f"{state.replace(' ', '-')}-{flag}-only", f"{state} {flag}-only"))
    spot = _softened(old, new, spot)
    spot.report(*lifecycle.deprecation_changes(old, new), *keywords.default_changes(old.default, new.default))
    if was.nullable != now.nullable and (was.types or was.branches) and (now.types or now.branches):
        state = "became" if now.nullable else "no longer"
        spot.report(Finding(f"{state.replace(' ', '-')}-nullable", f"{state} nullable"))


def _duty_changes(old: Schema, new: Schema) -> Iterator[Finding]:
    """A required property need not be sent while it is read-only."""
    if old.read_only != new.read_only:
        state = "no longer" if new.read_only else "now"
        yield Finding(f"property-{state.replace(' ', '-')}-needed-in-requests", f"a request {state} has to hold it")


def _wrapping(was: Shape, now: Shape, old: list[unions.Branch], new: list[unions.Branch]) -> Iterator[Finding]:
    """`oneOf` rejects a value that matches two branches, so wrapping an object in it can reject valid values."""
    union, plain, branches = (now, was, new) if now.branches else (was, now, old)
    objects = sum(keywords.covers(branch.shape.types, plain.types) for branch in branches)
    if union.exclusive and plain.types == {"object"} and objects > 1 and not union.schema.discriminator:
        state = "wrapped" if now.branches else "no longer wrapped"
        yield Finding(f"{state.replace(' ', '-')}-in-one-of", f"{state} in a oneOf of objects")


def _touched_names(old: Schemas, new: Schemas) -> set[bytes]:
    """The JSON-encoded names of the schemas that differ, or that refer to a schema that differs."""
    before, after = _encoded(old.named), _encoded(new.named)
    touched = {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}
    users = defaultdict(list)
    for name in before.keys() - touched:
        for target in _names_in(before[name]):
            users[target].append(name)
    stack = list(touched)
    while stack:
        fresh = set(users.pop(stack.pop(), ())) - touched
        touched |= fresh
        stack += fresh
    return touched


def _names_in(encoded: bytes) -> list[bytes]:
    """The schemas that refs and discriminators name. Scanning JSON is many times quicker than walking the model."""
    return _REF.findall(encoded) + [
        name for table in _MAPPING.findall(encoded) for name in _STRING.findall(table)[1::2]
    ]


def _encoded(named: Mapping[str, Schema]) -> dict[bytes, bytes]:
    return {msgspec.json.encode(name): msgspec.json.encode(schema) for name, schema in named.items()}
