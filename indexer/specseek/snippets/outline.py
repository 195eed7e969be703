"""A type that grows within a budget of characters.

Each step first takes its characters from the budget, so no text is rendered and then truncated. The work therefore
depends on the budget and not on the schema. The order of the steps decides what a small budget shows.
"""

from collections.abc import Iterable
from itertools import islice

from specseek.snippets.focus import Target, leads_to, within
from specseek.snippets.javascript import js_key
from specseek.snippets.notation import default_text
from specseek.snippets.notes import note_of
from specseek.snippets.text import plain_text, shorten
from specseek.snippets.writer import Group, Layout, Member, Place, TypeWriter
from specseek.spec import Schema, Schemas

_NOTE_MARKS = len(" /*  */")
_SCALARS = {("string",), ("integer",), ("boolean",), ("number",)}
_LEAST_NOTE_ROOM = 40
_LEAST_CUT_NOTE = 60  # a shorter piece of a sentence is useless


class Outline:
    """`context` has the words that the reader has already seen. `clears` means that null in the body clears a field."""

    def __init__(
        self, schemas: Schemas, room: int, layout: Layout, context: frozenset[str] = frozenset(), clears: bool = False
    ) -> None:
        self.room = room
        self.layout = layout
        self.writer = TypeWriter(schemas, layout)
        self.cut = self.writer.cut  # after `text`: the parts that are not shown whole
        self._schemas = schemas
        self._resolve = schemas.resolve
        self._context = context
        self._clears = clears
        self._opened: set[tuple[int, bool]] = set()
        self._notes: set[str] = set()

    def add_names(self, group: Group, *, optional: bool = True, keep: float = 0) -> None:
        """Add members while more than `keep` characters stay free. A named type is written out only once."""
        if group.members or group.place.depth == 1 or group.title == "object" or _identity(group) not in self._opened:
            self.add_members(group, group.waiting(optional=optional), keep)

    def add_members(self, group: Group, fields: Iterable[tuple[str, Schema, bool]], keep: float = 0) -> None:
        members, descriptions, is_input = group.members, group.descriptions, group.place.is_input
        had_more = group.left_out or not members
        line = self.layout.indent * group.place.depth + 2
        more = len(_rest(group, len(group.schema.properties or ()))) + 2
        room = self.room if members else self.room - (2 * line + more - len(group.title))
        for name, schema, required in fields:
            label = js_key(name[:100]) if required else js_key(name[:100]) + "?"
            if (left := room - len(label) - line) < keep:
                break
            group.passed.add(name)
            if descriptions:
                room = left
                members.append(Member(name, schema, label, descriptions.get(name, ""), required))
                if name in group.common and not (required or within(group.place.targets, name)):
                    members[-1].note = ""
            elif not (self._resolve(schema).read_only if is_input else schema.write_only):
                room = left
                members.append(Member(name, schema, label, "", required))
        if members:
            self._opened.add(_identity(group))
            self.room = room + more if had_more and not group.left_out else room

    def rename(self, group: Group, title: str) -> None:
        self.room -= len(title) - len(group.title)
        group.title = title

    def add_path(self, top: Member, target: Target) -> list[tuple[Group, Member]]:
        """Adds the names and types from `top` down to a field in focus, as far as they fit."""
        steps: list[tuple[Group, Member]] = []
        member = top
        for depth, name in enumerate(target.path):
            rest = Target(target.path[depth:], target.member)
            groups = [group for group in member.groups if name in (group.schema.properties or ())]
            if len(groups) > 1:
                groups = [g for g in groups if leads_to(g.schema, rest, self._schemas, is_input=g.place.is_input)]
            if not groups:
                break
            group = groups[0]
            if name not in group.passed:
                self.add_members(group, [(name, (group.schema.properties or {})[name], name in group.schema.required)])
            if not (found := next((each for each in group.members if each.name == name), None)):
                break
            member = found
            if member.type is None:
                self.add_type(member, self._place_in(group, member), 0)
            steps.append((group, member))
        return steps

    def add_types(self, group: Group, *, keep: float = 0) -> list[Group]:
        """Give the members their types if there is room, and return the objects that these hold."""
        for member in group.members:
            if self.room - len(": string") < keep:
                break
            if member.type is None:
                self.add_type(member, self._place_in(group, member), keep)
        return [inner for member in group.members for inner in member.groups]

    def _place_in(self, group: Group, member: Member) -> Place:
        part, depth, is_input, _, targets = group.place
        targets = targets and within(targets, member.name)
        # In other cases null only means that the field is optional, so it is not shown.
        shows_null = self.layout.indent > 0 or (member.is_required and (not is_input or part.startswith("body")))
        if self._clears and not shows_null and part.startswith("body"):
            if group.is_null_rare is None:
                group.is_null_rare = _is_null_rare(group)
            shows_null = group.is_null_rare or any(not target.path for target in targets)
        return Place(f"{part}.{member.name}", depth + 1, is_input, shows_null, targets)

    def add_type(self, member: Member, place: Place, keep: float) -> None:
        schema, writer = self._resolve(member.schema), self.writer
        suffix = (default_text(schema) if place.is_input else "") + (" @deprecated" if schema.deprecated else "")
        writer.saying.clear()
        if schema.types in _SCALARS and schema.enum is None and not (schema.one_of or schema.any_of):
            # A fast path for plain scalars, which most members are. It takes a third of the time.
            text = writer.scalar(schema.types[0], schema, place) + suffix
            if self.room - len(text) - 2 < keep:
                return
            self.room -= len(text) + 2
            member.type = [text]
        else:
            pieces = [*writer.pieces(member.schema, place), suffix]
            cost = 2 + sum([len(piece if isinstance(piece, str) else piece.title) for piece in pieces])
            if self.room - cost < keep:
                return
            self.room -= cost
            member.type = pieces
            member.groups = [piece for piece in pieces if isinstance(piece, Group)]
        writer.said.update(writer.saying)

    def add_notes(self, members: Iterable[Member], *, keep: float = 0) -> None:
        for member in members:
            chars = min(self.layout.note_chars, int(self.room - keep) - _NOTE_MARKS)
            if chars < _LEAST_NOTE_ROOM:
                return
            if member.note is None and (text := member.description or self._resolve(member.schema).description):
                if self.layout.indent:
                    self._set_note(member, plain_text(text, chars))
                elif len(note := self._telling_note(member, text)) <= chars or chars >= _LEAST_CUT_NOTE:
                    self._notes.add(note)
                    self._set_note(member, shorten(note, chars))

    def add_focus_note(self, member: Member, description: str, share: int) -> None:
        """Adds a note of about `share` characters, even if it adds little information."""
        chars = min(max(share, _LEAST_NOTE_ROOM), self.room) - _NOTE_MARKS
        note = note_of(description, is_required=member.is_required).text
        if member.note is None and chars >= min(len(note), _LEAST_NOTE_ROOM // 2):
            self._set_note(member, shorten(note, chars))

    def _telling_note(self, member: Member, description: str) -> str:
        note = note_of(description, is_required=member.is_required)
        shown = (self._resolve(member.schema).enum or ()) if member.type else ()
        return "" if note.text in self._notes or note.repeats(member.name, self._context, shown) else note.text

    def _set_note(self, member: Member, note: str) -> None:
        member.note = note
        self.room -= len(note) + _NOTE_MARKS if note else 0

    def text(self, member: Member) -> str:
        """The type of `member`, with the parts that were added so far."""
        return "".join([piece if isinstance(piece, str) else self._group_text(piece) for piece in member.type or ()])

    def _group_text(self, group: Group) -> str:
        left_out, indent, members = group.left_out, self.layout.indent, group.members
        part, depth, _, _, targets = group.place
        if left_out and (members or _identity(group) not in self._opened):
            self.cut[part] = None
        if not members:
            return group.title if left_out else "{}"
        if targets:
            ranks = {target.path[0]: rank for rank, target in reversed(list(enumerate(targets))) if target.path}
            members = sorted(members, key=lambda member: ranks.get(member.name, len(targets)))
        items = []
        for member in members:
            if member.type is None:
                self.cut[part] = None
            item = f"{member.label}: {self.text(member)}" if member.type else member.label
            if member.note:
                first, newline, rest = item.partition("\n")
                item = f"{first} // {member.note}{newline}{rest}" if indent else f"{item} /* {member.note} */"
            items.append(item)
        if left_out:
            items.append(_rest(group, left_out))
        if not indent:
            return "{" + ", ".join(items) + "}"
        margin = "\n" + " " * (indent * depth)
        return "{" + margin + margin.join(items) + margin[:-indent] + "}"


def _rest(group: Group, count: int) -> str:
    """The mark for omitted fields. It has no count along the path to a field in focus, since that can be long."""
    return "…" if group.place.targets and group.place.depth > 1 else f"…{count} more"


def _is_null_rare(group: Group) -> bool:
    """Generators often make every optional field nullable. If only a few fields are, null means "clear the field"."""
    fields = list(islice((group.schema.properties or {}).values(), 20))
    takes_null = sum(
        "null" in field.types or any(option.types == ("null",) for option in field.any_of or field.one_of)
        for field in fields
    )
    return takes_null * 2 <= len(fields)


def _identity(group: Group) -> tuple[int, bool]:
    return id(group.schema.properties), group.place.is_input
