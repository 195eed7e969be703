"""A type that grows within a number of characters.

Nothing is rendered and then cut. Each step pays for its characters first, so the work depends on the room and not on
the schema, and the order of the steps decides what a small room holds.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from specseek.snippets.javascript import js_key
from specseek.snippets.notation import default_text, enum_text, scalar_text, span, type_name
from specseek.snippets.text import first_sentence, plain_text
from specseek.spec import Schema, Schemas

_MORE = len(", …999 more")
_MAX_WRAPPERS = 4  # arrays, maps and unions inside one another


class Layout(NamedTuple):
    indent: int  # 0: all on one line
    note_chars: int
    enum_chars: int
    pattern_chars: int
    alternatives: int


class Member:
    """A parameter, a property or a whole body. `type` stays None until it is paid for."""

    __slots__ = ("description", "label", "name", "note", "schema", "type")

    def __init__(self, name: str, schema: Schema, label: str, description: str = "") -> None:
        self.name = name
        self.schema = schema
        self.label = label
        self.description = description or schema.description
        self.type: list[str | Group] | None = None
        self.note = ""

    @property
    def groups(self) -> list["Group"]:
        return [piece for piece in self.type or () if isinstance(piece, Group)]


class Group:
    """An object. It shows as `title` until a member is added."""

    __slots__ = ("depth", "descriptions", "is_input", "members", "part", "passed", "schema", "title")

    def __init__(self, title: str, schema: Schema, part: str, depth: int, is_input: bool) -> None:
        self.title = title
        self.schema = schema
        self.part = part  # what `describe` calls it
        self.depth = depth
        self.is_input = is_input
        self.descriptions: dict[str, str] = {}  # of parameters, which keep them outside their schema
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

    def add_names(self, group: Group, *, optional: bool = True, keep: float = 0) -> list[Member]:
        """Add members while more than `keep` characters stay free. A named type is written out only once."""
        identity = (id(group.schema.properties), group.is_input)
        if not group.members and group.depth > 1 and group.title != "object" and identity in self._opened:
            return []
        start = len(group.members)
        line = self.layout.indent * group.depth + 2
        for name, schema, required in group.waiting(optional=optional):
            label = js_key(name[:100]) if required else js_key(name[:100]) + "?"
            cost = len(label) + line + (0 if group.members else 2 * line + _MORE - len(group.title))
            if self.room - cost < keep:
                break
            group.passed.add(name)
            if not (self._resolve(schema).read_only if group.is_input else schema.write_only):
                self.room -= cost
                group.members.append(Member(name, schema, label, group.descriptions.get(name, "")))
        if group.members:
            self._opened.add(identity)
            if not group.left_out and len(group.members) > start:
                self.room += _MORE
        return group.members[start:]

    def add_types(self, group: Group, *, keep: float = 0) -> list[Group]:
        """Give the members their types where there is room, and return the objects that these hold."""
        inner: list[Group] = []
        for member in group.members:
            if member.type is None and self.room - len(": string") >= keep:
                self.add_type(member, f"{group.part}.{member.name}", group.depth + 1, group.is_input, keep)
            if member.type and (len(member.type) > 1 or not isinstance(member.type[0], str)):
                inner += member.groups
        return inner

    def add_type(self, member: Member, part: str, depth: int, is_input: bool, keep: float) -> None:
        pieces = self._pieces(member.schema, Group("", member.schema, part, depth, is_input), _MAX_WRAPPERS)
        resolved = self._resolve(member.schema)
        if suffix := (default_text(resolved) if is_input else "") + (" @deprecated" if resolved.deprecated else ""):
            pieces.append(suffix)
        cost = 2 + sum([len(piece if isinstance(piece, str) else piece.title) for piece in pieces])
        if self.room - cost >= keep:
            self.room -= cost
            member.type = pieces

    def add_notes(self, members: Iterable[Member], *, keep: float = 0) -> None:
        shortened = plain_text if self.layout.indent else first_sentence
        for member in members:
            chars = min(self.layout.note_chars, int(self.room - keep) - len(" /*  */"))
            if chars < 40:
                return
            if not member.note and (text := member.description or self._resolve(member.schema).description):
                member.note = shortened(text, chars).replace("*/", "*∕")
                self.room -= len(member.note) + len(" /*  */")

    def text(self, member: Member) -> str:
        """The type of `member`, as far as it has grown."""
        return "".join([piece if isinstance(piece, str) else self._group_text(piece) for piece in member.type or ()])

    def _group_text(self, group: Group) -> str:
        left_out = group.left_out
        if left_out and (group.members or (id(group.schema.properties), group.is_input) not in self._opened):
            self.cut[group.part] = None
        if not group.members:
            return group.title if left_out else "{}"
        items = [f"{member.label}: {self.text(member)}" if member.type else member.label for member in group.members]
        if not all(member.type for member in group.members):
            self.cut[group.part] = None
        mark = " // {}" if self.layout.indent else " /* {} */"
        for position, member in enumerate(group.members):
            if member.note:
                items[position] += mark.format(member.note)
        if left_out:
            items.append(f"…{left_out} more")
        if not self.layout.indent:
            return "{" + ", ".join(items) + "}"
        margin = "\n" + " " * (self.layout.indent * group.depth)
        return "{" + margin + margin.join(items) + margin[: -self.layout.indent] + "}"

    def _pieces(self, written: Schema, place: Group, wrappers: int) -> list[str | Group]:
        schema = self._resolve(written)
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

    def _object(self, written: Schema, schema: Schema, place: Group, wrappers: int) -> list[str | Group]:
        if schema.properties:
            return [Group(type_name(written), schema, place.part, place.depth, place.is_input)]
        if isinstance(schema.additional, Schema):
            return ["{[key]: ", *self._pieces(schema.additional, place, wrappers), "}"]
        return ["object" if schema.additional else "{}"]

    def _array(self, schema: Schema, place: Group, wrappers: int) -> list[str | Group]:
        items = self._pieces(schema.items, place, wrappers) if schema.items else ["any"]
        if any(isinstance(piece, str) and ("|" in piece or " & " in piece) for piece in items):
            items = ["(", *items, ")"]
        length = span(schema.min_items or None, schema.max_items, "len") if place.is_input else ""
        return [*items, f"[]({length})" if length else "[]"]

    def _union(self, schema: Schema, place: Group, wrappers: int) -> list[str | Group]:
        alternatives = schema.one_of or schema.any_of
        pieces: list[str | Group] = []
        for alternative in alternatives[: self.layout.alternatives]:
            if alternative.required and not (alternative.properties or alternative.ref or alternative.all_of):
                option: list[str | Group] = ["with " + "+".join(js_key(name) for name in alternative.required[:5])]
            else:
                option = self._pieces(alternative, place, wrappers)
            if option != ["any"] and not (len(option) == 1 and option[0] in pieces):
                pieces += ["|", *option]
        if (unshown := len(alternatives) - self.layout.alternatives) > 0:
            pieces.append(f"|…{unshown} more")
            self.cut[place.part] = None
        return pieces[1:] if pieces[:1] == ["|"] else pieces


def implied_type(schema: Schema) -> str:
    """The type of a schema that names none, from the keywords that it uses."""
    if schema.properties is not None or schema.required or isinstance(schema.additional, Schema):
        return "object"
    if schema.items is not None:
        return "array"
    return "string" if schema.pattern or schema.format or schema.min_length else "any"
