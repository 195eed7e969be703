"""Query -> ranked operations -> an answer within a token budget."""

from specseek.search.answer import DEFAULT_TOKENS, Answer, Hit
from specseek.search.query import MAX_QUERY_CHARS
from specseek.search.ranking import VARIANTS, Ranked, Ranker, Ranking
from specseek.search.searcher import MAX_LIMIT, MAX_OFFSET, MIN_TOKENS, Searcher

__all__ = [
    "DEFAULT_TOKENS",
    "MAX_LIMIT",
    "MAX_OFFSET",
    "MAX_QUERY_CHARS",
    "MIN_TOKENS",
    "VARIANTS",
    "Answer",
    "Hit",
    "Ranked",
    "Ranker",
    "Ranking",
    "Searcher",
]
