"""Picks the most informative optional fields for an example, if the spec's schema and example suggest none."""

import re
from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

from specseek.snippets.text import title_of, words_of
from specseek.spec import Operation, Schema, Schemas

TELLING_FIELDS = 3

_MAX_CONSIDERED = 80
_COMMON_NAMES = frozenset("name title summary description text content body message value email".split())  # noqa: SIM905
# Fields that a server sets, although the spec does not mark them `readOnly`.
_SERVER_NAME = re.compile(
    r"e ?tag|u?u?id|href|links|self(?: link)?|(?:last )?(?:created?|creation|updated?|modified).*"
)
# These only shape the response, and a placeholder in them makes the call fail.
_RESPONSE_OPTIONS = frozenset({"expand", "$expand", "$select"})
SERVER_NOTE = re.compile(r"\W*(?:output[ -]only|read[ -]?only|deprecated|internal)\b", re.IGNORECASE)
_REQUIRED_NOTE = re.compile(r"\W*required\s*[.:\])*]", re.IGNORECASE)


class Topic(NamedTuple):
    """What an operation is about, and what its URL already says."""

    words: frozenset[str] = frozenset()
    in_path: frozenset[str] = frozenset()
    creates: bool = False

    @classmethod
    def of(cls, operation: Operation, *, creates: bool) -> "Topic":
        words = words_of(f"{title_of(operation)} {operation.template.rpartition('}')[2][-100:]}")
        in_path = (_spelt(each.name) for each in operation.parameters if each.location == "path")
        return cls(frozenset(word.removesuffix("s") for word in words), frozenset(in_path), creates)

    def said_to_be_required(self, properties: Mapping[str, Schema]) -> list[str]:
        """For a create, the fields whose description says that they are required."""
        fields = islice(properties.items(), _MAX_CONSIDERED if self.creates else 0)
        return [name for name, field in fields if _REQUIRED_NOTE.match(field.description) and not field.read_only]


class _Rank(NamedTuple):
    """The reasons against showing a field, the most important first."""

    is_set_elsewhere: bool
    is_optional: bool
    is_off_topic: bool
    is_uncommon: bool
    lacks_example: bool
    is_list_or_map: bool
    is_object: bool
    is_switch: bool

    @property
    def is_telling(self) -> bool:
        is_wanted = not (self.is_optional and self.is_off_topic and self.is_uncommon)
        return not self.is_set_elsewhere and (is_wanted or not (self.is_list_or_map or self.is_switch))


def ranked_fields(properties: Mapping[str, Schema], schemas: Schemas, topic: Topic) -> list[tuple[str, bool]]:
    """The writable fields, the best first, each with whether it is informative enough to show with other fields."""
    fields = ((name, schemas.resolve(field)) for name, field in islice(properties.items(), _MAX_CONSIDERED))
    ranks = {
        name: _rank(name, field, topic)
        for name, field in fields
        if not (field.read_only or field.deprecated or name in _RESPONSE_OPTIONS)
    }
    return [(name, ranks[name].is_telling) for name in sorted(ranks, key=ranks.__getitem__)]


def _rank(name: str, field: Schema, topic: Topic) -> _Rank:
    spelt = _spelt(name)
    words = [word.removesuffix("s") for word in spelt.split() if word != "id"]
    return _Rank(
        bool(spelt in topic.in_path or _SERVER_NAME.fullmatch(spelt) or SERVER_NOTE.match(field.description)),
        not _REQUIRED_NOTE.match(field.description),
        not (words and topic.words.issuperset(words)),
        spelt.removeprefix("display ") not in _COMMON_NAMES,
        not (field.examples or field.enum),
        not (field.properties or field.enum or set(field.types) - {"object", "array", "null"}),
        bool(field.properties),
        # Sending a default changes nothing.
        "boolean" in field.types or isinstance(field.default, str | int | float),
    )


def _spelt(name: str) -> str:
    return " ".join(words_of(name[:60]))
