"""Finds the operations that return the ids that other operations need."""

from collections.abc import Sequence

from specseek.index.documents import Documents
from specseek.index.effects import Effect
from specseek.index.lookups.likely import likely_lookups
from specseek.index.lookups.links import Lookup, Relation
from specseek.index.lookups.sure import sure_lookups

__all__ = ["Lookup", "Relation", "find_lookups"]


def find_lookups(documents: Documents, effects: Sequence[Effect]) -> list[Lookup]:
    """The links, sorted by the operation that needs the id."""
    links: dict[tuple[int, str, int], Lookup] = {}
    for link in (*sure_lookups(documents, effects), *likely_lookups(documents)):
        key = link.consumer, link.parameter, link.provider
        links[key] = link._replace(is_sure=links.get(key, link).is_sure)
    return sorted(links.values(), key=lambda link: link.consumer)
