"""Tells an agent where the ids that a hit needs come from."""

from collections.abc import Sequence
from functools import lru_cache

from specseek.index.segment import Segment
from specseek.snippets import plain_text
from specseek.snippets.text import INVISIBLE, shorten


def lookup_hints(segment: Segment, position: int, ranked: Sequence[int]) -> tuple[str, ...]:
    """For each id, the provider that ranks best, else the nearest relation."""
    start, end = segment.lookup_starts[position : position + 2].tolist()
    options: dict[str, list[tuple[int, int, str]]] = {}
    for row, (provider, relation, is_last, is_opaque) in enumerate(segment.arrays["lookups"][start:end, 1:5].tolist()):
        if provider in ranked or (is_last and is_opaque):
            place = ranked.index(provider) if provider in ranked else len(ranked)
            route = f"{segment.cards[provider].method} {segment.cards[provider].path}"
            options.setdefault(segment.lookup_parameters[start + row], []).append((place, relation, route))
    return tuple(
        f"`{plain_text(name, 60)}` comes from `{shown_path(min(providers)[2])}`"
        for name, providers in list(options.items())[:3]
    )


@lru_cache(maxsize=4096)
def shown_path(path: str) -> str:
    return shorten(" ".join(INVISIBLE.sub("", path).split()), 400)
