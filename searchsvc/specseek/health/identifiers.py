"""Finds real values for a path's parameters in the answers that the API has given so far."""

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
_LISTING_WORDS = frozenset({"search", "list", "all", "page", "json"})


class Binding(NamedTuple):
    """Values for the first parameters of a path, in their order."""

    values: tuple[Any, ...] = ()
    is_sure: bool = True  # the thing is known to exist, and to go by these values


class _Listing(NamedTuple):
    values: tuple[Any, ...]
    items: list[Any]


class Identifiers:
    def __init__(self) -> None:
        self._by_path: dict[str, list[_Listing]] = defaultdict(list)
        self._by_noun: dict[str, list[_Listing]] = defaultdict(list)
        self._proven: dict[str, dict[tuple[Any, ...], None]] = defaultdict(dict)

    def learn(self, path: str, values: tuple[Any, ...], body: Any) -> None:
        """From a successful answer."""
        shape = wire_path(path)
        for count, (start, _) in enumerate(_templates(shape), 1):
            self._proven[shape[: start + 2]][values[:count]] = None
        items = items_in(body)
        if items is not None:
            self._by_path[shape.rstrip("/")].append(_Listing(values, items[:_ITEMS_KEPT]))
        if not shape.rstrip("/").endswith("{}"):
            self._by_noun[_noun(shape)].append(_Listing(values, [body] if items is None else items[:_ITEMS_KEPT]))

    def bindings(
        self, path: str, is_whole: Mapping[str, bool], listed: Mapping[str, Any], pins: Mapping[str, Any]
    ) -> list[Binding] | str:
        """The likeliest first, or the parameter that has no value. `listed` come from enums, `pins` from the config."""
        shape, names = wire_path(path), TEMPLATE.findall(path)
        options = [Binding()]
        for start, end, count in _runs(shape):
            run = names[len(options[0].values) :][:count]
            found = [Binding(values) for values in self._proven[shape[:end]]]
            for listing in self._by_path[shape[:start].rstrip("/")]:
                found += _extended(Binding(listing.values), listing.items, run, is_whole)
            for base in options:
                if all(name in pins or name in listed for name in run):
                    given = (pins.get(name, listed.get(name)) for name in run)
                    found.append(Binding((*base.values, *given), is_sure=False))
                for listing in self._elsewhere(shape[:start], run):
                    if listing.values[: len(base.values)] == base.values[: len(listing.values)]:
                        found += _extended(base._replace(is_sure=False), listing.items, run, is_whole)
            best: dict[tuple[Any, ...], Binding] = {}
            for binding in found:
                if all(str(pins.get(name, value)) == str(value) for name, value in zip(names, binding.values)):  # noqa: B905
                    best.setdefault(binding.values, binding)
            if not (options := list(best.values())[:MOST_TRIES]):
                return str(run[0])
        return options

    def _elsewhere(self, collection: str, run: list[str]) -> list[_Listing]:
        """Lists of the same kind of thing, or else of anything with a field of that very name, such as `username`."""
        same_kind = self._by_noun[_noun(collection)] + self._by_noun[_noun(run[-1])]
        if any(listing.items for listing in same_kind) or len(run) > 1 or run[0] in (*_NUMBERS, "name", "key"):
            return same_kind
        listings = (listing for listings in self._by_noun.values() for listing in listings)
        return [each for each in listings if each.items and isinstance(each.items[0], dict) and run[0] in each.items[0]]

    def value_for(self, name: str, is_whole: bool) -> Any:
        """For a query parameter such as `project_id`, from a list of projects."""
        items = (item for listing in self._by_noun[_noun(name)] if not listing.values for item in listing.items)
        return next((handles[0][0] for item in items if (handles := _handles(item, name, is_whole))), None)


def wire_path(path: str) -> str:
    return TEMPLATE.sub("{}", path)


def items_in(body: Any, depth: int = 2) -> list[Any] | None:
    """A list, bare or in an envelope."""
    if isinstance(body, list):
        return body
    if not (isinstance(body, dict) and depth) or "id" in body:
        return None
    inner = [found for value in body.values() if (found := items_in(value, depth - 1)) is not None]
    return max(inner, key=lambda items: (bool(items) and isinstance(items[0], dict), len(items)), default=None)


def _templates(shape: str) -> Iterator[tuple[int, int]]:
    return ((at, at + 2) for at in range(len(shape)) if shape.startswith("{}", at))


def _runs(shape: str) -> list[tuple[int, int, int]]:
    """Start, end and count of each run of parameters, such as `{owner}/{repo}`, which name one thing together."""
    runs: list[tuple[int, int, int]] = []
    for start, end in _templates(shape):
        if runs and shape[runs[-1][1] : start] == "/":
            runs[-1] = (runs[-1][0], end, runs[-1][2] + 1)
        else:
            runs.append((start, end, 1))
    return runs


def _noun(text: str) -> str:
    words = [word for word in words_of(text) if word not in _LISTING_WORDS and word not in _ID_WORDS]
    return stem(words[-1]) if words else ""


def _extended(base: Binding, items: list[Any], names: list[str], is_whole: Mapping[str, bool]) -> Iterator[Binding]:
    """Two items by their likeliest field come before the first by its next one."""
    choices = [[_handles(item, name, is_whole[name]) for name in names] for item in items]
    usable = [each for each in choices if all(each)]
    for handles, rank in [*((each, 0) for each in usable[:2]), *((each, 1) for each in usable[:1])]:
        picked = [each[min(rank, len(each) - 1)] for each in handles]
        yield Binding((*base.values, *(value for value, _ in picked)), base.is_sure and all(sure for _, sure in picked))


def _handles(item: Any, name: str, is_whole: bool, depth: int = 1) -> list[tuple[Any, bool]]:
    """What of `item` the parameter may stand for, likeliest first, and whether its name leaves no doubt."""
    if not isinstance(item, dict):
        return [(item, False)] if _is_usable(item, is_whole) else []
    fields = {"".join(words_of(key)): value for key, value in item.items()}
    words = words_of(name) or [""]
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
