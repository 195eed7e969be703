"""Splits one schema into the pieces of a type: text, and objects that are expanded later if there is room."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from specseek.snippets.focus import Targets, leads_to
from specseek.snippets.javascript import js_key
from specseek.snippets.notation import enum_text, list_length, scalar_text, type_name
from specseek.snippets.shapes import implied_type, named_values
from specseek.spec import Schema, Schemas, with_subtypes

_MAX_TUPLE = 8
_MAX_WRAPPERS = 4  # arrays, maps and unions inside one another
_LEAST_SHARED = 3
_NAMED_COMMON = 4  # with more common parameters than this, only their count is shown
_ID_ENDINGS = ("id", "ids", "Id", "Ids", "ID", "IDs")


class Layout(NamedTuple):
    indent: int  # 0: everything on one line, without minor details
    note_chars: int
    enum_chars: int
    pattern_chars: int
    alternatives: int


class Place(NamedTuple):
    part: str  # what `describe` calls it
    depth: int
    is_input: bool
    shows_null: bool = True
    targets: Targets = ()


class Member:
    """A parameter, a property or a whole body. `type` stays None until there is budget for it."""

    __slots__ = ("description", "groups", "is_required", "label", "name", "note", "schema", "type")

    def __init__(self, name: str, schema: Schema, label: str, description: str = "", is_required: bool = True) -> None:
        self.name = name
        self.schema = schema
        self.label = label
        self.description = description or schema.description
        self.is_required = is_required
        self.type: Pieces | None = None
        self.note: str | None = None  # None: not decided yet
        self.groups: Sequence[Group] = ()  # those in `type`


class Group:
    """An object. Its `title` is shown until a member is added."""

    __slots__ = ("common", "descriptions", "is_null_rare", "members", "passed", "place", "schema", "title")

    def __init__(self, title: str, schema: Schema, place: Place) -> None:
        self.title = title
        self.schema = schema
        self.place = place
        self.descriptions: dict[str, str] = {}  # each parameter's description, if the members are parameters
        self.common: Collection[str] = ()  # the optional parameters that most operations of the API have
        self.is_null_rare: bool | None = None  # None: not counted yet
        self.members: list[Member] = []
        self.passed: set[str] = set()  # the names that are shown, or hidden as read-only or write-only

    @property
    def left_out(self) -> int:
        return len(self.schema.properties or ()) - len(self.passed)

    def waiting(self, *, optional: bool) -> Iterator[tuple[str, Schema, bool]]:
        """The properties that are not shown yet, in this order: required, optional, deprecated, common."""
        properties = self.schema.properties or {}
        for name in self.schema.required:
            if name in properties and name not in self.passed:
                yield name, properties[name], True
        for deprecated in (False, True) if optional else ():
            for name, schema in properties.items():
                if schema.deprecated is deprecated and name not in self.passed and name not in self.common:
                    yield name, schema, False
        for name in self.common if optional and len(self.common) <= _NAMED_COMMON else ():
            if name not in self.passed:
                yield name, properties[name], False


Pieces = list[str | Group]


class TypeWriter:
    def __init__(self, schemas: Schemas, layout: Layout) -> None:
        self.layout = layout
        self.cut: dict[str, None] = {}  # the parts that are not shown whole
        self.said: set[str] = set()  # patterns and formats that were already shown
        self.saying: list[str] = []  # those in the latest type, which may turn out not to fit
        self.target_enum_chars = layout.enum_chars
        self._schemas = schemas
        self._resolve = schemas.resolve

    def pieces(self, written: Schema, place: Place, wrappers: int = _MAX_WRAPPERS) -> Pieces:
        schema = with_subtypes(written, self._schemas)
        if text := self._enum(schema, place):
            return [text]
        if wrappers <= (-_MAX_WRAPPERS if place.targets else 0):
            return [type_name(written) if schema.properties else "|".join(schema.types) or "any"]
        union = self._union(written, schema, place, wrappers - 1) if schema.one_of or schema.any_of else []
        if union and not schema.properties:
            return union
        pieces: Pieces = []
        for kind in schema.types or (implied_type(schema),):
            if kind == "object":
                pieces += ["|", *self._object(written, schema, place, wrappers - 1)]
            elif kind == "array":
                pieces += ["|", *self._array(schema, place, wrappers - 1)]
            elif kind != "null" or place.shows_null or len(schema.types) == 1:
                pieces += ["|", self.scalar(kind, schema, place)]
        return [*pieces[1:], " & (", *union, ")"] if union else pieces[1:]

    def scalar(self, kind: str, schema: Schema, place: Place) -> str:
        def shows(fact: str) -> bool:
            is_pattern = fact.startswith("/")
            if is_pattern and len(fact) - 2 > self.layout.pattern_chars:
                return False
            if self.layout.indent:
                return True
            if is_pattern and schema.format not in ("", "password"):  # the format already describes the pattern
                return False
            if not (is_pattern or (not place.is_input and place.part.endswith(_ID_ENDINGS))):
                return True
            self.saying.append(fact)
            return bool(place.targets) or fact not in self.said

        return scalar_text(kind, schema, shows, limits=place.is_input)

    def _enum(self, schema: Schema, place: Place) -> str:
        named = named_values(schema, self._schemas) if schema.one_of or schema.any_of else []
        values = schema.enum if schema.enum is not None else [value for value, _ in named] or None
        if values is None:
            return ""
        if not place.shows_null and None in values:
            values = [value for value in values if value is not None] or values
        if place.targets:
            first = [each.member for each in place.targets if each.member is not None and each.member in values]
            values = [*first, *[value for value in values if value not in first]]
            text = enum_text(values, self.target_enum_chars, least=len(first), titles=named)
        else:
            text = enum_text(values, self.layout.enum_chars, titles=named if self.layout.indent else ())
        if text.endswith(" more"):
            self.cut[place.part] = None
        return text

    def _object(self, written: Schema, schema: Schema, place: Place, wrappers: int) -> Pieces:
        if schema.properties:
            return [Group(type_name(written), schema, place)]
        if isinstance(schema.additional, Schema):
            return ["{[key]: ", *self.pieces(schema.additional, place, wrappers), "}"]
        return ["object" if schema.additional else "{}"]

    def _array(self, schema: Schema, place: Place, wrappers: int) -> Pieces:
        if schema.prefix_items:
            each = [[", ", *self.pieces(item, place, wrappers)] for item in schema.prefix_items[:_MAX_TUPLE]]
            return ["[", *[piece for item in each for piece in item][1:], "]"]
        items = self.pieces(schema.items, place, wrappers) if schema.items else ["any"]
        if any(isinstance(piece, str) and ("|" in piece or " & " in piece) for piece in items):
            items = ["(", *items, ")"]
        length = list_length(schema) if place.is_input else ""
        return [*items, f"[]({length})" if length else "[]"]

    def _union(self, written: Schema, schema: Schema, place: Place, wrappers: int) -> Pieces:
        every = schema.one_of or schema.any_of
        options = [option for option in every if option.types != ("null",)] or list(every)
        ending: Pieces = ["|", "null"] if place.shows_null and len(options) < len(every) else []
        shown = self._shown_options(options, place)
        if unshown := len(options) - len(shown):
            ending = ["|", f"…{unshown} more", *ending]
            self.cut[place.part] = None
        is_plain = not (place.targets or schema.properties or ending or self.layout.indent)
        if is_plain and len(shown) > 1 and (factored := self._factored(written, shown, place)):
            return factored
        pieces: Pieces = []
        for option in shown:
            if option.required and not (option.properties or option.ref or option.all_of):
                each: Pieces = ["with " + "+".join(js_key(name) for name in option.required[:5])]
            elif schema.discriminator and option.title and option.properties:  # what a subtype adds
                each = [Group(type_name(Schema(ref=option.title)), option, place)]
            else:
                each = self.pieces(option, place, wrappers)
            if each != ["any"] and not (len(each) == 1 and each[0] in pieces):
                pieces += ["|", *each]
        return [*pieces, *ending][1:] if pieces or unshown else []

    def _shown_options(self, options: list[Schema], place: Place) -> list[Schema]:
        """Chooses the alternatives to show. One that has a value in focus comes first.

        If nested fields are in focus, it shows only the first alternative that has each field, and the scalars.
        """
        chosen: dict[int, Schema] = {}
        for target in place.targets if len(options) > 1 else ():
            for option in (*chosen.values(), *options) if target.path or target.member is not None else ():
                if leads_to(option, target, self._schemas, is_input=place.is_input):
                    chosen[id(option)] = option
                    break
        others = [option for option in options if id(option) not in chosen]
        if chosen and all(target.path for target in place.targets):
            others = [option for option in others if option.types and {"object", "array"}.isdisjoint(option.types)]
        return [*chosen.values(), *others][: max(self.layout.alternatives, len(chosen))]

    def _factored(self, written: Schema, options: list[Schema], place: Place) -> Pieces:
        """Writes objects as `{shared fields} & ({rest of one}|{rest of another})`, if they share enough fields."""
        shapes = [self._resolve(option) for option in options]
        if not all(shape.properties and not (shape.one_of or shape.any_of) for shape in shapes):
            return []
        first = shapes[0]
        shared = {
            name: field
            for name, field in (first.properties or {}).items()
            if all(
                (other.properties or {}).get(name) == field and (name in other.required) == (name in first.required)
                for other in shapes[1:]
            )
        }
        if len(shared) < _LEAST_SHARED:
            return []
        rests: Pieces = []
        for option, shape in zip(options, shapes, strict=True):
            own = {name: field for name, field in (shape.properties or {}).items() if name not in shared}
            rests += [
                "|",
                Group(type_name(option) if own else "{}", Schema(properties=own, required=shape.required), place),
            ]
        common = Group(type_name(written), Schema(properties=shared, required=first.required), place)
        return [common, " & (", *rests[1:], ")"]
