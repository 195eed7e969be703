"""Expands acronyms in a query: people write `NSG` where the spec says network security group."""

import re

from specseek.index import STOP_WORDS, Zone, term_of
from specseek.search.scope import Scope

# A lower-case acronym counts only if it has no vowel, so that it cannot be a word.
_INITIALS = re.compile(r"(?<![\w./@-])([A-Z]{2,5}|[b-df-hj-np-tv-xz]{3,5}?)s?(?![\w/@-]|\.\w)", re.ASCII)
# These are never expanded, even if a resource has the same initials.
_COMMON = frozenset({"id", "ip", "ok", "am", "pm", "uk", "eu", "gb", "mb", "tb", "api", "url"}) | STOP_WORDS


def spelt_out(text: str, scope: Scope) -> str:
    """Adds the resource's name after each acronym, unless a title or a path uses the acronym itself."""

    def explained(found: re.Match[str]) -> str:
        initials = found[1].lower()
        parts = sorted(scope.parts, key=lambda part: -part.prior)
        meaning = next(filter(None, (part.segment.acronyms.get(initials) for part in parts)), None)
        if not meaning or initials in _COMMON or _is_used(initials, scope):
            return found[0]
        return f"{found[0]} ({meaning})"

    return _INITIALS.sub(explained, text)


def _is_used(word: str, scope: Scope) -> bool:
    return any(part.segment.postings.has(term_of(word), [Zone.TITLE, Zone.PATH]) for part in scope.parts)
