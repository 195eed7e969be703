"""Gathers the evidence for questions, in one generation of the index."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from specseek.index import FEW_APIS, Encoded, Encoder, Index, load_faiss
from specseek.search.acronyms import spelt_out
from specseek.search.evidence import Evidence, gather_evidence
from specseek.search.guesses import EncodedGuesses, Guess, GuessEvidence, gather_guesses
from specseek.search.pasted import pasted_operations, read_pasted
from specseek.search.phrase_index import PhraseIndex
from specseek.search.phrase_matching import PhraseMatches, apis_called_for
from specseek.search.phrases import Synonyms
from specseek.search.query import Query, parse_query
from specseek.search.request import Question
from specseek.search.routing import Router
from specseek.search.scope import Filter, Scopes


class Retrieved:
    def __init__(self, evidence: Evidence, gather_guesses: Callable[[], GuessEvidence] | None = None) -> None:
        self.evidence = evidence
        self._gather_guesses = gather_guesses

    def guessed(self) -> GuessEvidence | None:
        """Returns None if there are no guesses. It waits for the encoder, so score the query alone first."""
        return self._gather_guesses() if self._gather_guesses else None


class Bounds(NamedTuple):
    """Where a search looks, and for how many operations."""

    apis: Sequence[str]
    wanted: Filter
    hits: int


class Retriever:
    def __init__(self, index: Index, encoder: Encoder, phrases: PhraseIndex) -> None:
        self.index = index
        self.encoder = encoder
        self._phrases = phrases
        self._synonyms = Synonyms(phrases)
        self._router = Router(index)
        self._scopes = Scopes(index)

    def retrieve(self, questions: Sequence[Question], bounds: Bounds, without: str = "") -> Iterator[Retrieved | None]:
        """Yields None if no operation is in scope. The encoder works on later texts while the first are searched."""
        questions = [question.checked() for question in questions]
        queries = [parse_query(self._synonyms.translated(each.query, bounds.apis)) for each in questions]
        guesses = [
            list(dict.fromkeys(Guess.parse(self._synonyms.translated(text, bounds.apis)) for text in each.guesses))
            for each in questions
        ]
        load_faiss()  # while the encoder still loads

        texts = [guess.text for guess in chain(*guesses)]
        encoded = self.encoder.encode_queries([query.texts for query in queries], texts) if queries else []
        places = iter(range(len(queries), len(encoded)))
        for at, (question, query, own) in enumerate(zip(questions, queries, guesses, strict=True)):
            of_guesses = EncodedGuesses(own, encoded, list(islice(places, len(own))))
            yield self._one(question.query, query, encoded[at], of_guesses, bounds, without)

    def _one(
        self, text: str, query: Query, encoded: Encoded, guesses: EncodedGuesses, bounds: Bounds, without: str
    ) -> Retrieved | None:
        allowed, wanted, count = bounds
        pasted = read_pasted(text)
        views = encoded.views[:1] if without == "clauses" else encoded.views
        priors = self._router.route(query, pasted, views, allowed, wanted, count) if allowed else {}
        phrases = self._phrases
        held = (phrases.held_by(text) or phrases.held_by(query.text)) if phrases.size else {}
        if phrases.size and len(priors) < len(allowed):
            called_for = {*map(phrases.api_of, held), *apis_called_for(phrases, views, allowed)}
            priors = dict.fromkeys(sorted(called_for.intersection(allowed)), 0.0) | priors
        if not (scope := self._scopes.of(priors, wanted)):
            return None
        if without != "acronyms" and (spelt := spelt_out(query.text, scope)) != query.text:
            query = parse_query(spelt)
            (encoded,) = self.encoder.encode_queries([query.texts])
        matches = PhraseMatches(phrases, query, encoded.views, scope) if phrases.size else None
        told = {"pasted": pasted_operations(pasted, scope), "taught": matches.held(held) if matches else {}}
        evidence = gather_evidence(query, encoded, scope, count, told, matches)

        def of_guesses() -> GuessEvidence:
            if len(allowed) > FEW_APIS:
                further = self._router.route_guesses(query, pasted, guesses.vectors(), allowed, wanted)
                if further.keys() - priors.keys() and (wider := self._scopes.of(priors | further, wanted)):
                    return gather_guesses(evidence, guesses, wider)
            return gather_guesses(evidence, guesses, scope)

        return Retrieved(evidence, of_guesses if guesses.parsed else None)
