"""The inputs of an operation that refer to an existing resource."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from specseek.index.documents import Documents, Member
from specseek.index.lookups.answers import has_own_id
from specseek.index.lookups.names import (
    ACTIONS,
    CHANGING,
    CREATING,
    IDS,
    LISTING,
    SEARCHING,
    UNIQUE,
    VALUE,
    Name,
    PathStep,
    Place,
    noun_of,
    parse_name,
    place_of,
    steps_of,
    word_set,
)
from specseek.snippets import words_of
from specseek.spec import TEMPLATE, Schema

_MOST_INPUTS = 40
_NOTE_CHARS = 300
_LEAD_CHARS = 60
# Prefixes that only name a role: `parentFolderId` is a folder's id, while `creditCardId` need not be a card's.
_ROLES = word_set(
    "parent child source src target destination dest from to default old original current previous primary root "
    "owner recipient sender assigned assignee input output"
)
_FOR_NEW_NAMES = word_set("new target destination dest")
# With these verbs, a name input is often a new name or a search text.
_NAMING_VERBS = SEARCHING | word_set("put set start")
_FINDING_MANY = LISTING | {"search"}
_CREATES = re.compile(
    r"\W*(?:creat|regist|(?:\w+ ){0,2}new\b|upload|provision|import|generat|.{0,8}?(?:创建|新建|新增|注册))", re.I
)
_MAKES = re.compile(r"creates? (?:an? )?(?:new )?(\w+(?: \w+)??)(?: and\b| with\b|\W*$)", re.I)
_ADDS = re.compile(
    r"\W*(?:(?:add|insert|attach|assign|associate|link|follow|invite|grant|subscribe|join)s?\b|.{0,8}?添加)", re.I
)
_UPDATES = re.compile(
    r"(?:^\W*(?:\w+ )?|\b(?:or|else) |/ ?)(?:updat|replac|modif|overwrit|upsert|edit|chang)|修改|更新|编辑", re.I
)
_FREE_TEXT = re.compile(r"\b(?:text|keyword|partial|fuzzy|search for|matching)\b|模糊|关键[字词]", re.I)
SAYS_ID = re.compile(r"\b(?:ids?|identifiers?|uuids?|arns?|slugs?)\b", re.I)
_CHOSEN_BY_CALLER = re.compile(
    r"\b(?:client|user|caller|customer|merchant|partner)[- ](?:generated|defined|provided|supplied|specified|assigned)"
    r"|\byour (?:own|system|internal|unique)|\bexternal\b|third[- ]party|idempoten|of your choice|自定义|第三方|外部"
    r"|\b(?:to create|to be created|must be unique|leave blank|to use for th|new (?:id|name))",
    re.I,
)


class CollectionAction(Enum):
    """What an operation does to the collection at the end of its path."""

    USES = auto()
    ADDS = auto()  # adds a resource that may exist elsewhere, such as a user to a team
    CREATES = auto()


class Need(NamedTuple):
    consumer: int
    parameter: str
    name: Name
    schema: Schema
    description: str
    is_last: bool
    place: Place = ()  # where it may be listed. If empty, only its name says what it is
    in_path: bool = False
    is_direct: bool = False  # it selects one resource of that place: true for /pets/{id}, false for /pets/byOwner/{id}
    is_absent: bool = False  # the operation adds it to that place, so it is not listed there yet
    follows_verb: bool = False


def needs_of(documents: Documents, at: int) -> Iterator[Need]:
    action = _action_of(documents, at)
    for need in (*_in_path(documents, at, action), *_in_inputs(documents, at, action)):
        if _can_be_a_handle(documents.schemas.resolve(need.schema.items or need.schema)):
            yield need


def _in_path(documents: Documents, at: int, action: CollectionAction) -> Iterator[Need]:
    operation = documents.operations[at]
    declared = {each.name: each for each in operation.parameters if each.location == "path"}
    templates = list(TEMPLATE.finditer(operation.template))
    for template in templates:
        start, parameter = operation.template[: template.start()], declared.get(template[1])
        before, name = steps_of(start), _without_role(parse_name(template[1]))
        if before and template[1] == f"{before[-1].noun[:1]}id":  # as in /tasks/{tid}
            name = parse_name("id")
        ends_path = len(steps_of(operation.template)) == len(before) + 1
        is_own = not name.noun or not before or before[-1].is_plural or before[-1].noun == name.noun
        creates_it = ends_path and action is CollectionAction.CREATES and is_own
        if creates_it and (operation.method == "PUT" or name.handle not in IDS):
            continue
        if before and "set" in before[-1].verbs and name.handle not in IDS:  # the name of a new setting
            continue
        yield Need(
            at,
            template[1],
            name,
            documents.schemas.resolve(parameter.schema) if parameter else Schema(),
            parameter.description if parameter else "",
            is_last=template is templates[-1],
            place=place_of(start),
            in_path=True,
            is_direct="?" not in start and _picks_one(before, name, may_list=ends_path and _may_list(documents, at)),
            is_absent=ends_path and action is not CollectionAction.USES,
            follows_verb=any(step.verbs for step in before[-2:]),
        )


def _in_inputs(documents: Documents, at: int, action: CollectionAction) -> Iterator[Need]:
    operation = documents.operations[at]
    steps, place = steps_of(operation.template), place_of(operation.template)
    subject = next((noun for noun in reversed(place) if noun != VALUE.noun), "")
    in_path = {parse_name(name).key for name in TEMPLATE.findall(operation.template)}
    # The path names the collection, and the inputs select one of its resources.
    picks = action is CollectionAction.USES and bool(steps) and steps[-1] is not VALUE
    inputs = documents.inputs[at][:_MOST_INPUTS]
    signs_in = any("password" in member.name.lower() for member in inputs)
    made = noun_of(*words_of(said[1])) if (said := _MAKES.match(documents.titles[at])) else None
    for member in inputs:
        name = parse_name(member.name)
        if not _is_wanted(member, name, operation.method) or name.key in in_path:
            continue
        if name.noun == made or (signs_in and name.handle not in UNIQUE):
            continue
        need = Need(at, member.name, _without_role(name), member.schema, member.description, member.required)
        if not subject.endswith(name.noun):
            yield need
        elif name.noun and (name.noun, "id") in in_path:
            continue
        elif picks and _picks_by(documents, at, member):
            yield need._replace(place=place, is_direct=True, follows_verb=any(step.verbs for step in steps[-2:]))
        elif name.noun and name.handle in UNIQUE and (action is CollectionAction.ADDS or name.noun != subject):
            yield need._replace(place=place, is_absent=True)


def _is_wanted(member: Member, name: Name, method: str) -> bool:
    """Whether the input is worth a look-up. A filter is not, and neither is an optional name."""
    if not (member.required or method != "GET" or (name.handle in IDS and not name.noun)):
        return False
    note = (member.description or member.schema.description)[:_NOTE_CHARS]
    if not name.handle:
        is_wanted = bool(name.noun and SAYS_ID.search(note[:_LEAD_CHARS]))
    else:
        is_existing = _FOR_NEW_NAMES.isdisjoint(name.words[:1]) and not _FREE_TEXT.search(note[:_LEAD_CHARS])
        is_wanted = name.handle in UNIQUE or (member.required and is_existing)
    return is_wanted and not _CHOSEN_BY_CALLER.search(note)


def _picks_by(documents: Documents, at: int, member: Member) -> bool:
    """Whether an input such as `id` or `jobName` selects an existing resource of the kind that the path names."""
    operation, name = documents.operations[at], parse_name(member.name)
    steps = steps_of(operation.template)
    last = steps[-1]
    if name.handle not in UNIQUE and not _NAMING_VERBS.isdisjoint(last.verbs):
        return False
    says_update = bool(_UPDATES.search(documents.titles[at]))
    if name.noun:
        return operation.method != "POST" or bool(last.verbs) or name.noun != last.noun or says_update
    if not _picks_one(steps, name, may_list=_may_list(documents, at)) or (VALUE in steps and not last.is_plural):
        return False
    if name.handle not in UNIQUE:  # next to an id, a name is a value to store
        inputs = documents.inputs[at][:_MOST_INPUTS]
        return bool(last.verbs) and not any(parse_name(each.name).handle in UNIQUE for each in inputs)
    if operation.method == "GET":
        return member.required or not (last.is_plural or documents.returns_list(at))
    return bool(last.verbs) or last.noun in ACTIONS or operation.method == "DELETE" or says_update


def _may_list(documents: Documents, at: int) -> bool:
    """`/menu/list/{id}` lists the children of something, while `/price-list/{id}` returns one resource."""
    gives_one = has_own_id(documents.outputs(at)) and not documents.returns_list(at)
    return documents.operations[at].method in ("GET", "POST") and not gives_one


def _picks_one(steps: tuple[PathStep, ...], name: Name, *, may_list: bool) -> bool:
    if not steps or steps[-1] is VALUE:
        return False
    if not _FINDING_MANY.isdisjoint(steps[-1].verbs) and (may_list or not steps[-1].noun):
        return False
    qualifier = steps[-1].qualifier
    return not qualifier or (not qualifier.noun and qualifier.handle == name.handle)


def _without_role(name: Name) -> Name:
    has_role = len(name.words) > 1 and name.words[0] in _ROLES
    return parse_name("_".join((*name.words[1:], name.handle))) if has_role else name


def _can_be_a_handle(schema: Schema) -> bool:
    """The signature shows the choices of an enum, so it needs no look-up."""
    is_other = "boolean" in schema.types or "object" in schema.types or schema.format in ("date", "date-time", "binary")
    return not (is_other or schema.enum or schema.properties)


def _action_of(documents: Documents, at: int) -> CollectionAction:
    operation, title = documents.operations[at], documents.titles[at]
    steps = steps_of(operation.template)
    verbs = next((step.verbs for step in reversed(steps) if step is not VALUE), frozenset())
    if operation.method == "DELETE" or (operation.method == "GET" and not verbs) or _UPDATES.search(title):
        return CollectionAction.USES
    if _CREATES.match(title):
        return CollectionAction.CREATES
    if not verbs <= CREATING:
        return CollectionAction.USES
    if _ADDS.match(title):
        return CollectionAction.ADDS
    if operation.method == "PUT" and not (operation.body or documents.inputs[at] or verbs):  # PUT /me/favourites/{id}
        says_other = any(word in CHANGING or noun_of(word) in ACTIONS for word in words_of(title)[:1])
        return CollectionAction.USES if says_other else CollectionAction.ADDS
    is_collection = operation.method == "POST" and bool(steps) and steps[-1].is_plural
    return CollectionAction.CREATES if verbs or is_collection else CollectionAction.USES
