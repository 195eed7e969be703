"""The fields and enum values of each operation, at any depth. A query is often about one of them."""

from collections import deque
from collections.abc import Hashable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

from specseek.index.documents import Documents, Member
from specseek.index.terms import term_of, terms_of, words_in
from specseek.snippets import first_sentence

SECTIONS = ("query", "body", "returns")  # named as in a signature
FIELD_WORDS = 4
_MOST_INPUTS = 1000
_MOST_OUTPUTS = 120
_MOST_VALUES = 40
_NOTE_CHARS = 90


class Field(NamedTuple):
    """A parameter or property, or with `value` one of its enum values. Many operations may share one."""

    name: str
    value: str
    parent: str
    note: str
    is_output: bool

    def terms(self) -> tuple[int, ...]:
        """The terms of its value or else its name: one for the joined words, then `FIELD_WORDS` terms or zeros."""
        return _terms_of_name(self.value or self.name)


@lru_cache(maxsize=1 << 14)
def _terms_of_name(name: str) -> tuple[int, ...]:
    words = words_in(name[:80])
    return (term_of("".join(words)), *terms_of(words), *[0] * FIELD_WORDS)[: 1 + FIELD_WORDS]


# Bit flags of an entry. An enum value inherits its field's flags, except `has_children`.
ENTRY_FLAGS = (
    "is_value",
    "is_required",
    "is_always_sent",
    "is_boolean",
    "is_number",
    "is_enum",
    "is_deprecated",
    "has_children",
)
IS_VALUE, _REQUIRED, _ALWAYS_SENT, _BOOLEAN, _NUMBER, _ENUM, _DEPRECATED, _HAS_CHILDREN = (
    1 << at for at in range(len(ENTRY_FLAGS))
)


class TreeEntry(NamedTuple):
    """A field's place in a tree."""

    field: int
    up: int  # the distance back to its parent's entry; 0 at the top level
    up_to_top: int  # the distance back to its top-level ancestor
    depth: int
    flags: int

    @property
    def is_value(self) -> bool:
        return bool(self.flags & IS_VALUE)


class _Child(NamedTuple):
    """A member of an object, with the data that is the same in every tree."""

    fields: list[int]  # the member's own field, then those of its enum values
    name: str
    members: list[Member]
    flags: int


class FieldTrees:
    """Each section of an operation is a tree of fields, laid out breadth first. Tree 0 is the empty one."""

    def __init__(self, documents: Documents) -> None:
        self._documents = documents
        self._numbers: dict[Field, int] = {}
        self._known: dict[Hashable, int] = {}
        self._below: dict[tuple[int, str, bool], list[_Child]] = {}
        self.trees: list[list[TreeEntry]] = [[]]
        self.of_operation = [self._sections(at) for at in range(len(documents.operations))]
        self.fields = list(self._numbers)

    def paths(self, at: int) -> list[tuple[TreeEntry, str]]:
        """The entries of an operation's trees in order, each with a path such as `state.type` or `state.type=DONE`."""
        found: list[tuple[TreeEntry, str]] = []
        for entry in chain.from_iterable(self.trees[tree] for tree in self.of_operation[at]):
            field, above = self.fields[entry.field], found[-entry.up][1] if entry.up else ""
            found.append((entry, f"{above}={field.value}" if entry.is_value else f"{above}.{field.name}".lstrip(".")))
        return found

    def _sections(self, at: int) -> tuple[int, int, int]:
        documents = self._documents
        # A write is rarely called for what it returns.
        outputs = documents.outputs(at) if documents.operations[at].method == "GET" else []
        return self._tree(documents.query(at), False), self._tree(documents.body(at), False), self._tree(outputs, True)

    def _tree(self, members: list[Member], is_output: bool) -> int:
        if not members:
            return 0
        key = (id(members), is_output)
        if key not in self._known:
            self._known[key] = len(self.trees)
            self.trees.append(
                list(islice(self._walk(members, is_output), _MOST_OUTPUTS if is_output else _MOST_INPUTS))
            )
        return self._known[key]

    def _walk(self, top: list[Member], is_output: bool) -> Iterator[TreeEntry]:
        """An object is expanded only once under each name, which stops cycles."""
        # The members, and their parent's name, place, ancestor at the top, depth and flags.
        waiting: deque[tuple[list[Member], str, int, int, int, int]] = deque([(top, "", 0, 0, 0, _ALWAYS_SENT)])
        opened, place = set(), 0
        while waiting:
            members, parent, above, ancestor, depth, parent_flags = waiting.popleft()
            for (field, *values), name, inner, flags in self._level(members, parent, is_output):
                if not depth:
                    above = ancestor = place
                flags |= parent_flags & _ALWAYS_SENT if flags & _REQUIRED else 0
                if opens := bool(inner) and inner is not top and (id(inner), name) not in opened:
                    opened.add((id(inner), name))
                    waiting.append((inner, name, place, ancestor, depth + 1, flags))
                yield TreeEntry(
                    field, place - above, place - ancestor, depth, flags | _HAS_CHILDREN * bool(opens or values)
                )
                for up, value in enumerate(values, 1):
                    yield TreeEntry(value, up, place - ancestor + up, depth, flags | IS_VALUE)
                place += 1 + len(values)

    def _level(self, members: list[Member], parent: str, is_output: bool) -> list[_Child]:
        key = (id(members), parent, is_output)
        if key not in self._below:
            shown = (each for each in members if not (each.schema.write_only if is_output else each.schema.read_only))
            self._below[key] = [self._child(member, parent, is_output) for member in shown]
        return self._below[key]

    def _child(self, member: Member, parent: str, is_output: bool) -> _Child:
        note = member.description and first_sentence(member.description, _NOTE_CHARS)
        values = () if is_output else dict.fromkeys(filter(None, self._documents.choices(member.schema)))
        fields = [Field(member.name, "", parent, note, is_output)]
        fields += [Field(member.name, value, parent, "", is_output) for value in islice(values, _MOST_VALUES)]
        numbers, types = [self._numbers.setdefault(field, len(self._numbers)) for field in fields], member.schema.types
        flags = (
            _REQUIRED * member.required
            | _BOOLEAN * ("boolean" in types)
            | _NUMBER * ("integer" in types or "number" in types)
            | _ENUM * bool(values)
            | _DEPRECATED * member.schema.deprecated
        )
        return _Child(numbers, member.name, self._documents.members(member.schema), flags)
