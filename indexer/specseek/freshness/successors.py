"""Finds the most likely replacement for a removed operation. It compares words, and needs no model."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence

from specseek.index import terms_in
from specseek.spec import TEMPLATE, Operation

_WRITES = {"POST", "PUT", "PATCH"}
_POINTS_ELSEWHERE = re.compile(
    r"deprecat|instead|replac|supersed|migrat|in favou?r|弃用|废弃|改用|替代|请使用", re.IGNORECASE
)
_VERSION = re.compile(r"(?<![^\W_])v\d\w*", re.IGNORECASE)
# A newly added operation needs less similarity to be the successor than one that already existed.
_LEAST_IF_ADDED, _LEAST_IF_KEPT = 0.35, 0.7


class Successors:
    def __init__(self, operations: Sequence[Operation], added: Collection[str] = ()) -> None:
        """`operations` are those of the new spec, and `added` the routes among them that the old one lacks."""
        self._operations, self._added = operations, added
        counted = [_terms(operation) for operation in operations]
        self._holders = Counter(term for terms in counted for term in terms)
        self._vectors = [self._vector(terms) for terms in counted]

    def of(self, gone: Operation) -> Operation | None:
        vector = self._vector(_terms(gone))
        sentences = re.split(r"(?<=[.!?])\s+(?=[A-Z*])|\n\n|。", f"{gone.summary}\n\n{gone.description}")
        advice = " ".join(filter(_POINTS_ELSEWHERE.search, sentences))
        best, best_score = None, 0.0
        for operation, other in zip(self._operations, self._vectors, strict=True):
            is_added = operation.route in self._added
            score = sum(weight * other.get(term, 0) for term, weight in vector.items()) * _fit(
                gone, operation, is_added
            )
            score += bool(advice and _is_named_in(advice, operation)) * (1 if gone.method == operation.method else 0.7)
            score -= 0.2 * operation.deprecated
            if score >= (_LEAST_IF_ADDED if is_added else _LEAST_IF_KEPT) and score + 0.1 * is_added > best_score:
                best, best_score = operation, score + 0.1 * is_added
        return best

    def _vector(self, terms: dict[int, float]) -> dict[int, float]:
        """Rare terms count more. A term that the new spec lacks counts little, since no candidate has it."""
        count = len(self._operations) + 1
        weights = {
            term: weight * math.log(1 + count / (self._holders[term] or count)) for term, weight in terms.items()
        }
        length = math.hypot(*weights.values()) or 1
        return {term: weight / length for term, weight in weights.items()}


def _terms(operation: Operation) -> dict[int, float]:
    names = " ".join(parameter.name for parameter in operation.parameters if parameter.location != "header")
    path = _VERSION.sub(" ", TEMPLATE.sub(" ", operation.template))
    texts = ((path, 1.0), (operation.summary, 1.0), (_VERSION.sub(" ", operation.operation_id), 0.7))
    terms: dict[int, float] = {}
    for text, weight in (*texts, (" ".join(operation.tags), 0.3), (names, 0.3)):
        for term in set(terms_in(text)):
            terms[term] = terms.get(term, 0) + weight
    return terms


def _fit(gone: Operation, other: Operation, is_added: bool) -> float:
    """A delete is never the successor of a read, nor a list of a single record, however similar their words are."""
    methods = {gone.method, other.method}
    may_replace = methods == {"PUT", "PATCH"} or (is_added and ("POST" in methods or methods <= _WRITES))
    by_method = 1 if len(methods) == 1 else 0.8 if may_replace else 0
    has_same_end = gone.template.rstrip("/").endswith("}") == other.template.rstrip("/").endswith("}")
    # A new operation with a body may have moved a path parameter into that body.
    return by_method * (1 if has_same_end or (is_added and other.body) else 0.6)


def _is_named_in(advice: str, operation: Operation) -> bool:
    """Whether `advice` has the operation's path or id, or its summary as a link or in quotes."""
    is_telling = not operation.operation_id.isalpha() or not operation.operation_id.islower()
    names = [operation.path, *([operation.operation_id] if operation.operation_id and is_telling else ())]
    patterns = [rf"(?<![\w/-]){re.escape(name)}(?![\w/{{-])" for name in names if name in advice]
    if operation.summary and operation.summary.lower() in advice.lower():
        patterns.append(rf"""[\[`"“]{re.escape(operation.summary)}[\]`"”]""")
    return any(re.search(pattern, advice, re.IGNORECASE | re.ASCII) for pattern in patterns)
