"""Chooses the APIs in which a query is ranked, and detects the vendor that the query names."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from enum import IntEnum
from functools import cached_property
from itertools import islice
from urllib.parse import urlsplit

import numpy as np

from specseek.index import (
    FEW_APIS,
    STOP_WORDS,
    Array,
    Catalog,
    Floats,
    Index,
    Zone,
    name_key,
    rarity,
    runs_in,
    term_of,
    words_in,
)
from specseek.search.candidates import LOG_ODDS_PER_COSINE
from specseek.search.pasted import Pasted
from specseek.search.query import Query
from specseek.search.scope import Filter

_ROUTED_APIS = 5
_APIS_A_STEP = 2
_MOST_APIS_OF_STEPS = 12
_BEFORE_A_VENDOR = frozenset({"in", "on", "with", "using", "via", "from", "through", "at"})
_DOMAIN_ENDINGS = frozenset({"com", "org", "net", "io", "co", "gov", "local"})
_GENERIC = {"api", "apis", "rest", "service", "client", "web", "public", "openapi"} | _DOMAIN_ENDINGS | STOP_WORDS
_MOST_PRIOR = 14.0
_MOST_PRIOR_OF_A_STEP = 3.0  # a task may name the vendor of one step, and still need other APIs for the rest
_SHORTEST_STEP = 3  # words
_ADDRESS = re.compile(r"\S+://\S+|\S+@\S+")  # a URL or an email address is a value, and not a vendor's name
_SENTENCE_END = re.compile(r"[.!?]\s|\n")


class _Stress(IntEnum):
    """How much a word looks like a name."""

    NONE = 0
    PLACED = 1  # as in "on stripe"
    WRITTEN = 2  # with a capital, or before a colon


class Router:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._names = list(index.apis)
        self._positions = {name: at for at, name in enumerate(self._names)}

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog.open(self._index)

    @cached_property
    def vendors(self) -> dict[str, dict[str, float]]:
        """Word -> the APIs that it may name, each with the fraction of the API's name that the word covers."""
        named: dict[str, dict[str, float]] = defaultdict(dict)
        for name, record in self._index.apis.items():
            own = [word for word in runs_in(name.replace("_", "-").lower()) if word not in _GENERIC] or [name]
            for word in _name_words(record.title):
                named[word][name] = 0
            for word in {*own, "".join(own), *words_in(name)} - _GENERIC:
                if not word.isdigit():
                    named[word][name] = 1 if word == "".join(own) else 1 / len(own)
        return named

    def route(
        self, query: Query, pasted: Pasted, views: Floats, allowed: Sequence[str], wanted: Filter, count: int
    ) -> dict[str, float]:
        """Returns each chosen API with its prior: the log odds that it gains if the query names it.

        The chosen APIs have at least `count` operations, if the `allowed` ones do. The first of `views` is the whole
        query, and any others are its clauses.
        """
        if len(allowed) == 1:
            return {allowed[0]: 0}
        named = self._named(query, pasted, allowed)
        if len(allowed) <= FEW_APIS:
            return {name: named.get(name, 0) for name in allowed}
        chosen: dict[str, float] = {}
        whole, *clauses = self._likeliest(query, pasted, views, self._mask(allowed, wanted), named)
        for name in map(self._names.__getitem__, whole):
            if len(chosen) >= _ROUTED_APIS and count <= 0:
                break
            chosen[name] = named.get(name, 0)
            count -= int(wanted.passing(self._index.segment(name)).sum())
        return chosen | {name: named.get(name, 0) for name in self._of_steps(clauses)}

    def route_guesses(
        self, query: Query, pasted: Pasted, guesses: Floats, allowed: Sequence[str], wanted: Filter
    ) -> dict[str, float]:
        """The APIs that match the guesses. Only needed with many APIs: with few, `route` already returns all."""
        named = self._named(query, pasted, allowed)
        orders = self._likeliest(query, pasted, guesses, self._mask(allowed, wanted), named)
        return {name: named.get(name, 0) for name in self._of_steps(orders)}

    def _of_steps(self, orders: Sequence[Iterator[int]]) -> list[str]:
        """Each step of a task may need another API. All steps get their first choice before any gets its second."""
        choices = (at for _ in range(_APIS_A_STEP) for order in orders for at in islice(order, 1))
        return [self._names[at] for at in dict.fromkeys(choices)][:_MOST_APIS_OF_STEPS]

    def _named(self, query: Query, pasted: Pasted, allowed: Sequence[str]) -> dict[str, float]:
        """A word that also appears in other APIs' operations is less likely to be a vendor's name."""
        mentions = _mentions(query.text, self.vendors)
        if not (mentions or pasted.routes):
            return {}
        permitted = self._positions if len(allowed) == len(self._names) else set(allowed)
        priors: dict[str, float] = defaultdict(float)
        for word, stress in mentions.items():
            apis = {name: share for name, share in self.vendors[word].items() if name in permitted}
            if apis and not self._is_topic(word, stress, apis):
                others = self._others_using(word, apis, allowed)
                odds = (100 if stress else 20) * len(apis) / (others + 1)
                weight = math.log1p(odds * math.sqrt(len(allowed)) / len(apis))
                for name, share in apis.items():
                    priors[name] += weight * (0.7 + 0.5 * share)
        if hosts := {
            urlsplit(f"//{route.origin.rpartition('//')[2]}".replace("[", "")).netloc for route in pasted.routes
        }:
            for name in allowed:
                if any(origin.rpartition("//")[2] in hosts for origin in self._index.apis[name].origins):
                    priors[name] += _MOST_PRIOR
        steps = sum(len(clause.words) >= _SHORTEST_STEP for clause in query.clauses)
        most = _MOST_PRIOR_OF_A_STEP if steps > 1 and not hosts else _MOST_PRIOR
        # Scale all priors by the same factor, so that the best match stays first.
        scale = min(1, most / min(_MOST_PRIOR, max(priors.values(), default=1)))
        return {name: min(prior, _MOST_PRIOR) * scale for name, prior in priors.items()}

    def _is_topic(self, word: str, stress: _Stress, apis: Mapping[str, float]) -> bool:
        """Whether the word is a topic and not a name, as `maintenance` in "Fleet Maintenance API".

        A topic gets no prior, since matching it with the operations works better.
        """
        if not any(apis.values()):
            return word.isascii() and stress < _Stress.WRITTEN
        if stress or len(apis) > 1:
            return False
        return self._index.segment(next(iter(apis))).postings.has(term_of(word), [Zone.RESOURCE])

    def _others_using(self, word: str, named: Collection[str], allowed: Sequence[str]) -> int:
        """How many of the allowed APIs have the word in their operations, apart from those that it names."""
        if len(allowed) <= FEW_APIS:
            return sum(name not in named and self._index.segment(name).postings.has(term_of(word)) for name in allowed)
        others = self._mask(allowed, Filter())
        others[[self._positions[name] for name in named]] = False
        return int(np.count_nonzero(others[self.catalog.having(term_of(word))]))

    def _mask(self, allowed: Sequence[str], wanted: Filter) -> Array:
        mask = np.full(len(self._names), len(allowed) == len(self._names))
        if not mask.all():
            mask[[self._positions[name] for name in allowed]] = True
        for names in filter(None, wanted):
            having = np.concatenate([self.catalog.having(name_key(name)) for name in names])
            mask &= np.bincount(having, minlength=len(mask)) > 0
        return mask

    def _likeliest(
        self, query: Query, pasted: Pasted, views: Floats, mask: Array, named: dict[str, float]
    ) -> list[Iterator[int]]:
        """For each view, the positions of the APIs, the likeliest first."""
        scores = np.zeros(len(mask))
        scores[[self._positions[name] for name in named]] = list(named.values())
        scores += self._rare_matches(query, pasted, len(mask))
        best = self.catalog.nearest(views, None if mask.all() else mask)
        if scores.any():  # search the APIs that match by name separately, or thousands of others would hide them
            best = np.maximum(best, self.catalog.nearest(views, mask & (scores >= scores.max() / 2)))
        places = mask.nonzero()[0]
        return [_in_order(places, scores[places], cosines) for cosines in best.take(places, axis=1)]

    def _rare_matches(self, query: Query, pasted: Pasted, apis: int) -> Floats:
        """Scores each API by the query's identifiers and pasted paths, which vectors match poorly."""
        keys = {term for clause in query.clauses for term in clause.identifiers} | set(map(name_key, pasted.names[:40]))
        scores = np.zeros(apis, np.float32)
        for key in keys:
            having = self.catalog.having(key)
            scores[having] += rarity(np.array(len(having)), apis) / (1 if pasted.routes else 2)
        return scores


def _in_order(apis: Array, scores: Array, cosines: Floats) -> Iterator[int]:
    """Yields the best APIs first. APIs with exactly the same cosine are versions of one API, and repeats come last."""
    seen, versions = set(), []
    for at in np.argsort(-(scores + cosines * LOG_ODDS_PER_COSINE), kind="stable"):
        if (cosine := cosines.item(at)) > 0 and cosine in seen:
            versions.append(apis.item(at))
        else:
            seen.add(cosine)
            yield apis.item(at)
    yield from versions


def _name_words(title: str) -> set[str]:
    runs = [run.lower() for run in runs_in(title[:80]) if not re.fullmatch(r"v?[\d_]+", run.lower())]
    unspaced = (word for run in runs if not run.isascii() for word in words_in(run))
    return {*runs, *unspaced} - _GENERIC


def _mentions(text: str, names: Container[str]) -> dict[str, _Stress]:
    """The words of a query that are among `names`."""
    mentions: dict[str, _Stress] = {}
    for runs in map(runs_in, _SENTENCE_END.split(_ADDRESS.sub(" ", text))):
        before = ""
        for run in runs:
            lower = run.lower()
            pair = [before + lower] if before else []  # a name in two words, such as Digital Ocean
            for word in pair + ([lower] if run.isascii() else words_in(run)):
                if word in names:
                    is_written = run.isascii() and (not run[bool(not before) :].islower() or f"{run}:" in text)
                    stress = _Stress.WRITTEN if is_written else _Stress(before in _BEFORE_A_VENDOR)
                    mentions[word] = max(mentions.get(word, stress), stress)
            before = lower
    return mentions
