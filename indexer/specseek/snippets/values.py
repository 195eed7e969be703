"""A small valid request value for a schema.

A spec's examples are only hints, because many break their schema or contain `readOnly` fields. Their valid parts are
kept, and the rest is generated.
"""

import math
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import islice, product
from typing import TYPE_CHECKING, Any, cast

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from specseek.snippets.alternatives import best_options, fixed_fields, may_overlap, misfit, tagged_options, tags_of
from specseek.snippets.focus import Target, Targets, within
from specseek.snippets.optional_fields import TELLING_FIELDS, Topic, ranked_fields
from specseek.snippets.shapes import KINDS, kind_of
from specseek.snippets.strings import string_fits, string_for
from specseek.spec import ANYTHING, Schema, Schemas, with_subtypes

if TYPE_CHECKING:
    from specseek.spec import SchemaChecker

_MAX_STEPS = 600  # a step is a value, or 20 characters of one
_MAX_DEPTH = 12
_MAX_ALTERNATIVES = 6
_MAX_HINT_CHARS = 200
_MAX_WHOLE_CHARS = 600  # for a string that is the whole body or parameter
_ANY_KEY = "KEY"
_OPTIONAL_FIELDS = 8  # how many are copied from the spec's example
_SHOWN_DEPTH = 2  # down to this depth, an object with no required field still gets a field


class Values:
    """Generates the values of one call, within one budget of work.

    Lean values have only what is required or in focus. `record_id` names the required id field: an object with only
    that field counts as empty.
    """

    def __init__(
        self, schemas: Schemas, topic: Topic | None = None, *, is_lean: bool = False, record_id: str = ""
    ) -> None:
        self._schemas = schemas
        self._topic = topic or Topic()
        self._is_focused = is_lean
        self._is_lean = is_lean  # turned off inside an object that is itself in focus
        self._record_id = record_id
        self._telling = 0 if is_lean else TELLING_FIELDS + 1  # one more, for an envelope around them
        self._steps = _MAX_STEPS
        self._optional = _OPTIONAL_FIELDS
        self._needs_check = False

    def focused(self, written: Schema, name: str, hints: Sequence[Any], targets: Targets, *, is_optional: bool) -> Any:
        """A value that sets the targets. If the schema does not allow all of them together, the better ones are kept.

        Returns `UNSET` for an optional value that cannot be made valid.
        """

        def attempt(chosen: Targets) -> tuple[Any, bool]:
            self._steps, self._optional, self._needs_check = _MAX_STEPS, _OPTIONAL_FIELDS, False
            value = self.of(written, name, hints, 0, chosen)
            return value, not (self._needs_check and self._problems(written, value))

        value, is_valid = attempt(targets)
        if is_valid:
            return value
        kept: Targets = ()
        for target in targets if len(targets) > 1 else ():
            if (tried := attempt((*kept, target)))[1]:
                value, kept = tried[0], (*kept, target)
        if kept or is_optional:
            return value if kept else UNSET
        return tried[0] if (tried := attempt(()))[1] else value

    def of(self, written: Schema, name: str, hints: Sequence[Any] = (), depth: int = 0, targets: Targets = ()) -> Any:
        schema = with_subtypes(written, self._schemas)
        self._steps -= 1
        hints = [hint for hint in (*hints[:3], *schema.examples[:3], schema.default) if type(hint) in KINDS]
        if targets and not schema.enum and isinstance(schema.default, str) and hints[-1:] == [schema.default]:
            hints.pop()  # the default could be mistaken for the requested value
        if self._is_focused and _has_further_rules(schema):
            self._needs_check = True
        if schema.enum:
            member = _member(schema, [*_wishes(targets), *hints] if targets else hints)
            # No value is valid if the enum's values do not have the schema's type.
            self._needs_check |= bool(schema.types) and KINDS.get(type(member)) not in schema.types
            return member
        if depth > _MAX_DEPTH or self._steps < 0:
            self._needs_check = True
            return [] if "array" in schema.types else {}
        if schema.one_of or schema.any_of:
            return self._alternative(written, schema, name, hints, depth, targets)
        leading = [*_wishes(targets), *hints] if targets else hints
        # If a field inside is in focus, make an object or a list, even if the schema allows other types.
        kind = kind_of(schema, [{} if schema.properties else []] if any(each.path for each in targets) else leading)
        if kind == "object":
            hint = next((hint for hint in hints if isinstance(hint, dict)), {})
            return (
                self._lean_object(schema, hint, depth, targets) if self._is_lean else self._object(schema, hint, depth)
            )
        if kind == "array":
            return self._array(schema, name, hints, depth, targets)
        return self._scalar(kind, schema, name, leading, depth)

    def _scalar(self, kind: str, schema: Schema, name: str, hints: list[Any], depth: int) -> Any:
        match kind:
            case "integer" | "number":
                return _number(schema, hints, whole=kind == "integer")
            case "boolean":
                return next((hint for hint in hints if isinstance(hint, bool)), False)
            case "null":
                return None
        text = _string(schema, name, hints, _MAX_HINT_CHARS if depth else _MAX_WHOLE_CHARS)
        self._steps -= len(text) // 20
        if self._is_focused and schema.pattern and not string_fits(schema, text):
            self._needs_check = True
        return text

    def _object(self, schema: Schema, hint: dict[str, Any], depth: int) -> dict[str, Any]:
        properties = schema.properties or {}
        names = self._required(schema)
        takes_any = schema.additional is not False and not properties
        for name, value in islice(hint.items(), 40):
            is_known = self._is_wanted(properties[name]) if name in properties else takes_any and len(name) < 80
            if self._optional > 0 and is_known and name not in names and value not in (None, "", [], {}):
                self._optional -= 1
                names.append(name)
        least = min(schema.min_properties or 0, _MAX_STEPS)
        # An empty object would not show how to make the call.
        if len(names) < least or (properties and names in ([], [self._record_id]) and depth <= _SHOWN_DEPTH):
            names += self._fillers(schema, names, least - len(names), depth)
        return self._fields(schema, names, hint, depth, ())

    def _lean_object(self, schema: Schema, hint: dict[str, Any], depth: int, targets: Targets) -> dict[str, Any]:
        properties = schema.properties or {}
        inner = tuple([target for target in targets if target.path])
        if targets and not inner:  # the object itself is in focus, so give it some fields
            self._is_lean = False
            value = self._object(schema, hint, depth)
            self._is_lean = True
            if value or properties or schema.additional is False or schema.max_properties == 0:
                return value
            return {
                _ANY_KEY: self.of(
                    _others_of(schema), "value", (), depth + 1, targets if schema.additional is not True else ()
                )
            }
        if inner and not properties and isinstance(schema.additional, Schema):
            key = next(iter(hint), _ANY_KEY)
            return self._lean_object(schema, hint, depth, ()) | {
                key: self.of(schema.additional, key, (hint.get(key),), depth + 1, inner)
            }
        wanted = [name for (name, *_), _, _ in inner if name in properties and self._is_writable(properties[name])]
        names = list(dict.fromkeys([*wanted, *self._required(schema), *self._topic.said_to_be_required(properties)]))
        for name in names if schema.dependent_required else ():
            names += [other for other in (schema.dependent_required or {}).get(name, ()) if other not in names]
        if (missing := min(schema.min_properties or 0, _MAX_STEPS) - len(names)) > 0:
            names += self._fillers(schema, names, missing, depth)
        value = self._fields(schema, names, hint, depth, inner)
        if schema.condition and (
            branch := schema.otherwise if self._problems(schema.condition, value) else schema.then
        ):
            merged = Schema(all_of=(replace(schema, condition=None, then=None, otherwise=None), branch))
            return cast(dict[str, Any], self.of(merged, "", (value,), depth + 1, inner))
        return value

    def _required(self, schema: Schema) -> list[str]:
        properties, others = schema.properties or {}, _others_of(schema)
        return [name for name in schema.required[:_MAX_STEPS] if self._is_writable(properties.get(name, others))]

    def _fields(
        self, schema: Schema, names: list[str], hint: dict[str, Any], depth: int, targets: Targets
    ) -> dict[str, Any]:
        properties, others = schema.properties or {}, _others_of(schema)
        fields = {}
        for name in names if schema.max_properties is None else names[: max(schema.max_properties, 0)]:
            if self._steps > 0:
                inner = targets and within(targets, name)
                # Reset the depth on the way to a field in focus, so that a deep field is expanded as far as any.
                fields[name] = self.of(
                    properties.get(name, others), name, (hint.get(name),), 1 if inner else depth + 1, inner
                )
        return fields

    def _fillers(self, schema: Schema, taken: list[str], needed: int, depth: int) -> list[str]:
        """Optional fields: as many as the schema needs, or else a few informative ones."""
        ranked = ranked_fields(schema.properties or {}, self._schemas, self._topic)
        ranked = [(name, is_telling) for name, is_telling in ranked if name not in taken]
        # If fields may depend on one another, add as few as possible.
        is_roomy = depth <= 1 and not (
            set(taken) - {self._record_id} or schema.excluded or schema.dependent_required or schema.condition
        )
        telling = [name for name, is_telling in ranked if is_telling][: min(self._telling, TELLING_FIELDS) * is_roomy]
        self._telling -= len(telling)
        names = dict.fromkeys([*telling, *(name for name, _ in ranked)])
        if schema.additional is not False:
            names |= dict.fromkeys(f"key{number}" for number in range(1, needed + 1))
        return list(islice(names, max(needed, len(telling), 1)))

    def _array(self, schema: Schema, name: str, hints: list[Any], depth: int, targets: Targets) -> list[Any]:
        # Specs often give one item as the example of a list.
        given = next((hint for hint in hints if isinstance(hint, list) and hint), [h for h in hints if h != []][:1])
        count = max(schema.min_items or 0, len(schema.prefix_items), 1 if depth < 6 else 0)
        wished = [(target,) for target in targets if _wishes((target,))]  # one item for each requested value
        if wished or (given and not isinstance(given[0], dict | list)):
            count = max(count, len(wished) or min(len(given), 2))
        values: list[Any] = []
        for position in range(count if schema.max_items is None else min(count, schema.max_items)):
            if self._steps < 0:
                break
            items = (schema.prefix_items[position:] or (schema.items or Schema(),))[0]
            value = self.of(
                items, name, given[position : position + 1], depth + 1, (wished[position:] or (targets,))[0]
            )
            if value in values and position >= max(schema.min_items or 0, len(schema.prefix_items)):
                break
            if value in values and schema.unique_items:
                value = self.of(items, f"{name} {position}", self._others(items, value, values), depth + 1)
            values.append(value)
        return values

    def _others(self, schema: Schema, value: Any, used: list[Any]) -> list[Any]:
        """Returns hints for a value that is similar to `value` and not in `used`."""
        if enum := self._schemas.resolve(schema).enum:
            return [member for member in enum[: len(used) + 1] if member not in used]
        if isinstance(value, str):
            endings = map(str, range(len(used) + 1))
            return [text for ending in endings if (text := value[: -len(ending)] + ending) not in used]
        return [not value] if isinstance(value, bool) else [max(used) + 1] if isinstance(value, int | float) else []

    def _alternative(
        self, written: Schema, schema: Schema, name: str, hints: list[Any], depth: int, targets: Targets
    ) -> Any:
        """A value for one alternative. For `oneOf` it must match no other, which only a validator can check."""
        every = schema.one_of or schema.any_of
        options = best_options(schema, targets, self._schemas) if targets else every
        options = (tagged_options(schema, options, hints, self._schemas) or options)[:_MAX_ALTERNATIVES]
        resolved = [with_subtypes(option, self._schemas) for option in options]
        others = schema.any_of if schema.one_of else ()
        rest = replace(schema, one_of=(), any_of=others, examples=(), default=UNSET, discriminator=None)
        shares = replace(rest, title="", description="") != ANYTHING
        is_checked = len(schema.one_of) > 1 and may_overlap(every[:50] if targets else resolved, self._schemas)
        leading = [*_wishes(targets), *hints] if targets else hints
        order = sorted(range(len(options)), key=lambda at: misfit(resolved[at], leading))
        tried: list[Any] = []
        # Optional fields may make a value match two alternatives, so the second round omits them.
        for allowance, position in product(((self._optional, self._telling), (0, 0)), order):
            self._optional, self._telling = allowance
            self._steps -= 5  # this also stops a recursive union
            merged = self._schemas.resolve(Schema(all_of=(resolved[position], rest))) if shares else resolved[position]
            tags = tags_of(schema, options[position])
            hint = next((hint for hint in (*hints, *merged.examples) if isinstance(hint, dict)), {})
            # A lean value identifies its alternative by the discriminator, or else by fields with a fixed value.
            telling = tags or (fixed_fields(merged, self._schemas) if len(tried) >= len(order) else {})
            marks = tuple([Target((key,), None, tag) for key, tag in telling.items()]) if self._is_lean else ()
            marks = marks if all(target.path for target in targets) else ()
            tried.append(self.of(merged, name, [hint | tags] if tags else hints, depth, (*marks, *targets)))
            if not is_checked or not self._problems(written, tried[-1]):
                return tried[-1]
        # A server uses the discriminator to choose among overlapping alternatives, so the focus can stay.
        self._needs_check |= schema.discriminator is None
        return tried[0]

    def _problems(self, written: Schema, value: Any) -> bool:
        return bool(_checker(self._schemas).problems(written, value, side="request"))

    def _is_writable(self, schema: Schema) -> bool:
        return not self._schemas.resolve(schema).read_only

    def _is_wanted(self, schema: Schema) -> bool:
        resolved = self._schemas.resolve(schema)
        return not (resolved.read_only or resolved.deprecated)


@lru_cache(maxsize=8)
def _checker(schemas: Schemas) -> "SchemaChecker":
    from specseek.spec import SchemaChecker

    return SchemaChecker(schemas, strict=True)


def _has_further_rules(schema: Schema) -> bool:
    """Whether the schema has rules that the generator ignores, and that an optional field can break."""
    return bool(
        schema.excluded
        or schema.condition
        or schema.dependent_schemas
        or schema.property_names
        or schema.pattern_properties
        or schema.contains
        or schema.also
        or schema.max_properties is not None
    )


def _others_of(schema: Schema) -> Schema:
    return schema.additional if isinstance(schema.additional, Schema) else ANYTHING


def _wishes(targets: Targets) -> list[Any]:
    """The values that the targets request for the current field."""
    values = (hint if member is None else member for path, member, hint in targets if not path)
    return [value for value in values if value is not None]


def _member(schema: Schema, hints: list[Any]) -> Any:
    members = schema.enum or ()
    kinds = {*schema.types, "integer"} if "number" in schema.types else schema.types or KINDS.values()
    # An enum from Protocol Buffers starts with a value that means "unspecified".
    others = sorted(members[:20], key=lambda member: str(member).upper().endswith("UNSPECIFIED"))
    for value in (*[members[members.index(hint)] for hint in hints if hint in members], *others):
        if value != "" and KINDS.get(type(value)) in kinds:
            return value
    return members[0]


def _string(schema: Schema, name: str, hints: list[Any], max_chars: int) -> str:
    for hint in hints:
        text = str(hint) if type(hint) in (int, float) else hint
        if isinstance(text, str) and 0 < len(text) <= max_chars and string_fits(schema, text):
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
