"""Tells an agent where the ids that a hit needs come from."""

from collections.abc import Sequence
from functools import lru_cache

from specseek.index import Segment
from specseek.snippets import INVISIBLE, plain_text, shorten

_MOST_HINTS = 3


def lookup_hints(segment: Segment, position: int, ranked: Sequence[int]) -> tuple[str, ...]:
    """Shows a sure link if its provider is in `ranked`, or if it supplies the id that the operation acts on.

    If an id has several providers, the hint names the best ranked one, or else the most closely related one.
    """
    if not (links := segment.sure_lookups(position)):
        return ()
    best: dict[str, tuple[int, int, int]] = {}
    for link in links:
        if (is_ranked := link.provider in ranked) or link.is_acted_on:
            option = ranked.index(link.provider) if is_ranked else len(ranked), link.relation, link.provider
            if link.parameter not in best or option < best[link.parameter]:
                best[link.parameter] = option
    hints: tuple[str, ...] = ()
    for name, (_, _, provider) in best.items():
        card = segment.cards[provider]
        hints += (_hint(name, card.method, card.path),)
    return hints[:_MOST_HINTS]


@lru_cache(maxsize=4096)
def _hint(parameter: str, method: str, path: str) -> str:
    return f"`{plain_text(parameter, 60)}` comes from `{shown_path(f'{method} {path}')}`"


@lru_cache(maxsize=4096)
def shown_path(path: str) -> str:
    return shorten(" ".join(INVISIBLE.sub("", path).split()), 400)
