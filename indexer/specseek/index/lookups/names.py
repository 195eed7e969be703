"""Parses the names in a spec: which kind of resource each one means, and which field identifies it."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from specseek.index.routes import telling_segments
from specseek.snippets import words_of
from specseek.spec import TEMPLATE

_IRREGULAR = {"people": "person", "children": "child", "indices": "index", "analyses": "analysis"}
_ENDING = re.compile(r"(?<=...)[es]+$")
_PLURAL = re.compile(r"[^sui]s$|apis$|menus$|skus$")
_GLUED_HANDLE = re.compile(r"([a-z]{3,}?)(uuid|guid|ids?|name|key|slug|code|number)")
_SUFFIX = re.compile(r"^json$|\.(?:json|xml|do|action|php|\{\})$|\(\)$|(?<=.)[#?].*")
_PAGING = re.compile(  # as in /users/list/{pageNum}/{pageSize}
    r"/\{(?:page_?(?:no|num|number|index)?|current(?:_?page)?|offset)\}/\{(?:(?:page_?)?size|limit|rows)\}/?$", re.I
)
_LONGEST_NAME = 120


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


@lru_cache(maxsize=1 << 15)
def noun_of(*words: str) -> str:
    """Normalises a noun, so singular and plural are equal. A stemmer would also merge `author` and `authorization`."""
    word = _ENDING.sub("", "".join((*words[:-1], *(_IRREGULAR.get(last, last) for last in words[-1:]))))
    return word[:-1] + "i" if word.endswith("y") else word


def noun_set(text: str) -> frozenset[str]:
    return frozenset(map(noun_of, text.split()))


# A handle is the field that identifies a resource. Specs use the words for an id interchangeably.
IDS = word_set("id uuid guid uid gid sid pk oid identifier")
UNIQUE = IDS | {"arn"}
HANDLES = UNIQUE | word_set("uri url key name number no slug code token handle hash sha ref reference login")
GENERIC_NOUNS = noun_set("resource entity object record")
CALLERS = noun_set("me self myself whoami currentuser")

SEARCHING = word_set("search find query lookup autocomplete filter")
LISTING = word_set("list all page paged paging paginate pagelist tree enumerate browse")
READING = word_set("get describe fetch retrieve read select load show view detail details info")
CREATING = word_set("create add insert new register save")
CHANGING = word_set(
    "update edit modify put set change patch delete del remove destroy cancel enable disable start stop reset"
)
_VERBS = SEARCHING | LISTING | READING | CREATING | CHANGING
# These count as verbs only if no operation lists a resource of that name.
ACTIONS = noun_set(
    "accept activate approve audit clone close complete confirm copy deactivate duplicate lock move offline online "
    "pause publish recover refresh reject rename renew resend restart restore resume retry revoke submit suspend sync "
    "unlock unpublish"
)
_MANY = word_set("batch bulk")
_QUALIFYING = word_set("by for with of in from")


class Name(NamedTuple):
    """`pullRequestIds` has the words `pull request` and the handle `id`. Either may be missing."""

    words: tuple[str, ...]
    noun: str
    handle: str

    @property
    def key(self) -> tuple[str, str]:
        return self.noun, self.handle


@lru_cache(maxsize=1 << 15)
def parse_name(text: str) -> Name:
    words = words_of(text[:_LONGEST_NAME].rstrip("0123456789") if text[:2].lower() == "id" else text[:_LONGEST_NAME])
    if "or" in words[1:]:  # as in projectIdOrKey
        words = words[: words.index("or", 1)]
    if len(words) > 1 and words[-1] == "list":
        words.pop()
    if len(words) == 1 and (glued := _GLUED_HANDLE.fullmatch(words[0])):
        words = list(glued.groups())
    handle = ""
    if words and words[-1].removesuffix("s") in HANDLES:
        handle = words.pop().removesuffix("s")
    elif words and words[0] == "id":  # as in idBoard
        handle = words.pop(0)
    return Name(tuple(words), noun_of(*words), handle)


class PathStep(NamedTuple):
    """A segment of a path. `getUserListByRole` has the noun `user`, the verbs `get` and `list`, and a qualifier."""

    noun: str
    verbs: frozenset[str] = frozenset()
    is_plural: bool = False
    qualifier: Name | None = None


VALUE = PathStep("{}")
Place = tuple[str, ...]


@lru_cache(maxsize=1 << 15)
def steps_of(path: str) -> tuple[PathStep, ...]:
    return tuple(step for segment in telling_segments(_PAGING.sub("", path)) for step in _steps_in(segment))


def values_in(path: str) -> list[str]:
    """The names of the path's parameters, except those for paging."""
    return TEMPLATE.findall(_PAGING.sub("", path))


@lru_cache(maxsize=1 << 15)
def _steps_in(segment: str) -> tuple[PathStep, ...]:
    """`{}:cancel` and `users.list` are two steps each."""
    parts = re.split(r"(\{\})|[.:]", _SUFFIX.sub("", segment))
    steps = (VALUE if part == "{}" else _step(words_of(part)) for part in parts if part)
    return tuple(step for step in steps if step.noun or step.verbs or step.qualifier)


def _step(words: list[str]) -> PathStep:
    cut = next((at for at, word in enumerate(words[:-1]) if word in _QUALIFYING), len(words))
    if 0 < cut < len(words) and words[cut] == "of" and _VERBS.isdisjoint(words):  # as in terms_of_service
        return PathStep(noun_of(*words), is_plural=bool(_PLURAL.search(words[cut - 1]) or _PLURAL.search(words[-1])))
    words, qualifier = words[:cut], parse_name("_".join(words[cut + 1 :])) if words[cut:] else None
    verbs = _VERBS if _VERBS.isdisjoint(words) else _VERBS | _MANY
    found = set()
    for end in (0, -1):
        while words and words[end] in verbs:
            found.add(words.pop(end))
    is_plural = bool(words) and (words[-1] in _IRREGULAR or bool(_PLURAL.search(words[-1])))
    return PathStep(noun_of(*words), frozenset(found - _MANY), is_plural, qualifier)


@lru_cache(maxsize=1 << 15)
def place_of(path: str) -> Place:
    """The path's nouns and values only, so that `/user/list`, `/user/deleteUser` and `/users` are the same place."""
    place: list[str] = []
    for step in steps_of(path):
        if step.noun and not (step.verbs and place and place[-1].endswith(step.noun)):
            place.append(step.noun)
    return tuple(place)


def resources_in(path: str) -> list[str]:
    """The nouns that end the path or come before a value. Other nouns only group paths."""
    place = (*place_of(path), VALUE.noun)
    return [noun for noun, after in pairwise(place) if after == VALUE.noun]


def shared_length(one: Place, other: Place) -> int:
    length = 0
    for mine, theirs in zip(one, other, strict=False):
        if mine != theirs:
            break
        length += 1
    return length


def are_alike(one: str, other: str) -> bool:
    """Whether one noun starts or ends with the other, as `org` and `organization`, or `hook` and `webhook`."""
    short, long = (one, other) if len(one) < len(other) else (other, one)
    return short == long or (len(short) > 2 and (long.startswith(short) or long.endswith(short)))
