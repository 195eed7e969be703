"""Finds real values for a path's parameters in the API's earlier responses."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from specseek.index import stem
from specseek.snippets import words_of
from specseek.spec import TEMPLATE

MOST_TRIES = 3
_ITEMS_KEPT = 5
_ID_WORDS = ("id", "uuid", "sid", "uid", "pk")
_NUMBERS = ("number", "iid", "index", "id")
_NAMES = ("slug", "login", "username", "name", "key", *_ID_WORDS, "sha", "code")
# A path such as `/flows/filter` lists the collection `/flows`. A search may also return deleted resources.
_LISTS = frozenset({"list", "all", "page", "paginate", "filter"})
_SEARCHES = frozenset({"search", "query", "find"})
_NO_NOUNS = frozenset({"json", "ids", "get", "by", *_LISTS, *_SEARCHES, *_ID_WORDS})

Nouns = tuple[str, ...]  # the stems that name a kind of resource, such as `flow` and `run`


class Binding(NamedTuple):
    """Values for the first parameters of a path, in their order."""

    values: tuple[Any, ...] = ()
    is_sure: bool = True  # a resource with exactly these ids is known to exist


class _Listing(NamedTuple):
    values: tuple[Any, ...]
    items: list[Any]
    nouns: Nouns
    is_sure: bool


class Identifiers:
    def __init__(self) -> None:
        self._by_path: dict[str, list[_Listing]] = defaultdict(list)
        self._by_noun: dict[str, list[_Listing]] = defaultdict(list)
        # By path: the values of its successful requests, each with the kind of its last parameter.
        self._proven: dict[str, dict[tuple[Any, ...], str]] = defaultdict(dict)

    def learn(self, path: str, values: tuple[Any, ...], body: Any) -> None:
        """Records the ids in a successful request and in its response."""
        shape = wire_path(path).rstrip("/")
        for count, ((_, end), name) in enumerate(zip(_templates(shape), TEMPLATE.findall(path), strict=True), 1):
            self._proven[shape[:end]].setdefault(values[:count], _kind_of(name))
        items, nouns = items_in(body), nouns_of(shape)
        listing = _Listing(values, [body] if items is None else items[:_ITEMS_KEPT], nouns, is_sure=True)
        if items is not None:
            self._by_path[shape].append(listing)
            if collection := listed_by(path):
                is_sure = _SEARCHES.isdisjoint(words_of(shape.removeprefix(collection)))
                self._by_path[collection].append(listing._replace(is_sure=is_sure))
        if nouns and not shape.endswith("{}"):
            self._by_noun[nouns[-1]].append(listing)

    def learn_kind(self, nouns: Nouns, items: list[Any]) -> None:
        """Records resources that were not in a list. Their ids are only guesses, until a request with one succeeds."""
        if nouns and items:
            self._by_noun[nouns[-1]].append(_Listing((), items[:_ITEMS_KEPT], nouns, is_sure=False))

    def bindings(
        self, path: str, is_whole: Mapping[str, bool], listed: Mapping[str, Any], pins: Mapping[str, Any]
    ) -> list[Binding] | str:
        """The values to try, likeliest first. If a parameter has no value, returns its name instead.

        `listed` has values from enums, and `pins` has values from the config.
        """
        shape, names = wire_path(path), TEMPLATE.findall(path)
        options = [Binding()]
        for _, end, count in _runs(shape):
            run = names[len(options[0].values) :][:count]
            collection = collection_before(path, run[0])
            # A value that works for `/notes/{id}` may be wrong for `/notes/{key}/latest`.
            proven = [Binding(values, kind == _kind_of(run[-1])) for values, kind in self._proven[shape[:end]].items()]
            found = [each for each in proven if each.is_sure]
            for listing in self._by_path[collection]:
                found += self._extended(Binding(listing.values, listing.is_sure), listing.items, run, is_whole)
            found += proven
            for base in options:
                if all(name in pins or name in listed for name in run):
                    given = (pins.get(name, listed.get(name)) for name in run)
                    found.append(Binding((*base.values, *given), is_sure=False))
                for listing in self._elsewhere(collection, run):
                    if listing.values[: len(base.values)] == base.values[: len(listing.values)]:
                        found += self._extended(base._replace(is_sure=False), listing.items, run, is_whole)
            best: dict[tuple[Any, ...], Binding] = {}
            for binding in found:
                if all(str(pins.get(name, value)) == str(value) for name, value in zip(names, binding.values)):  # noqa: B905
                    best.setdefault(binding.values, binding)
            if not (options := list(best.values())[:MOST_TRIES]):
                return str(run[0])
        return options

    def value_for(self, name: str, is_whole: bool) -> Any:
        """A value for a query parameter or a body field. For example, `project_id` gets the id of a listed project."""
        items = (item for listing in self._lists_of(name) if not listing.values for item in listing.items)
        return next((handles[0][0] for item in items if (handles := _handles(item, name, is_whole))), None)

    def _lists_of(self, text: str) -> list[_Listing]:
        """For `flow_run_id`, lists of flow runs come before those of any other runs."""
        nouns = nouns_of(text)
        listings = self._by_noun[nouns[-1]] if nouns else []
        return sorted(listings, key=lambda each: (each.nouns != nouns, not each.is_sure))

    def _elsewhere(self, collection: str, run: list[str]) -> list[_Listing]:
        """Other lists of this kind of resource. Without any, lists whose items have a field named as the parameter."""
        same_kind = self._lists_of(collection) + self._lists_of(run[-1])
        if any(listing.items for listing in same_kind) or len(run) > 1 or run[0] in (*_NUMBERS, "name", "key"):
            return same_kind
        listings = (listing for listings in self._by_noun.values() for listing in listings)
        return [each for each in listings if each.items and isinstance(each.items[0], dict) and run[0] in each.items[0]]

    def _extended(
        self, base: Binding, items: list[Any], names: list[str], is_whole: Mapping[str, bool]
    ) -> Iterator[Binding]:
        """Tries the likeliest field of the first two items, and then the next likeliest field of the first item."""
        choices = [[_handles(self._joined(item, name), name, is_whole[name]) for name in names] for item in items]
        usable = [each for each in choices if all(each)]
        usable.sort(key=lambda handles: not all(each[0][1] for each in handles))
        for handles, rank in [*((each, 0) for each in usable[:2]), *((each, 1) for each in usable[:1])]:
            picked = [each[min(rank, len(each) - 1)] for each in handles]
            is_sure = base.is_sure and all(sure for _, sure in picked)
            yield Binding((*base.values, *(value for value, _ in picked)), is_sure)

    def _joined(self, item: Any, name: str) -> Any:
        """Follows a reference: if `{flow_name}` is needed and the item has only `flow_id`, returns that flow."""
        fields, owner = fields_of(item) if isinstance(item, dict) else {}, words_of(name)[:-1]
        if not owner or "".join(words_of(name)) in fields or (wanted := fields.get("".join([*owner, "id"]))) is None:
            return item
        owners = [each for listing in self._lists_of(" ".join(owner)) for each in listing.items]
        found = (each for each in owners if isinstance(each, dict) and each.get("id") == wanted)
        return item if item in owners else next(found, None)


def wire_path(path: str) -> str:
    return TEMPLATE.sub("{}", path)


def is_identifier(name: str) -> bool:
    return any(word in (*_ID_WORDS, "ids") for word in words_of(name)[-1:])


def listed_by(path: str) -> str:
    """Returns `/flows` for a list path such as `/flows/filter` or `/flows:search`, or an empty string."""
    shape = wire_path(path).rstrip("/")
    cut = max(shape.rfind("/"), shape.rfind(":"), 0)
    words = set(words_of(shape[cut:])) - {"get", "by"}
    return shape[:cut] if words and words <= _LISTS | _SEARCHES else ""


def collection_before(path: str, name: str) -> str:
    """The collection from which `{name}` selects a resource. For `/flows/name/{name}`, it is `/flows`."""
    collection = wire_path(path.partition(f"{{{name}}}")[0]).rstrip("/")
    parent, _, segment = collection.rpartition("/")
    words = words_of(segment)
    is_selector = words[:1] == ["by"] or (words and words == words_of(name)[-1:])
    return parent if is_selector and nouns_of(parent.rpartition("/")[2]) else collection


def items_in(body: Any, depth: int = 2) -> list[Any] | None:
    """The list in a response: the body itself, or a list inside an envelope."""
    if isinstance(body, list):
        return body
    if not (isinstance(body, dict) and depth) or "id" in body:
        return None
    inner = [found for value in body.values() if (found := items_in(value, depth - 1)) is not None]
    return max(inner, key=lambda items: (bool(items) and isinstance(items[0], dict), len(items)), default=None)


def _templates(shape: str) -> Iterator[tuple[int, int]]:
    return ((at, at + 2) for at in range(len(shape)) if shape.startswith("{}", at))


def _runs(shape: str) -> list[tuple[int, int, int]]:
    """Start, end and size of each group of adjacent parameters. `{owner}/{repo}` together name one resource."""
    runs: list[tuple[int, int, int]] = []
    for start, end in _templates(shape):
        if runs and shape[runs[-1][1] : start] == "/":
            runs[-1] = (runs[-1][0], end, runs[-1][2] + 1)
        else:
            runs.append((start, end, 1))
    return runs


def nouns_of(text: str) -> Nouns:
    """The nouns in a name. For a path, those in the last segment that has nouns."""
    found = ([word for word in words_of(part) if word not in _NO_NOUNS] for part in reversed(text.split("/")))
    return tuple(map(stem, next(filter(None, found), [])))


def _kind_of(name: str) -> str:
    """`{id}` and `{flow_id}` take the same values, and so do `{user}` and `{username}`."""
    last = (words_of(name) or [""])[-1]
    return "id" if last in _ID_WORDS else last if last in ("key", "slug", "number") else "name"


def fields_of(item: dict[str, Any]) -> dict[str, Any]:
    return {"".join(words_of(key)): value for key, value in item.items()}


def _handles(item: Any, name: str, is_whole: bool, depth: int = 1) -> list[tuple[Any, bool]]:
    """The item's values that may fit the parameter, likeliest first, each with whether the match is certain."""
    if not isinstance(item, dict):
        return [(item, False)] if _is_usable(item, is_whole) else []
    fields, words = fields_of(item), words_of(name) or [""]
    inner = fields.get("".join(words), fields.get("metadata"))
    if depth and isinstance(inner, dict) and (found := _handles(inner, name, is_whole, depth - 1)):
        return found
    certain = ["".join(words), *([words[-1]] if words[-1] in (*_ID_WORDS, "name", "slug", "key", "number") else [])]
    values: dict[Any, bool] = {}
    for key in (*certain, *(_NUMBERS if is_whole else _NAMES)):
        if _is_usable(fields.get(key), is_whole):
            values.setdefault(fields[key], key in certain and not values and "/" not in str(fields[key]))
    return list(values.items())


def _is_usable(value: Any, is_whole: bool) -> bool:
    return type(value) is int or (not is_whole and type(value) is str and 0 < len(value) <= 200)
