"""The operations that list or search, by path and by the kind of resource that they return."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from specseek.index.documents import Documents
from specseek.index.effects import Effect
from specseek.index.lookups.answers import ResponseReader, Rows, has_own_id
from specseek.index.lookups.links import Relation
from specseek.index.lookups.names import (
    CALLERS,
    LISTING,
    READING,
    SEARCHING,
    VALUE,
    Place,
    are_alike,
    parse_name,
    place_of,
    steps_of,
)

_MOST_LISTINGS = 40
_MOST_KINDS = 300
_FINDING = LISTING | SEARCHING
_SAYS_LIST = re.compile(
    r"\b(?:list(?:s|ing)?|search(?:es)?|enumerates?|collection|array)\b|^all\b|列表|分页|列出|搜索", re.I
)
_SAYS_ALL = re.compile(r"\ball\b|所有|全部", re.I)
_SAYS_TOTAL = re.compile(r"\b(?:number of|count|counts|statistics|stats)\b|数量|总数|统计", re.I)
_SAYS_ONE = re.compile(
    r"\W*(?:get|retrieve|return|fetch|read|show|find|describe)e?s? (?:an?|one|single|the) (?!.*\w\w[^sui]s\b)", re.I
)
_SAYS_READ = re.compile(
    r"\W*(?:\w+\W+){0,2}(?:list|search|find|quer[yi]|get|retriev|return|fetch|read|describ|filter|enumerat|pag[ei]|select|view|show)"
    r"|.*(?:列表|分页|查询|获取|列出|搜索|检索)",
    re.I,
)
_SAYS_CHANGE = re.compile(
    r"\W*(?:creat|add|sav|updat|delet|remov|start|submit|import|export|set|upload)(?:e|es|s)?\b"
    r"|(?:批量)?(?:创建|新建|新增|添加|保存|修改|更新|删除|导入|导出)",
    re.I,
)


class Listing(NamedTuple):
    provider: int
    relation: Relation
    place: Place
    rows: Rows | None  # None: the spec does not describe the response
    is_part: bool = False  # a list inside the response for one resource


class Listings:
    """The listings of one API. Each method returns the simplest listing first."""

    def __init__(self, documents: Documents, answers: ResponseReader, effects: Sequence[Effect]) -> None:
        self._documents, self._answers = documents, answers
        self._by_place: dict[Place, list[Listing]] = defaultdict(list)
        self._by_kind: dict[str, list[Listing]] = defaultdict(list)
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        self.callers: list[Listing] = []
        self.details: dict[Place, int] = {}  # place -> the operation that reads one resource there
        readers = sorted((at for at, effect in enumerate(effects) if self._reads(at, effect)), key=self._simplest_first)
        for listing in sorted((each for at in readers for each in self._listings(at)), key=lambda each: each.is_part):
            if listing.relation is Relation.CALLER:
                self.callers = self.callers or [listing]
                continue
            self._by_place[listing.place].append(listing)
            if not listing.is_part:
                self._by_kind[listing.place[-1]].append(listing)
        for kind in self._by_kind:
            self._by_ending[kind[-3:]].append(kind)

    def in_place(self, place: Place) -> list[Listing]:
        return self._by_place.get(place, [])[:_MOST_LISTINGS]

    def of_kind(self, noun: str) -> list[Listing]:
        return self._by_kind.get(noun, [])[:_MOST_LISTINGS]

    def of_narrower_kind(self, noun: str) -> list[Listing]:
        kinds = (kind for kind in self._by_ending.get(noun[-3:], [])[:_MOST_KINDS] if kind.endswith(noun))
        return [listing for kind in kinds for listing in self.of_kind(kind)][:_MOST_LISTINGS]

    def required_by(self, at: int) -> Iterator[tuple[str, str]]:
        """The noun and handle of each required input that has no enum."""
        required = takewhile(lambda member: member.required, self._documents.inputs[at])
        return (parse_name(member.name).key for member in required if not member.schema.enum)

    def _simplest_first(self, at: int) -> tuple[int, ...]:
        operation = self._documents.operations[at]
        steps = steps_of(operation.template)
        required = sum(member.required for member in self._documents.inputs[at])
        is_narrow = any(step.qualifier for step in steps)
        is_vague = not self._documents.returns_list(at) and _FINDING.isdisjoint(steps[-1].verbs)
        return (
            operation.deprecated,
            steps.count(VALUE),
            is_narrow,
            is_vague,
            required,
            len(steps),
            len(operation.template),
        )

    def _reads(self, at: int, effect: Effect) -> bool:
        """Whether the operation reads. A POST reads only if both its path and its title say so."""
        operation, title = self._documents.operations[at], self._documents.titles[at]
        steps = steps_of(operation.template)
        if not steps or not steps[-1].verbs <= _FINDING | READING or effect == "destructive":
            return False
        if operation.method != "POST":
            return operation.method in ("GET", "QUERY") and effect == "read"
        if not steps[-1].verbs:
            return title.lower().startswith(("list ", "lists ", "search ", "searches "))
        is_plain = steps[-1].noun and not steps[-1].verbs.isdisjoint(("list", "describe", "get", "search"))
        return not _SAYS_CHANGE.match(title) and bool(is_plain or not title or _SAYS_READ.match(title))

    def _listings(self, at: int) -> Iterator[Listing]:
        path = self._documents.operations[at].template
        steps, place, found = steps_of(path), place_of(path), self._answers.rows(at)
        is_search = any(not SEARCHING.isdisjoint(step.verbs) for step in steps[-2:])
        relation = Relation.SEARCH if is_search else Relation.LIST
        if steps[-1] is VALUE:
            self.details.setdefault(place[:-1], at)
        if steps[-1].noun in CALLERS and place[:-1] in ((), ("user",)):
            if caller := next((rows for rows in found if not rows.is_list and rows.name in ("", "user")), None):
                yield Listing(at, Relation.CALLER, ("user",), caller)
        elif place and place[-1] != VALUE.noun:
            yield from (Listing(at, relation, place, rows) for rows in self._main_rows(at, place[-1], found))
        else:  # a global search, or one resource with nested lists
            is_part = bool(place) or _FINDING.isdisjoint(steps[-1].verbs)
            named = (rows for rows in found if rows.is_list and rows.name)
            yield from (Listing(at, relation, (*place, rows.name), rows, is_part) for rows in named)

    def _has_id(self, rows: Rows) -> bool:
        return has_own_id(self._documents.members(rows.schema))

    def _main_rows(self, at: int, noun: str, found: list[Rows]) -> list[Rows | None]:
        """The rows of the resource that the path names, if the operation lists that resource."""
        last, title = steps_of(self._documents.operations[at].template)[-1], self._documents.titles[at]
        lists = [rows for rows in found if rows.is_list]
        named = [rows for rows in lists if rows.name and are_alike(rows.name, noun)]
        if main := named or [rows for rows in lists if not rows.name]:
            return [*main[:2]]
        things = (rows for rows in found if not rows.is_list and (not rows.name or self._has_id(rows)))
        if len(lists) == 1 and not any(things):  # an envelope around one list
            return [*lists]
        is_named_so = last.is_plural or not LISTING.isdisjoint(last.verbs)
        says_list = _SAYS_LIST.search(title) or (_SAYS_ALL.search(title) and _SAYS_READ.match(title))
        if not (says_list or (is_named_so and not _SAYS_ONE.match(title))) or _SAYS_TOTAL.search(title):
            return []
        if not found:
            return [None]
        # Many specs declare one row although the API returns a list. A list inside an object with an id holds other
        # resources.
        single = [rows for rows in found if not rows.is_list and (not rows.name or are_alike(rows.name, noun))]
        single = [rows for rows in single if self._answers.fields(rows.schema)][:2]
        if not lists or any(map(self._has_id, single)):
            return [*single]
        return [*single, max(lists, key=lambda rows: len(self._documents.members(rows.schema)))]
