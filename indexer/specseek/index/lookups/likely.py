"""Guesses from names alone which operation returns the ids that another needs. The ranker weighs these links."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from specseek.index.documents import Documents
from specseek.index.lookups.links import Lookup, Relation
from specseek.index.routes import telling_segments
from specseek.index.terms import stem
from specseek.snippets import words_of
from specseek.spec import TEMPLATE

_ID_WORDS = frozenset({"id", "ids", "uuid", "uuids", "guid", "gid", "sid", "arn", "uri", "uris", "identifier"})
_HANDLE_WORDS = _ID_WORDS | {"key", "name", "number", "slug", "pk", "code"}
_SEARCH_WORDS = frozenset({"search", "find", "query", "lookup", "autocomplete"})
_LIST_WORDS = frozenset({"list", "all", "describe", "page"})
_CALLER_WORDS = frozenset({"me", "self", "myself", "whoami"})
_MOST_FINDERS = 200


class _LikelyNeed(NamedTuple):
    parameter: str
    nouns: tuple[str, ...]  # most exact first
    collection: tuple[str, ...] | None
    is_last: bool


def likely_lookups(documents: Documents) -> list[Lookup]:
    finders = _Finders(documents)
    return [
        Lookup(at, provider, relation, need.parameter, need.is_last)
        for at in range(len(documents.operations))
        for need in _needs(documents, at, finders)
        for provider, relation in finders.of(need, at).items()
    ]


def _nouns(words: list[str]) -> tuple[str, ...]:
    """The possible nouns of a listing: `pull request review`, `request review` and `review`."""
    return tuple(stem("".join(words[start:])) for start in range(max(0, len(words) - 3), len(words)))


def _needs(documents: Documents, at: int, finders: "_Finders") -> Iterator[_LikelyNeed]:
    path = documents.operations[at].template
    templates = list(TEMPLATE.finditer(path))
    for template in templates:
        collection = tuple(telling_segments(path[: template.start()].rpartition("/")[0]))
        own = [word for word in words_of(template[1]) if word not in _HANDLE_WORDS]
        nouns = _nouns(own) + (_nouns(words_of(collection[-1])) if collection else ())
        yield _LikelyNeed(template[1], nouns, collection, template is templates[-1])
    resource = next((part for part in reversed(telling_segments(path)) if part != "{}"), "")
    for member in documents.inputs[at][:30]:
        words = words_of(member.name)
        is_id = bool(words) and words[-1] in _ID_WORDS
        if is_id and (member.required or documents.operations[at].method != "GET"):
            yield _LikelyNeed(member.name, _nouns(words[:-1] or words_of(resource)), None, member.required)
        elif member.required and stem("".join(words)) in finders.by_noun and not member.schema.properties:
            yield _LikelyNeed(member.name, (stem("".join(words)),), None, True)


class _Finders:
    """An API's operations that list or search, by the resource that they find."""

    def __init__(self, documents: Documents) -> None:
        self.by_path: dict[tuple[str, ...], int] = {}
        self.by_noun: dict[str, list[tuple[int, Relation]]] = defaultdict(list)
        self._segments = [telling_segments(operation.template) for operation in documents.operations]
        self._names = [frozenset(TEMPLATE.findall(operation.template)) for operation in documents.operations]
        plain_first = sorted(
            range(len(self._segments)),
            key=lambda at: (documents.operations[at].deprecated, len(self._names[at]), len(self._segments[at])),
        )
        for at in plain_first:
            if documents.operations[at].method == "GET":
                self.by_path.setdefault(tuple(self._segments[at]), at)
            for noun, relation in self._yields(documents, at):
                self.by_noun[noun].append((at, relation))

    def of(self, need: _LikelyNeed, consumer: int) -> dict[int, Relation]:
        """The best provider for each relation.

        It must not need the id itself, or a path value that the consumer lacks.
        """
        best: dict[Relation, int] = {}
        if need.collection and need.collection[-1] != "{}" and need.collection in self.by_path:
            best[Relation.PARENT] = self.by_path[need.collection]
        known = self._names[consumer] - {need.parameter}
        for noun in need.nouns:
            for provider, relation in self.by_noun.get(noun, [])[:_MOST_FINDERS]:
                if self._names[provider] <= known and not (relation is Relation.LIST and Relation.PARENT in best):
                    best.setdefault(relation, provider)
        return {provider: relation for relation, provider in reversed(best.items()) if provider != consumer}

    def _yields(self, documents: Documents, at: int) -> Iterator[tuple[str, Relation]]:
        segments, is_get = self._segments[at], documents.operations[at].method == "GET"
        if not segments or segments[-1] == "{}":
            return
        last = words_of(segments[-1])
        around = {*last, *words_of(segments[-2])} if len(segments) > 1 else set(last)
        if is_get and _CALLER_WORDS & set(last):
            yield from ((stem(noun), Relation.CALLER) for noun in ("user", "account"))
        is_search = bool(_SEARCH_WORDS & around)
        is_list = bool(_LIST_WORDS & set(last)) or (is_get and (documents.returns_list(at) or segments[-1][-1] == "s"))
        if not (is_search or is_list):
            return
        verbs = _SEARCH_WORDS | _LIST_WORDS
        words = last[max((place + 1 for place, word in enumerate(last[:-1]) if word in verbs), default=0) :]
        words = [word for word in words if word not in verbs] or (words_of(segments[-2]) if len(segments) > 1 else [])
        nouns = _nouns(words)
        if is_search and not nouns:  # a global search names its resource kinds in its response or its enums
            kinds = [member.name for member in documents.outputs(at)[:20]]
            kinds += [choice for member in documents.inputs[at] for choice in documents.choices(member.schema)]
            nouns = tuple(stem("".join(words_of(kind))) for kind in kinds)
        yield from ((noun, Relation.SEARCH if is_search else Relation.LIST) for noun in dict.fromkeys(nouns))
