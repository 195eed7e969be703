"""A type that grows within a number of characters.

Nothing is rendered and then cut. Each step pays for its characters first, so the work depends on the room and not on
the schema, and the order of the steps decides what a small room holds.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from specseek.snippets.javascript import js_key
from specseek.snippets.notation import default_text, enum_text, scalar_text, span, type_name
from specseek.snippets.text import first_sentence, plain_text, words_of
from specseek.spec import Schema, Schemas

_MORE = len(", …999 more")
_SCALARS = {("string",), ("integer",), ("boolean",), ("number",)}
_NAMING = re.compile(r"(?:the )?(?:[a-z]+ ){1,2}(?:of|for) (?:the|an?) [a-z]+(?: [a-z]+)?", re.IGNORECASE)
_HANDLES = frozenset({"id", "identifier", "name", "owner"})
_MAX_TUPLE = 8
_MAX_WRAPPERS = 4  # arrays, maps and unions inside one another


class Layout(NamedTuple):
    indent: int  # 0: all on one line
    note_chars: int
    enum_chars: int
    pattern_chars: int
    alternatives: int


class Place(NamedTuple):
    part: str  # what `describe` calls it
    depth: int
    is_input: bool


class Member:
    """A parameter, a property or a whole body. `type` stays None until it is paid for."""

    __slots__ = ("description", "groups", "label", "name", "note", "schema", "type")

    def __init__(self, name: str, schema: Schema, label: str, description: str = "") -> None:
        self.name = name
        self.schema = schema
        self.label = label
        self.description = description or schema.description
        self.type: list[str | Group] | None = None
        self.note = ""
        self.groups: Sequence[Group] = ()  # those in `type`


class Group:
    """An object. It shows as `title` until a member is added."""

    __slots__ = ("depth", "descriptions", "is_input", "members", "part", "passed", "schema", "title")

    def __init__(self, title: str, schema: Schema, place: Place) -> None:
        self.title = title
        self.schema = schema
        self.part, self.depth, self.is_input = place
        self.descriptions: dict[str, str] = {}  # where the members are parameters, one for each
        self.members: list[Member] = []
        self.passed: set[str] = set()  # the names that are shown, or that this side never sees

    @property
    def left_out(self) -> int:
        return len(self.schema.properties or ()) - len(self.passed)

    def waiting(self, *, optional: bool) -> Iterator[tuple[str, Schema, bool]]:
        """The properties that are not shown yet: the required, then the optional, then the deprecated."""
        properties = self.schema.properties or {}
        for name in self.schema.required:
            if name in properties and name not in self.passed:
                yield name, properties[name], True
        for deprecated in (False, True) if optional else ():
            for name, schema in properties.items():
                if schema.deprecated is deprecated and name not in self.passed:
                    yield name, schema, False


class Outline:
    def __init__(self, schemas: Schemas, room: int, layout: Layout) -> None:
        self.room = room
        self.layout = layout
        self.cut: dict[str, None] = {}  # after `text`: the parts that are not shown whole
        self._resolve = schemas.resolve
        self._opened: set[tuple[int, bool]] = set()

    def add_names(self, group: Group, *, optional: bool = True, keep: float = 0) -> None:
        """Add members while more than `keep` characters stay free. A named type is written out only once."""
        identity = (id(group.schema.properties), group.is_input)
        members, descriptions = group.members, group.descriptions
        if not members and group.depth > 1 and group.title != "object" and identity in self._opened:
            return
        line = self.layout.indent * group.depth + 2
        room = self.room if members else self.room - (2 * line + _MORE - len(group.title))
        for name, schema, required in group.waiting(optional=optional):
            label = js_key(name[:100]) if required else js_key(name[:100]) + "?"
            if room - len(label) - line < keep:
                break
            group.passed.add(name)
            if name in descriptions or not (self._resolve(schema).read_only if group.is_input else schema.write_only):
                room -= len(label) + line
                members.append(Member(name, schema, label, descriptions.get(name, "")))
        if members:
            self._opened.add(identity)
            self.room = room if group.left_out else room + _MORE

    def add_types(self, group: Group, *, keep: float = 0) -> list[Group]:
        """Give the members their types where there is room, and return the objects that these hold."""
        for member in group.members:
            if self.room - len(": string") < keep:
                break
            if member.type is None:
                self.add_type(member, Place(f"{group.part}.{member.name}", group.depth + 1, group.is_input), keep)
        return [inner for member in group.members for inner in member.groups]

    def add_type(self, member: Member, place: Place, keep: float) -> None:
        schema = self._resolve(member.schema)
        suffix = (default_text(schema) if place.is_input else "") + (" @deprecated" if schema.deprecated else "")
        if schema.types in _SCALARS and schema.enum is None and not (schema.one_of or schema.any_of):
            # Most members are this simple, and it takes a third of the time.
            text = scalar_text(schema.types[0], schema, self.layout.pattern_chars, limits=place.is_input) + suffix
            if self.room - len(text) - 2 >= keep:
                self.room -= len(text) + 2
                member.type = [text]
            return
        pieces = [*self._pieces(member.schema, schema, place, _MAX_WRAPPERS), suffix]
        cost = 2 + sum([len(piece if isinstance(piece, str) else piece.title) for piece in pieces])
        if self.room - cost >= keep:
            self.room -= cost
            member.type = pieces
            member.groups = [piece for piece in pieces if isinstance(piece, Group)]

    def add_notes(self, members: Iterable[Member], *, keep: float = 0) -> None:
        shortened = plain_text if self.layout.indent else first_sentence
        for member in members:
            chars = min(self.layout.note_chars, int(self.room - keep) - len(" /*  */"))
            if chars < 40:
                return
            text = "" if member.note else member.description or self._resolve(member.schema).description
            note = text and shortened(text, chars)
            if note and (self.layout.indent or not _only_names(note, member.name)):
                member.note = note.replace("*/", "*∕")
                self.room -= len(member.note) + len(" /*  */")

    def text(self, member: Member) -> str:
        """The type of `member`, as far as it has grown."""
        return "".join([piece if isinstance(piece, str) else self._group_text(piece) for piece in member.type or ()])

    def _group_text(self, group: Group) -> str:
        left_out, indent = group.left_out, self.layout.indent
        if left_out and (group.members or (id(group.schema.properties), group.is_input) not in self._opened):
            self.cut[group.part] = None
        if not group.members:
            return group.title if left_out else "{}"
        items = []
        for member in group.members:
            if member.type is None:
                self.cut[group.part] = None
            item = f"{member.label}: {self.text(member)}" if member.type else member.label
            if member.note:
                first, newline, rest = item.partition("\n")
                item = f"{first} // {member.note}{newline}{rest}" if indent else f"{item} /* {member.note} */"
            items.append(item)
        if left_out:
            items.append(f"…{left_out} more")
        if not indent:
            return "{" + ", ".join(items) + "}"
        margin = "\n" + " " * (indent * group.depth)
        return "{" + margin + margin.join(items) + margin[:-indent] + "}"

    def _inner(self, written: Schema, place: Place, wrappers: int) -> list[str | Group]:
        return self._pieces(written, self._resolve(written), place, wrappers)

    def _pieces(self, written: Schema, schema: Schema, place: Place, wrappers: int) -> list[str | Group]:
        if schema.enum is not None:
            text = enum_text(schema.enum, self.layout.enum_chars)
            if text.endswith(" more"):
                self.cut[place.part] = None
            return [text]
        if not wrappers:
            return [type_name(written) if schema.properties else "|".join(schema.types) or "any"]
        union = self._union(schema, place, wrappers - 1) if schema.one_of or schema.any_of else []
        if union and not schema.properties:
            return union
        pieces: list[str | Group] = []
        for kind in schema.types or (implied_type(schema),):
            if pieces:
                pieces.append("|")
            if kind == "object":
                pieces += self._object(written, schema, place, wrappers - 1)
            elif kind == "array":
                pieces += self._array(schema, place, wrappers - 1)
            else:
                pieces.append(scalar_text(kind, schema, self.layout.pattern_chars, limits=place.is_input))
        return [*pieces, " & (", *union, ")"] if union else pieces

    def _object(self, written: Schema, schema: Schema, place: Place, wrappers: int) -> list[str | Group]:
        if schema.properties:
            return [Group(type_name(written), schema, place)]
        if isinstance(schema.additional, Schema):
            return ["{[key]: ", *self._inner(schema.additional, place, wrappers), "}"]
        return ["object" if schema.additional else "{}"]

    def _array(self, schema: Schema, place: Place, wrappers: int) -> list[str | Group]:
        if schema.prefix_items:
            each = [[", ", *self._inner(item, place, wrappers)] for item in schema.prefix_items[:_MAX_TUPLE]]
            return ["[", *[piece for item in each for piece in item][1:], "]"]
        items = self._inner(schema.items, place, wrappers) if schema.items else ["any"]
        if any(isinstance(piece, str) and ("|" in piece or " & " in piece) for piece in items):
            items = ["(", *items, ")"]
        length = span(schema.min_items or None, schema.max_items, "len") if place.is_input else ""
        return [*items, f"[]({length})" if length else "[]"]

    def _union(self, schema: Schema, place: Place, wrappers: int) -> list[str | Group]:
        alternatives = schema.one_of or schema.any_of
        pieces: list[str | Group] = []
        for alternative in alternatives[: self.layout.alternatives]:
            if alternative.required and not (alternative.properties or alternative.ref or alternative.all_of):
                option: list[str | Group] = ["with " + "+".join(js_key(name) for name in alternative.required[:5])]
            else:
                option = self._inner(alternative, place, wrappers)
            if option != ["any"] and not (len(option) == 1 and option[0] in pieces):
                pieces += ["|", *option]
        if (unshown := len(alternatives) - self.layout.alternatives) > 0:
            pieces.append(f"|…{unshown} more")
            self.cut[place.part] = None
        return pieces[1:] if pieces[:1] == ["|"] else pieces


def _only_names(note: str, name: str) -> bool:
    """As "The unique identifier of the workflow run" does for `run_id`."""
    return bool(_NAMING.fullmatch(note)) and not _HANDLES.isdisjoint(words_of(f"{name} {note}"))


def implied_type(schema: Schema) -> str:
    """The type of a schema that names none, from the keywords that it uses."""
    if schema.properties is not None or schema.required or isinstance(schema.additional, Schema):
        return "object"
    if schema.items is not None or schema.prefix_items:
        return "array"
    return "string" if schema.pattern or schema.format or schema.min_length else "any"
