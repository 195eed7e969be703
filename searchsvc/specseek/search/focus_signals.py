"""The signals that show whether a query is about one of an operation's fields or enum values."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from specseek.index import ENTRY_FLAGS, SECTIONS, Array, Card, Floats, Segment, field_log_odds, terms_in, terms_of
from specseek.search.query import CUES, Query
from specseek.search.signals import Columns, Signals

# Bit flags for how a term of a field's name relates to the query. One look-up returns them all.
_IN_TITLE = 1  # both the query and the operation's title or path have the term
_ASKED = 2  # the query has the term, and the title does not account for it
_AS_CODE = 4
_NEGATED = 8  # it follows a negation in the query
_OPERATOR = 16  # an operator in a filter's name, such as `eq`
_NEGATING = 32  # a negating operator in a filter's name, such as `not`
_PADDING = 0  # the term that pads a short name
_FILTER_WORDS = dict.fromkeys([_PADDING, *terms_in("all eq like contains")], _OPERATOR) | dict.fromkeys(
    terms_in("not ne neq nin exclude except without"), _NEGATING
)
_RENAMING = re.compile(r"\bre(?:nam|titl)|重命名|改名", re.IGNORECASE)  # such a verb implies its field
# The group holds the words that follow the negation.
_NEGATION = re.compile(
    r"(?:\b(?:not|no|non|never|without|except|exclud\w*|other than|leave out|skip|hide)\b|n't\b|[不没非除未])"
    r"(\W*\w*\W*\w*)",
    re.IGNORECASE,
)
_FLAG_NAMES = tuple(f"priors:{name}" for name in ENTRY_FLAGS)
_FLAG_COLUMNS = (np.arange(1 << len(ENTRY_FLAGS))[:, None] >> np.arange(len(ENTRY_FLAGS)) & 1).astype(np.float32)
_SECTION_NAMES = tuple(f"priors:in_{name}" for name in SECTIONS)
_SECTION_COLUMNS = np.eye(len(SECTIONS), dtype=np.float32)


class FieldEvidence(NamedTuple):
    """Each array has one item for each entry of an operation's trees of fields."""

    rows: Array  # in the segment
    sections: Array
    signals: Signals
    says_the_opposite: Array | None  # a mask of the entries that contradict the query; None if there are none


class FieldQuery:
    """A query, prepared once for the fields of all its hits. `words` are the encoder's vectors of its word pieces."""

    def __init__(self, query: Query, words: Floats) -> None:
        self._words = words
        self._cues = [*query.cues, math.log(len(query.clauses))]
        self._said = {term for clause in query.clauses for term in terms_of(clause.words)}
        self._asked = self._said.union(*[clause.joins for clause in query.clauses])
        if _RENAMING.search(query.text):
            self._asked.update(terms_in("name title"))
        self._as_code = {term for clause in query.clauses for term in clause.identifiers}
        self._negations = _NEGATION.findall(query.text)
        self._meanings = _with_bits(_FILTER_WORDS, terms_in(" ".join(self._negations)), _NEGATED)

    def says_only_the_title(self, card: Card) -> bool:
        return self._said.issubset(terms_in(f"{card.method} {card.title} {card.path}"))

    def evidence(self, segment: Segment, position: int) -> FieldEvidence:
        card, arrays = segment.cards[position], segment.arrays
        in_title = self._asked.intersection(terms_in(f"{card.title} {card.path}")) - self._as_code
        asked = self._asked - in_title | self._as_code
        meanings = _with_bits(self._meanings, in_title, _IN_TITLE)
        meanings = _with_bits(_with_bits(meanings, asked, _ASKED), self._as_code, _AS_CODE)

        # Entries are the last axis of each array, since numpy is slow along a short last axis.
        rows, sections = segment.field_rows(position)
        fields, up, up_to_top, depth, flags = arrays["trees.entries"].take(rows, axis=0).T.copy()
        terms = arrays["fields.terms"].take(fields, axis=0).T.copy()  # the whole name, then its words
        bits = _looked_up(meanings, terms)
        whole, of_words = bits[0], bits[1:]

        is_whole, has_parent, is_nested = whole & _ASKED > 0, up > 0, depth > 0
        sizes = np.maximum((terms[1:] > 0).sum(axis=0), 1)
        covered = (of_words & _ASKED).sum(axis=0) / (sizes * _ASKED)
        by_title = (of_words & _IN_TITLE).sum(axis=0) / sizes
        places, traits = np.arange(len(rows)), _FLAG_COLUMNS.take(flags, axis=0)
        above, is_value = places - up, traits[:, ENTRY_FLAGS.index("is_value")]
        top_mentioned = (covered + by_title)[places - up_to_top]
        meant = field_log_odds(self._words, arrays["fields.vectors"].take(fields, axis=0))
        meant = np.minimum(np.maximum(meant, -12), 12)
        columns: Columns = {
            "meaning:field": meant / 2,
            "meaning:gap": (meant - meant.max(initial=-12)) / 2,
            "meaning:parent": meant[above] * has_parent / 4,
            "names:whole": is_whole,
            "names:whole_of_several_words": is_whole & (sizes > 1),
            "names:as_code": whole & _AS_CODE > 0,
            "names:covered": covered,
            "names:covered_by_title": by_title,
            "names:parent_covered": covered[above] * has_parent,
            "names:top_mentioned": top_mentioned * is_nested,
            "names:top_not_mentioned": is_nested & (top_mentioned == 0),
            "names:whole_value": is_whole * is_value,
            "priors:depth": np.log1p(depth),
            "priors:uses": np.log(arrays["trees.field_uses"][fields]) / 3,
            _FLAG_NAMES: traits,
            _SECTION_NAMES: _SECTION_COLUMNS.take(sections, axis=0),
            (*CUES, "query:clauses", "query:unexplained", "query:fields"): [
                *self._cues,
                math.log1p(len(asked)) / 2,
                math.log1p(len(rows)) / 2,
            ],
        }
        opposite = (
            self._says_the_opposite(bits, up, is_value) if self._negations or bits.max(initial=0) >= _NEGATING else None
        )
        return FieldEvidence(rows, sections, Signals.of(rows.shape, columns), opposite)

    def _says_the_opposite(self, bits: Array, up: Array, is_value: Array) -> Array:
        """Marks a filter such as `not_in` if the query has no negation, and a plain `failed` if it says "not
        failed".
        """
        is_value, is_negating = is_value > 0, (bits[1:] & _NEGATING).max(axis=0) > 0
        negates = is_negating[np.arange(len(up)) - up * is_value]  # for a value, its field's name decides
        if self._negations:
            return np.asarray(~negates & is_value & (bits[0] & _NEGATED > 0))
        return np.asarray(negates & ((bits[1:] & (_OPERATOR | _NEGATING)).all(axis=0) | is_value))


def _with_bits(meanings: Mapping[int, int], terms: Iterable[int], bits: int) -> dict[int, int]:
    return {**meanings, **{term: meanings.get(term, 0) | bits for term in terms}}


def _looked_up(values: Mapping[int, int], terms: Array) -> Array:
    """The value of each of `terms`, or 0. `_PADDING` must be the smallest key of `values`."""
    keys = sorted(values)
    known = np.array(keys, np.uint32)
    places = known[1:].searchsorted(terms, side="right")
    return np.asarray(np.array([values[key] for key in keys], np.int8)[places] * (known[places] == terms))
