"""Turns real and synthetic operations into training examples of reads and writes."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import NamedTuple

from specseek.corpus import corpus_dir
from specseek.index import BREAK, SAFE_METHODS, Part, Says, Wording, action_in, is_unspaced, wording_of, words_in_part
from specseek.spec import Operation, load_spec
from specseek.training.effects.labels import all_written, provider_of, real_labels, usable_specs
from specseek.training.effects.lexicon import DETERMINERS, READS, WRITES, EffectExample, Lexicon

_USES = (
    re.compile(r" ([a-z]{3,20})(?=[ ,.])"),
    re.compile(r" (?:an?|the) ([a-z]{3,20})(?=[ ,.])"),
    re.compile(r'[ "]([A-Za-z]{3,20}+) (?:an?|the) '),
)
_READING_START = re.compile(r"(?:get|list|retrieve|return|fetch)e?s? (?:(?:an?|the|all) )?", re.IGNORECASE)
_ANSWERS = {"write": frozenset({Says.WRITE}), "destructive": frozenset({Says.DESTRUCTIVE})}


class Prose(NamedTuple):
    """How many providers use each English word in their texts."""

    uses: Counter[str]
    as_noun: Counter[str]  # after an article
    as_verb: Counter[str]  # before one


class Examples(NamedTuple):
    written: list[EffectExample]
    labelled: list[EffectExample]
    by_method: dict[str, list[EffectExample]]  # for each provider
    prose: Prose


def examples_in(folder: Path, lexicon: Lexicon, is_used: Callable[[str], bool]) -> Examples:
    """The examples from the providers and systems for which `is_used` is true."""
    labels, labelled = real_labels(folder), []
    by_method: dict[str, dict[Wording, EffectExample]] = defaultdict(dict)
    uses: list[set[tuple[str, str]]] = [set() for _ in _USES]
    for name in (name for name in usable_specs() if is_used(provider_of(name))):
        spec = load_spec(corpus_dir() / name, validate=False)
        text = (corpus_dir() / name).read_text(encoding="utf-8")
        for found, pattern in zip(uses, _USES, strict=True):
            found.update((provider_of(name), word.lower()) for word in set(pattern.findall(text)))
        for operation in spec.operations:
            wording = wording_of(operation, spec.schemas)
            label = labels.get(name, {}).get(operation.route)
            if label is None and (example := _by_method(operation, wording, lexicon)):
                by_method[provider_of(name)].setdefault(wording._replace(path=wording.path[-20:]), example)
            elif label not in (None, "unclear"):
                wording = _without_method(operation, wording)
                labelled.append(EffectExample(wording, _ANSWERS.get(label) or _answers_for_read(wording, lexicon)))
    rows = (row for row in all_written(folder) if is_used(row.system))
    written = [EffectExample(wording_of(row.operation), _ANSWERS.get(row.effect, READS)) for row in rows]
    unlabelled = {provider: list(found.values()) for provider, found in by_method.items()}
    return Examples(written, labelled, unlabelled, Prose(*(Counter(word for _, word in found) for found in uses)))


def words_in(examples: Iterable[EffectExample]) -> set[str]:
    texts = {(part, text) for example in examples for part, text in zip(Part, example.wording[:4], strict=True)}
    return {word for part, text in texts for word in words_in_part(part, text)}


def written_uses(examples: Iterable[EffectExample]) -> Counter[str]:
    """How many of the examples contain each word, and each pair of Chinese characters."""
    uses: Counter[str] = Counter()
    for example in examples:
        title = words_in_part(Part.TITLE, example.wording.title)
        uses.update(words_in([example]) | {"".join(pair) for pair in pairwise(title) if all(map(is_unspaced, pair))})
    return uses


def is_pair(word: str) -> bool:
    return len(word) == 2 and is_unspaced(word)


def varied(example: EffectExample, lexicon: Lexicon, random: Random, *, is_written: bool = False) -> EffectExample:
    """Augments an example: often drops a part, as long as a part that shows the effect remains."""
    wording, reads = example.wording, example.answers <= READS
    if random.random() < 0.5:
        return example
    if action_in(wording.path):  # the model sees only its name
        return example._replace(wording=Wording(name=wording.name))
    if reads and random.random() < 0.3 and (bare := _without_verb(wording, lexicon)):
        return EffectExample(bare, _answers_for_read(bare, lexicon))

    def shows_effect(words: list[str]) -> bool:
        said = lexicon.said_by(words)
        if not is_written:
            return reads or said in WRITES
        # The name of a synthetic operation also shows the effect, unless it suggests the opposite of its title.
        return not (said in WRITES and len(words) == 1) if reads else said is not Says.READ

    views = list(_views(wording, shows_effect))
    if not views:
        return example
    view = random.choice(views)._replace(lists=wording.lists and random.random() < 0.5)
    answers = _answers_for_read(view, lexicon) if reads and example.answers != READS else example.answers
    return EffectExample(view, answers)


def _without_verb(wording: Wording, lexicon: Lexicon) -> Wording | None:
    """`Get the profit and loss` -> `profit and loss`, since many APIs have titles with no verb."""
    found = _READING_START.match(wording.title)
    title = wording.title[found.end() :] if found else ""
    if not title or lexicon.said_by(words_in_part(Part.TITLE, title)) in WRITES:
        return None
    return wording._replace(title=title, name="", description="")


def _views(wording: Wording, shows_effect: Callable[[list[str]], bool]) -> Iterator[Wording]:
    title, name, path, description, _ = wording
    if description:
        yield Wording(title, name, path)
    if title and (not title.isascii() or shows_effect(words_in_part(Part.TITLE, title))):
        yield Wording(title, "", path)
        yield Wording(title)
    if name and any(map(shows_effect, _phrases(words_in_part(Part.NAME, name)))):
        yield Wording("", name, path)
    ending = _phrases(words_in_part(Part.PATH, path))[0]
    # A plural, as in `/tags` and `/merge_requests`, is a resource and not a verb.
    if ending and shows_effect([] if ending[-1].endswith("s") else ending):
        yield from [Wording("", "", path)] * 2


def _by_method(operation: Operation, wording: Wording, lexicon: Lexicon) -> EffectExample | None:
    """Labels an operation by its method and verbs, and hides the method. None if its words are ambiguous."""
    title, name, path = map(words_in_part, Part, wording[:3])
    if action := action_in(operation.path):  # AWS offers every action as a GET too
        said = lexicon.said_by(words_in_part(Part.NAME, action.removeprefix("Batch")))
        return EffectExample(wording, frozenset({said}) if said else WRITES)
    said = lexicon.said_by(title)
    if operation.method in SAFE_METHODS:
        answers = _answers_for_read(wording, lexicon)
        sounds = said or lexicon.said_by(name) or lexicon.said_by(path[-1:])
        return None if sounds in WRITES and answers != {Says.READ} else EffectExample(wording, answers)
    wording = _without_method(operation, wording)
    if not title:
        said = next(filter(None, map(lexicon.said_by, _phrases(words_in_part(Part.NAME, wording.name)))), None)
    doubts = [phrase[:1] for phrase in _phrases(name)] if said else [[word] for word in (*title[:8], *name)]
    if operation.method == "POST" and Says.READ in map(lexicon.said_by, doubts):
        return None  # many POSTs are searches
    if said is Says.READ:
        return None
    if said:
        return EffectExample(wording, frozenset({said}))
    return EffectExample(wording, WRITES) if set(title[1:2]) & DETERMINERS else None


def _without_method(operation: Operation, wording: Wording) -> Wording:
    """Hides the method in the name. A name generated from method and path gets `get`; any other is dropped."""
    method, name = operation.method.lower(), words_in_part(Part.NAME, wording.name)
    if method not in name or method in ("get", "delete"):
        return wording
    is_made = set(name) <= {method, BREAK, *words_in_part(Part.PATH, wording.path)}
    return wording._replace(name=re.sub(method, "get", wording.name, flags=re.IGNORECASE) if is_made else "")


def _answers_for_read(wording: Wording, lexicon: Lexicon) -> frozenset[Says]:
    """The right answers for a read. A `get` before the path's words only repeats the method, so it is ignored."""
    title, name, path = map(words_in_part, Part, wording[:3])
    if not set(name) - {"get", BREAK, *path}:
        name = []
    if lexicon.said_by(title) is Says.READ or Says.READ in map(lexicon.said_by, _phrases(name)):
        return frozenset({Says.READ})
    words = (*title, *name, *path[-2:], *words_in_part(Part.DESCRIPTION, wording.description))
    return READS if any(lexicon.said_by([word]) is Says.READ for word in words) else frozenset({Says.NOTHING})


def _phrases(words: list[str]) -> list[list[str]]:
    """The phrases in reverse order, since a name such as `Snapshots_Delete` starts with its group."""
    return [phrase.split() for phrase in reversed(" ".join(words).split(BREAK))]
