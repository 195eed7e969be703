"""Measures how hard each operation of a spec is to find. It needs no model."""

import math
import re
from collections import Counter, defaultdict
from typing import NamedTuple

from specseek.index import Documents, telling_segments
from specseek.snippets import words_of
from specseek.spec import Operation, Spec

_ENOUGH_BYTES = 120  # of the text that search embeds; longer text did not improve recall
_THIN_UNDER_BYTES = 100  # text that is only a little shorter than _ENOUGH_BYTES is not reported
_WORD = re.compile(r"(?=[a-z]*[aeiou]|[a-z]+y)[a-z]{3,}|[^\W\d_a-z]+")
_SHARED_BY = 0.9  # a word in this share of the paths is a common prefix, and identifies no operation


class Signals(NamedTuple):
    """For each signal, 0 is the best value."""

    size: float  # the log of the number of operations to choose from
    nameless: float  # 1 if no word says what it does
    thin: float  # the log of _ENOUGH_BYTES divided by the size of its text
    twins: float  # the log of the number of operations with its title


class Reading(NamedTuple):
    at: int
    signals: Signals
    namesakes: list[int]  # the operations with the same title, including this one


def read_signals(spec: Spec) -> list[Reading]:
    """Search ranks deprecated operations low on purpose, so they count only if there are no others."""
    documents = Documents(spec)
    operations = documents.operations
    in_use = [at for at, each in enumerate(operations) if not each.deprecated] or range(len(operations))
    places = sorted({_action(operations[at]): at for at in in_use}.values())
    titles = {at: " ".join(words_of(documents.titles[at])) or documents.titles[at] for at in places}
    by_title = defaultdict(list)
    for at, title in titles.items():
        by_title[title].append(at)
    uses = Counter(word for at in places for word in _words(" ".join(telling_segments(operations[at].template))))
    prefixes = {word for word, count in uses.items() if count >= _SHARED_BY * len(places)}
    readings = []
    for at, title in titles.items():
        namesakes = by_title[title] if title else [at]
        signals = Signals(
            size=math.log(len(places)),
            nameless=float(_is_nameless(operations[at], title, prefixes)),
            thin=_shortfall(documents.text(at)),
            twins=math.log(len(namesakes)),
        )
        readings.append(Reading(at, signals, namesakes))
    return readings


def _action(operation: Operation) -> str:
    """One RPC action under two methods, such as `/#Action=ListQueues`, is one operation."""
    return operation.path if "#" in operation.path and "=" in operation.path else operation.route


def _shortfall(text: str) -> float:
    size = len(text.encode(errors="replace"))  # bytes, since a Chinese character says more than a letter
    return math.log(_ENOUGH_BYTES / size) if size < _THIN_UNDER_BYTES else 0


def _is_nameless(operation: Operation, title: str, prefixes: set[str]) -> bool:
    *parents, last = [part for part in telling_segments(operation.template) if part != "{}"] or [""]
    own = _words(f"{title} {operation.description[:_ENOUGH_BYTES]} {last}")
    return not (own or _words(" ".join(parents)) - prefixes)


def _words(text: str) -> set[str]:
    """The words in a text, without numbers and codes such as `x1` or `tx`."""
    return {word for word in words_of(text) if _WORD.match(word)}
