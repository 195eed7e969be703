"""A small value that a request may send for a schema.

A spec's own examples are hints and never taken on trust: many break their schema or hold `readOnly` fields. What fits
is kept, and the rest is made up.
"""

import math
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import islice, product
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from specseek.snippets.outline import implied_type
from specseek.snippets.strings import string_fits, string_for
from specseek.snippets.telling import TELLING_FIELDS, Topic, ranked_fields
from specseek.spec import Schema, Schemas

if TYPE_CHECKING:
    from specseek.spec import SchemaChecker

_MAX_STEPS = 600  # a step is a value, or 20 characters of one
_MAX_DEPTH = 12
_MAX_ALTERNATIVES = 6
_MAX_HINT_CHARS = 200
_OPTIONAL_FIELDS = 8  # how many are taken over from the spec's example
_SHOWN_DEPTH = 2  # down to here, an object without required fields still gets one
_KINDS: dict[type, str] = {
    bool: "boolean",
    dict: "object",
    float: "number",
    int: "integer",
    list: "array",
    str: "string",
}


class Values:
    """Makes the values of one call, within one budget of work."""

    def __init__(self, schemas: Schemas, topic: Topic | None = None) -> None:
        self._schemas = schemas
        self._topic = topic or Topic()
        self._telling = TELLING_FIELDS + 1  # one more, for an envelope around them
        self._steps = _MAX_STEPS
        self._optional = _OPTIONAL_FIELDS

    def of(self, written: Schema, name: str, hints: Sequence[Any] = (), depth: int = 0) -> Any:
        schema = self._schemas.resolve(written)
        self._steps -= 1
        hints = [hint for hint in (*hints[:3], *schema.examples[:3], schema.default) if type(hint) in _KINDS]
        if schema.enum:
            return _member(schema, hints)
        if depth > _MAX_DEPTH or self._steps < 0:
            return {}
        if schema.one_of or schema.any_of:
            return self._alternative(written, schema, name, hints, depth)
        match _kind(schema, hints):
            case "object":
                return self._object(schema, next((hint for hint in hints if isinstance(hint, dict)), {}), depth)
            case "array":
                return self._array(schema, name, hints, depth)
            case "integer" | "number" as kind:
                return _number(schema, hints, whole=kind == "integer")
            case "boolean":
                return next((hint for hint in hints if isinstance(hint, bool)), False)
            case "null":
                return None
        text = _string(schema, name, hints)
        self._steps -= len(text) // 20
        return text

    def _object(self, schema: Schema, hint: dict[str, Any], depth: int) -> dict[str, Any]:
        properties = schema.properties or {}
        others = schema.additional if isinstance(schema.additional, Schema) else Schema()
        names = [name for name in schema.required[:_MAX_STEPS] if self._is_writable(properties.get(name, others))]
        takes_any = schema.additional is not False and not properties
        for name, value in islice(hint.items(), 40):
            is_known = self._is_wanted(properties[name]) if name in properties else takes_any and len(name) < 80
            if self._optional > 0 and is_known and name not in names and value not in (None, "", [], {}):
                self._optional -= 1
                names.append(name)
        least = min(schema.min_properties or 0, _MAX_STEPS)
        # An empty object would show nothing of how the call is made.
        if len(names) < least or (properties and not names and depth <= _SHOWN_DEPTH):
            names += self._fillers(schema, names, least - len(names), depth)
        if schema.max_properties is not None:
            del names[max(schema.max_properties, 0) :]
        return {
            name: self.of(properties.get(name, others), name, (hint.get(name),), depth + 1)
            for name in names
            if self._steps > 0
        }

    def _fillers(self, schema: Schema, taken: list[str], needed: int, depth: int) -> list[str]:
        """Optional fields: as many as are needed, or else a few that tell."""
        ranked = ranked_fields(schema.properties or {}, self._schemas, self._topic)
        ranked = [(name, is_telling) for name, is_telling in ranked if name not in taken]
        # Fields that depend on one another are safest alone.
        is_roomy = depth <= 1 and not (taken or schema.excluded or schema.dependent_required or schema.condition)
        telling = [name for name, is_telling in ranked if is_telling][: min(self._telling, TELLING_FIELDS) * is_roomy]
        self._telling -= len(telling)
        names = dict.fromkeys([*telling, *(name for name, _ in ranked)])
        if schema.additional is not False:
            names |= dict.fromkeys(f"key{number}" for number in range(1, needed + 1))
        return list(islice(names, max(needed, len(telling), 1)))

    def _array(self, schema: Schema, name: str, hints: list[Any], depth: int) -> list[Any]:
        # Specs often give one item as the example of a list.
        given = next((hint for hint in hints if isinstance(hint, list) and hint), [h for h in hints if h != []][:1])
        count = max(schema.min_items or 0, len(schema.prefix_items), 1 if depth < 6 else 0)
        if given and not isinstance(given[0], dict | list):
            count = max(count, min(len(given), 2))
        values: list[Any] = []
        for position in range(count if schema.max_items is None else min(count, schema.max_items)):
            if self._steps < 0:
                break
            items = (schema.prefix_items[position:] or (schema.items or Schema(),))[0]
            value = self.of(items, name, given[position : position + 1], depth + 1)
            if value in values and position >= max(schema.min_items or 0, len(schema.prefix_items)):
                break
            if value in values and schema.unique_items:
                value = self.of(items, f"{name} {position}", self._others(items, value, values), depth + 1)
            values.append(value)
        return values

    def _others(self, schema: Schema, value: Any, used: list[Any]) -> list[Any]:
        """Hints at a value that is like `value` and not yet `used`."""
        if enum := self._schemas.resolve(schema).enum:
            return [member for member in enum[: len(used) + 1] if member not in used]
        if isinstance(value, str):
            endings = map(str, range(len(used) + 1))
            return [text for ending in endings if (text := value[: -len(ending)] + ending) not in used]
        return [not value] if isinstance(value, bool) else [max(used) + 1] if isinstance(value, int | float) else []

    def _alternative(self, written: Schema, schema: Schema, name: str, hints: list[Any], depth: int) -> Any:
        """A value of one alternative. `oneOf` also needs it to fit no other, which only a validator can tell."""
        options = (schema.one_of or schema.any_of)[:_MAX_ALTERNATIVES]
        resolved = [self._schemas.resolve(option) for option in options]
        rest = replace(schema, one_of=(), any_of=schema.any_of if schema.one_of else (), examples=(), default=UNSET)
        shares = replace(rest, title="", description="", discriminator=None) != Schema()
        kinds = [kind.replace("integer", "number") for option in resolved for kind in option.types or ("any", "any")]
        may_overlap = len(schema.one_of) > 1 and len(set(kinds)) < len(kinds)
        order, tried = sorted(range(len(options)), key=lambda at: _misfit(resolved[at], hints)), []
        # Optional fields may be what makes two alternatives fit, so the second round goes without.
        for allowance, position in product(((self._optional, self._telling), (0, 0)), order):
            self._optional, self._telling = allowance
            self._steps -= 5  # also ends a union that holds itself
            merged = self._schemas.resolve(Schema(all_of=(resolved[position], rest))) if shares else resolved[position]
            tagged = _tagged(schema, options[position], merged, hints)
            tried.append(self.of(merged, name, tagged, depth))
            if not may_overlap or not _checker(self._schemas).problems(written, tried[-1], side="request"):
                return tried[-1]
        return tried[0]

    def _is_writable(self, schema: Schema) -> bool:
        return not self._schemas.resolve(schema).read_only

    def _is_wanted(self, schema: Schema) -> bool:
        resolved = self._schemas.resolve(schema)
        return not (resolved.read_only or resolved.deprecated)


@lru_cache(maxsize=8)
def _checker(schemas: Schemas) -> "SchemaChecker":
    from specseek.spec import SchemaChecker

    return SchemaChecker(schemas, strict=True)


def _misfit(option: Schema, hints: list[Any]) -> tuple[int, ...]:
    """Sorts alternatives: the one that the example was written for first, null and the empty string last."""
    hint = hints[0] if hints else None
    is_empty = option.types == ("null",) or option.enum in ((None,), ("",))
    if hint is None:
        return is_empty, option.deprecated
    if isinstance(hint, dict):
        missing = sum(name not in hint for name in option.required)
        return is_empty, _kind(option, hints) != "object", missing, -len(hint.keys() & (option.properties or {}).keys())
    return is_empty, _kind(option, hints) != _KINDS[type(hint)], option.enum is not None and hint not in option.enum


def _tagged(union: Schema, option: Schema, merged: Schema, hints: list[Any]) -> list[Any]:
    """The hints, with the discriminator's value that names `option`."""
    if not (union.discriminator and option.ref):
        return hints
    tag = next((tag for tag, ref in union.discriminator.mapping.items() if ref == option.ref), None)
    hint = next((hint for hint in (*hints, *merged.examples) if isinstance(hint, dict)), {})
    return [hint | {union.discriminator.property_name: tag or option.ref.rpartition("/")[2]}]


def _kind(schema: Schema, hints: list[Any]) -> str:
    hinted = _KINDS[type(hints[0])] if hints else "string"
    if not schema.types:
        return hinted if (implied := implied_type(schema)) == "any" else implied
    if hints and hinted in schema.types:
        return hinted
    return next((kind for kind in schema.types if kind != "null"), "null")


def _member(schema: Schema, hints: list[Any]) -> Any:
    members = schema.enum or ()
    kinds = {*schema.types, "integer"} if "number" in schema.types else schema.types or _KINDS.values()
    # An enum that comes from Protocol Buffers starts with a value that stands for none.
    others = sorted(members[:20], key=lambda member: str(member).upper().endswith("UNSPECIFIED"))
    for value in (*[members[members.index(hint)] for hint in hints if hint in members], *others):
        if value != "" and _KINDS.get(type(value)) in kinds:
            return value
    return members[0]


def _string(schema: Schema, name: str, hints: list[Any]) -> str:
    for hint in hints:
        text = str(hint) if type(hint) in (int, float) else hint
        if isinstance(text, str) and 0 < len(text) <= _MAX_HINT_CHARS and string_fits(schema, text):
            return text
    return string_for(schema, name)


def _number(schema: Schema, hints: list[Any], *, whole: bool) -> int | float:
    for value in (*hints, 1):
        try:
            number = msgspec.convert(value, int if whole else int | float, strict=False)
        except msgspec.ValidationError:
            continue
        if _number_fits(schema, number):
            return number
    bounds = (schema.minimum, schema.exclusive_minimum, schema.maximum, schema.exclusive_maximum)
    edges = [edge for edge in bounds if edge is not None and abs(edge) < 1e300] or [1]
    step = Decimal(str(schema.multiple_of or 1))
    multiples = [(math.floor(Decimal(str(edge)) / step) + offset) * step for edge in edges for offset in (0, 1, -1, 2)]
    near = [int(number) if number == int(number) else float(number) for number in multiples]
    near += [*edges, (edges[0] + edges[-1]) / 2]
    return next((n for n in near if _number_fits(schema, n) and (isinstance(n, int) or not whole)), 1)


def _number_fits(schema: Schema, number: float) -> bool:
    return (
        abs(number) < 1e300
        and (schema.minimum is None or number >= schema.minimum)
        and (schema.maximum is None or number <= schema.maximum)
        and (schema.exclusive_minimum is None or number > schema.exclusive_minimum)
        and (schema.exclusive_maximum is None or number < schema.exclusive_maximum)
        and (
            not schema.multiple_of
            or (Decimal(str(number)) / Decimal(str(schema.multiple_of))).as_integer_ratio()[1] == 1
        )
    )
