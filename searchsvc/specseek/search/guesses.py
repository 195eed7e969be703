"""Guesses are the titles that the caller expects. Each is scored separately, and then combined with the query.

The query's own scores are computed first, so a wrong guess cannot change them.
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from specseek.index import Array, Encoded, Floats, product, route_keys, route_text, unit
from specseek.search.candidates import Candidates, candidates_for_guesses
from specseek.search.evidence import Evidence
from specseek.search.matching import Matches
from specseek.search.pasted import METHODS
from specseek.search.query import Clause, read_clause
from specseek.search.relevance import relevance_columns
from specseek.search.scope import Scope
from specseek.search.scoring import Scores
from specseek.search.signals import Signals, shares_of
from specseek.search.weights import Weights

_PATH = re.compile(
    rf"(?:(?<![A-Za-z])(?P<method>(?i:{METHODS}))\s+|(?<![\w/.}}>]))[`'\"]?(?:https?://[^\s/]+)?"
    r"(?P<path>/[\w{:<$@#][^\s`'\",;)）?]*)(?:\?\S*)?"
)
_METHOD = re.compile(rf"(?<![A-Za-z])(?P<method>{METHODS})(?![A-Za-z])(?P<path>)")
_PARAMETER = re.compile(r"(?<=/)(?::\w+|<[^/>]*>|\$\{[^/}]*\}|\d+(?=/|$))")
_NAME_IN_PATH = re.compile(r"{[^}]*}")
_AROUND_A_TITLE = " \t-–—:：|,()（）[]`'\""


class Guess(NamedTuple):
    title: str
    method: str
    path: str

    @classmethod
    def parse(cls, text: str) -> "Guess":
        """Parses a title, which may have a method and a path before or after it."""
        if not (route := _PATH.search(text) or _METHOD.search(text)):
            return cls(text, "", "")
        title = " ".join(part.strip(_AROUND_A_TITLE) for part in (text[: route.start()], text[route.end() :])).strip()
        return cls(title, (route["method"] or "").upper(), _PARAMETER.sub("{}", route["path"]))

    @property
    def text(self) -> str:
        """The guess in the same format as an operation's text for the encoder."""
        return " | ".join(filter(None, (self.title, route_text(self.method, self.path).strip()))) or "/"

    @property
    def clause(self) -> Clause:
        return read_clause(f"{self.title} {_NAME_IN_PATH.sub('', self.path)}")


class EncodedGuesses(NamedTuple):
    """One question's guesses. The encoder may still be working on them, so read their vectors as late as possible."""

    parsed: list[Guess]
    encoded: Sequence[Encoded]
    places: list[int]  # the index of each guess in `encoded`

    def vectors(self) -> Floats:
        return np.concatenate([self.encoded[at].views for at in self.places])


class GuessEvidence(NamedTuple):
    scope: Scope  # the query's APIs, and then those that only a guess found
    candidates: Candidates  # these include the query's own candidates
    signals: Signals  # shape: (guesses, candidates, signals)
    agreement: Floats  # shape: (guesses,); the cosine with the nearest view of the query
    cosines: Floats  # shape: (candidates,); the cosine with the nearest view of the query
    destroys: float  # the log odds that the first guess destroys something

    def named_first(self) -> list[int]:
        """The operations with exactly the method and path of the first guess."""
        is_same = self.signals.column("route:same_method")[0] * self.signals.column("route:same_path")[0]
        return list(self.candidates.operations[is_same > 0].tolist())


class GuidedScores(NamedTuple):
    log_odds: Floats  # shape: (candidates,)
    confidence: float
    signals: Signals


def gather_guesses(plain: Evidence, guesses: EncodedGuesses, scope: Scope) -> GuessEvidence:
    matches = Matches([guess.clause for guess in guesses.parsed], scope, with_whole=False)
    guessed = np.array([route_keys(guess.method, guess.path) for guess in guesses.parsed], np.uint32)[:, None]
    vectors = guesses.vectors()
    candidates = candidates_for_guesses(scope, vectors, matches, plain.candidates.operations)
    is_given, is_same = guessed > 0, guessed == scope.take("routes", candidates.operations)
    columns = relevance_columns(scope, matches, candidates)
    columns |= {
        ("route:same_method", "route:same_path", "route:same_ending", "route:same_resource"): is_given & is_same,
        ("route:other_method", "route:other_path", "route:other_ending", "route:other_resource"): is_given & ~is_same,
        "query:has_title": [[bool(guess.title)] for guess in guesses.parsed],
    }
    views = plain.encoded.views
    return GuessEvidence(
        scope,
        candidates,
        Signals.of(candidates.cosines.shape, columns),
        (unit(vectors) @ unit(views).T).max(axis=1),
        product(scope.vectors_of(candidates.operations), views.T).max(axis=1),
        guesses.encoded[guesses.places[0]].destroys,
    )


def score_guided(plain: Evidence, scores: Scores, guessed: GuessEvidence, weights: Weights) -> GuidedScores:
    meant = weights.guess.score(guessed.signals)
    signals = guided_signals(plain, scores, guessed, meant)
    log_odds = weights.guided.score(signals)
    confidence = weights.guided_confidence.score(guided_confidence_signals(scores, guessed, meant, signals, log_odds))
    return GuidedScores(log_odds, float(confidence), signals)


def own_places(plain: Evidence, guessed: GuessEvidence) -> Array:
    """The indices of the query's own candidates among all candidates."""
    return guessed.candidates.operations.searchsorted(plain.candidates.operations)


def guided_signals(plain: Evidence, scores: Scores, guessed: GuessEvidence, meant: Floats) -> Signals:
    """`meant` is, for each guess and candidate, the log odds that the guess means that candidate."""
    count, candidates = len(meant), guessed.candidates
    own = np.full(len(candidates.operations), scores.log_odds.min(), np.float32)
    own[own_places(plain, guessed)] = scores.log_odds
    named = candidates.priors - candidates.priors.max()
    meant, own_gaps = meant + named, own - own.max()
    shares, gaps = shares_of(meant), meant - meant.max(axis=1, keepdims=True)
    # A guess is trusted more if the query alone also scores its best candidates highly.
    cosine_gaps = guessed.cosines - guessed.cosines.max()
    finds = np.exp(gaps) / np.exp(gaps).sum(axis=1, keepdims=True)
    trust = finds @ np.exp(own_gaps / 4)
    by_place = 1 / np.arange(1, count + 1, dtype=np.float32)
    consumer, provider = candidates.links.T[:2]
    return Signals.of(
        own.shape,
        {
            "query_alone:score": own / 4,
            "query_alone:gap": own_gaps / 4,
            "query_alone:share": np.exp(own_gaps) / np.exp(own_gaps).sum(),
            "query_alone:cosine": cosine_gaps * 10,
            "named_api:prior": named / 4,
            "guesses:best": meant.max(axis=0) / 4,
            "guesses:mean": meant.sum(axis=0) / (4 * count),
            "guesses:gap": gaps.max(axis=0) / 4,
            "guesses:first_gap": gaps[0] / 4,
            "guesses:share": shares.max(axis=0),
            "guesses:first_share": shares[0],
            "guesses:sum": np.sqrt(by_place @ shares),
            "guesses:leads": finds.max(axis=0),
            "guesses:trusted": np.sqrt((shares * trust[:, None]).max(axis=0)),
            "guesses:agreeing": (np.sqrt(shares) * guessed.agreement[:, None]).max(axis=0) * 2,
            "guesses:looked_up": np.sqrt(np.minimum(np.bincount(provider, shares.max(axis=0)[consumer], len(own)), 1)),
            "query:agreement": guessed.agreement.max() * 4,
            "query:trust": trust.max() * 2,
            "query:guesses": math.log(count),
            "query:clauses": math.log(len(plain.query.clauses)),
        },
    )


def guided_confidence_signals(
    scores: Scores, guessed: GuessEvidence, meant: Floats, signals: Signals, log_odds: Floats
) -> Signals:
    """A guess adds confidence only if the API has a matching operation that also suits the query."""
    best = int(log_odds.argmax())
    guess = int(meant[:, best].argmax())
    of_the_match = ("meaning:cosine", "words:query_covered", "words:query_in_title", "words:title_covered")
    of_the_route = ("route:same_path", "route:same_ending", "route:other_resource")
    of_the_best = (
        "query_alone:score",
        "query_alone:gap",
        "query_alone:cosine",
        "guesses:trusted",
        "query:agreement",
        "query:guesses",
    )
    return Signals.of(
        (),
        {
            "query_alone:confidence": scores.confidence / 2,
            "query:scope": math.log(guessed.scope.size) / 4,
            "best:guided": log_odds[best] / 4,
            "best:guess": meant[guess, best] / 4,
            "best:first_guess": meant[0].max() / 4,
            "best:each_guess": meant.max(axis=1).sum() / (4 * len(meant)),
            **{
                name: guessed.signals.column(name)[guess, best]
                for name in (*of_the_match, *of_the_route, "query:known_words")
            },
            **{name: signals.column(name)[best] for name in of_the_best},
        },
    )
