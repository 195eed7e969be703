"""Generates queries from the labelled ones and from the spec, in styles that the labelled ones lack."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from specseek.index import STOP_WORDS, Documents, FieldTrees, telling_segments, words_in
from specseek.snippets import first_sentence, words_of

_CONNECTIVES = (", ", ", and ", " and ", ", then ", ". Then ", "; ", " and then ")
_VENDOR_FORMS = ("{vendor} {query}", "{vendor}: {query}", "In {vendor}, {query}", "{query} in {vendor}")
_PREAMBLE = re.compile(
    r"^(?:use )?this (?:api )?\w+ (?:(?:can be|is) used to|(?:allows|enables|lets) \w+(?: to)?|will|to)?\s*",
    re.IGNORECASE,
)
# Method and whether the path ends in an id -> how people ask for that.
_VERBS = {
    ("GET", False): ("list {}", "all {}", "get all {}", "show {}", "list all {}", "{}"),
    ("GET", True): ("get one of the {}", "{} by id", "get {} details"),
    ("POST", False): ("create {}", "add {}", "new {}"),
    ("PUT", True): ("update {}", "edit {}", "change {}"),
    ("PATCH", True): ("update {}", "edit {}", "change {}"),
    ("DELETE", True): ("delete {}", "remove {}"),
}
_FIELD_FORMS = {
    True: ("get {}", "which call returns {}", "look up the current {}", "where do I read {}", "{} value"),
    False: ("set {}", "pass {}", "which call takes {}", "I need to specify {}", "turn on {}"),
}
_VALUE_FORMS = (
    "{verb} {said} {thing}",
    "{verb} {thing} that are {said}",
    "{verb} {thing}, only {said}",
    "{verb} {thing} as {said}",
)
_WORD_FORMS = (
    "{verb} {thing} with {said}",
    "{verb} {thing} by {said}",
    "{verb} the {said} of {thing}",
    "{verb} {thing} {said}",
)


class TrainingQuery(NamedTuple):
    text: str
    needs: list[list[int]]  # positions in the spec
    field: str | None = None  # the field that it is about. "": none. None: unknown


def with_vendor(asked: Sequence[TrainingQuery], title: str, rng: random.Random) -> Iterator[TrainingQuery]:
    vendor = next(iter(title.split()), "")
    for each in asked:
        if rng.random() < 0.05:
            yield each._replace(text=rng.choice(_VENDOR_FORMS).format(vendor=vendor, query=each.text))


def joined(
    asked: Sequence[TrainingQuery], count: int, rng: random.Random, sizes: Sequence[int] = (1, 1, 2, 2, 3, 5)
) -> Iterator[TrainingQuery]:
    """Tasks of several steps. `sizes` are the numbers of steps that may follow the first."""
    single = [each for each in asked if len(each.needs) == 1]
    for _ in range(count if single else 0):
        first = rng.choice(single)
        alike = [each for each in single if each.text.isascii() == first.text.isascii() and each.needs != first.needs]
        steps = [first, *rng.sample(alike, min(len(alike), rng.choice(sizes)))]
        text = "".join(
            (rng.choice(_CONNECTIVES) if first.text.isascii() else "，") * bool(place) + each.text.rstrip(".?。？")
            for place, each in enumerate(steps)
        )
        yield TrainingQuery(text, [each.needs[0] for each in steps])


def keywords(documents: Documents, among: Sequence[int], count: int, rng: random.Random) -> Iterator[TrainingQuery]:
    """Titles shortened to a few keywords, some misspelt, so that the model still handles simple queries."""
    words = {at: [word for word in words_in(documents.titles[at]) if word not in STOP_WORDS] for at in among}
    short = [at for at in among if 2 <= len(words[at]) <= 6]
    for at in rng.sample(short, min(len(short), count)):
        typed = list(words[at])
        if rng.random() < 0.3:
            longest = max(range(len(typed)), key=lambda place: len(typed[place]) + rng.random() * 3)
            typed[longest] = misspelt(typed[longest], rng)
        if rng.random() < 0.3:
            typed.append(typed.pop(0))
        yield TrainingQuery(" ".join(typed), [[other for other in short if words[other] == words[at]]], "")


def plain_requests(
    documents: Documents, among: Sequence[int], count: int, rng: random.Random
) -> Iterator[TrainingQuery]:
    """Queries of a verb and a resource, for the paths of REST collections. The title may use different words."""
    places: dict[tuple[str, str, bool], list[int]] = {}
    for at in among:
        operation = documents.operations[at]
        segments = telling_segments(operation.path)
        is_item = segments[-1:] == ["{}"]
        resource = "".join(segments[: len(segments) - is_item][-1:])
        if resource.endswith("s") and "#" not in operation.path and (operation.method, is_item) in _VERBS:
            places.setdefault((resource, operation.method.replace("PATCH", "PUT"), is_item), []).append(at)
    collections = {resource for resource, _, is_item in places if is_item}
    choices = [key for key in places if key[0] in collections]
    for resource, method, is_item in rng.sample(choices, min(len(choices), count)):
        noun = " ".join(words_of(resource))
        if method != "GET" and not noun.endswith(("ies", "ses")):
            noun = noun.removesuffix("s")
        yield TrainingQuery(rng.choice(_VERBS[method, is_item]).format(noun), [places[resource, method, is_item]], "")


def described(documents: Documents, among: Sequence[int], count: int, rng: random.Random) -> Iterator[TrainingQuery]:
    """Descriptions as formal requests, with some words left out."""
    places: dict[str, list[int]] = {}
    for at in among:
        sentence = _PREAMBLE.sub("", first_sentence(documents.operations[at].description, 200))
        if len(set(words_in(sentence)) - set(words_in(documents.titles[at])) - STOP_WORDS) >= 3:
            places.setdefault(sentence, []).append(at)
    distinctive = [sentence for sentence, owners in places.items() if len(owners) <= 2]
    for sentence in rng.sample(distinctive, min(len(distinctive), count)):
        verb, *rest = sentence.split()
        kept = (word for word in rest if rng.random() > 0.15)
        yield TrainingQuery(" ".join((verb.lower().removesuffix("s"), *kept)), [places[sentence]])


def by_field(
    documents: Documents, trees: FieldTrees, among: Sequence[int], count: int, rng: random.Random
) -> Iterator[TrainingQuery]:
    """Requests about a field or value at any depth, with its name as code, or as words added to the title's."""
    paths = {at: trees.paths(at) for at in rng.sample(among, min(len(among), count * 2))}
    uses = Counter(name for at in among for name in {trees.fields[entry.field].name for entry, _ in trees.paths(at)})
    for at in rng.sample(having := [at for at in paths if paths[at]], min(len(having), count)):
        values = [pair for pair in paths[at] if pair[0].is_value]
        entry, path = rng.choice(values if values and rng.random() < 0.5 else paths[at])
        field, names = trees.fields[entry.field], path.partition("=")[0].split(".")
        if not field.value and len(words_of(field.name)) > 1 and uses[field.name] <= 3:
            yield TrainingQuery(rng.choice(_FIELD_FORMS[field.is_output]).format(field.name), [[at]], path)
        elif uses[field.name] <= max(3, len(among) // 3) and len(title := words_in(documents.titles[at])) <= 7:
            # If the field appears in several places, the top-level field's name shows which one is meant.
            is_repeated = sum(other.field == entry.field for other, _ in paths[at]) > 1
            said = " ".join(words_of(f"{names[0] if is_repeated else ''} {field.value or field.name}"))
            form = rng.choice(_VALUE_FORMS if field.value else _WORD_FORMS)
            yield TrainingQuery(
                form.format(verb="".join(title[:1]), thing=" ".join(title[1:]), said=said), [[at]], path
            )


def misspelt(word: str, rng: random.Random) -> str:
    if len(word) < 4:
        return word
    at = rng.randrange(1, len(word) - 1)
    typos = ("", word[at] * 2, rng.choice("aeiou"))
    if rng.random() < 0.3:
        return word[:at] + word[at + 1] + word[at] + word[at + 2 :]
    return word[:at] + rng.choice(typos) + word[at + 1 :]
