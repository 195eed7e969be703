"""Queries made from labelled ones and from the spec itself, in the styles that the labelled ones lack."""

import random
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from specseek.index.documents import Documents
from specseek.index.routes import telling_segments
from specseek.index.terms import STOP_WORDS, words_in
from specseek.snippets import first_sentence, words_of

_JOINTS = (", ", ", and ", " and ", ", then ", ". Then ", "; ", " and then ")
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


class Asked(NamedTuple):
    text: str
    needs: list[list[int]]  # positions in the spec


def with_vendor(asked: Sequence[Asked], title: str, chance: random.Random) -> Iterator[Asked]:
    vendor = next(iter(title.split()), "")
    for each in asked:
        if chance.random() < 0.05:
            yield each._replace(text=chance.choice(_VENDOR_FORMS).format(vendor=vendor, query=each.text))


def joined(asked: Sequence[Asked], count: int, chance: random.Random) -> Iterator[Asked]:
    """Tasks of two to six steps."""
    single = [each for each in asked if len(each.needs) == 1]
    for _ in range(count if single else 0):
        first = chance.choice(single)
        alike = [each for each in single if each.text.isascii() == first.text.isascii() and each.needs != first.needs]
        steps = [first, *chance.sample(alike, min(len(alike), chance.choice((1, 1, 2, 2, 3, 5))))]
        text = "".join(
            (chance.choice(_JOINTS) if first.text.isascii() else "，") * bool(place) + each.text.rstrip(".?。？")
            for place, each in enumerate(steps)
        )
        yield Asked(text, [each.needs[0] for each in steps])


def keywords(documents: Documents, among: Sequence[int], count: int, chance: random.Random) -> Iterator[Asked]:
    """Titles cut down to a few words, some misspelt, so that plain requests stay easy."""
    words = {at: [word for word in words_in(documents.titles[at]) if word not in STOP_WORDS] for at in among}
    short = [at for at in among if 2 <= len(words[at]) <= 6]
    for at in chance.sample(short, min(len(short), count)):
        typed = list(words[at])
        if chance.random() < 0.3:
            longest = max(range(len(typed)), key=lambda place: len(typed[place]) + chance.random() * 3)
            typed[longest] = _misspelt(typed[longest], chance)
        if chance.random() < 0.3:
            typed.append(typed.pop(0))
        yield Asked(" ".join(typed), [[other for other in short if words[other] == words[at]]])


def plain_requests(documents: Documents, among: Sequence[int], count: int, chance: random.Random) -> Iterator[Asked]:
    """A verb and a resource, where the paths are those of a REST collection. The title may say it quite otherwise."""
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
    for resource, method, is_item in chance.sample(choices, min(len(choices), count)):
        noun = " ".join(words_of(resource))
        if method != "GET" and not noun.endswith(("ies", "ses")):
            noun = noun.removesuffix("s")
        yield Asked(chance.choice(_VERBS[method, is_item]).format(noun), [places[resource, method, is_item]])


def described(documents: Documents, among: Sequence[int], count: int, chance: random.Random) -> Iterator[Asked]:
    """Descriptions as formal requests, with some words left out."""
    places: dict[str, list[int]] = {}
    for at in among:
        sentence = _PREAMBLE.sub("", first_sentence(documents.operations[at].description, 200))
        if len(set(words_in(sentence)) - set(words_in(documents.titles[at])) - STOP_WORDS) >= 3:
            places.setdefault(sentence, []).append(at)
    telling = [sentence for sentence, owners in places.items() if len(owners) <= 2]
    for sentence in chance.sample(telling, min(len(telling), count)):
        verb, *rest = sentence.split()
        kept = (word for word in rest if chance.random() > 0.15)
        yield Asked(" ".join((verb.lower().removesuffix("s"), *kept)), [places[sentence]])


def by_field(documents: Documents, among: Sequence[int], count: int, chance: random.Random) -> Iterator[Asked]:
    """Requests that turn on one rare field, which they write as the spec does."""
    owners: dict[tuple[str, bool], list[int]] = {}
    for at in among:
        is_read = documents.operations[at].method == "GET"
        for member in documents.outputs(at) if is_read else documents.inputs[at]:
            if len(words_of(member.name)) > 1:
                owners.setdefault((member.name, is_read), []).append(at)
    rare = [key for key, places in owners.items() if len(places) <= 3]
    for name, is_read in chance.sample(rare, min(len(rare), count)):
        yield Asked(chance.choice(_FIELD_FORMS[is_read]).format(name), [owners[name, is_read]])


def _misspelt(word: str, chance: random.Random) -> str:
    if len(word) < 4:
        return word
    at = chance.randrange(1, len(word) - 1)
    slips = ("", word[at] * 2, chance.choice("aeiou"))
    if chance.random() < 0.3:
        return word[:at] + word[at + 1] + word[at] + word[at + 2 :]
    return word[:at] + chance.choice(slips) + word[at + 1 :]
