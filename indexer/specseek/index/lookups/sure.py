"""Links an input to an operation only if the spec shows that its response contains the value."""

import re
from collections.abc import Iterator, Sequence

from specseek.index.documents import Documents
from specseek.index.effects import Effect
from specseek.index.lookups.answers import Fields, ResponseReader
from specseek.index.lookups.fields import gives
from specseek.index.lookups.links import Lookup, Relation
from specseek.index.lookups.listings import Listing, Listings
from specseek.index.lookups.names import (
    ACTIONS,
    CALLERS,
    GENERIC_NOUNS,
    UNIQUE,
    VALUE,
    are_alike,
    noun_of,
    parse_name,
    place_of,
    resources_in,
    shared_length,
    steps_of,
    values_in,
)
from specseek.index.lookups.needs import SAYS_ID, Need, needs_of
from specseek.snippets import words_of
from specseek.spec import TEMPLATE

_NOTE_CHARS = 120
_WHOSE_ID = re.compile(
    r"(?:the |an? )?(?:(?:unique )?(?:u?u?id|identifier) of (?:the |an? )?([\w -]{1,20})|(\w+)(?:'s)? id\b)", re.I
)
_CALLERS_PLACE = CALLERS | {"user", "my"}


def sure_lookups(documents: Documents, effects: Sequence[Effect]) -> Iterator[Lookup]:
    """For each need, the best provider of each relation."""
    finder = _ProviderFinder(documents, effects)
    for at in range(len(documents.operations)):
        for need in needs_of(documents, at):
            best: dict[Relation, int] = {}
            for listing in finder.providers(need):
                is_parent = need.in_path and listing.relation is Relation.LIST and listing.place == need.place
                if listing.provider not in best.values():
                    best.setdefault(Relation.PARENT if is_parent else listing.relation, listing.provider)
            yield from (Lookup(at, best[relation], relation, need.parameter, need.is_last, True) for relation in best)


def _kind_of(need: Need) -> str:
    """The noun under which other paths may list the resource. Empty if that is uncertain."""
    noun, handle = need.name.key
    if not need.in_path:
        return noun
    collection = need.place[-1] if need.place and need.is_direct else ""
    if not noun:
        return "" if need.is_absent else collection
    # `/batches` does not list the ids of `/file_batches/{batch_id}`.
    if collection != noun and collection.endswith(noun):
        return ""
    return noun if handle or noun in need.place[-2:] or SAYS_ID.search(need.description[:_NOTE_CHARS]) else ""


class _ProviderFinder:
    def __init__(self, documents: Documents, effects: Sequence[Effect]) -> None:
        self._documents = documents
        self._operations = documents.operations
        self._answers = ResponseReader(documents)
        self._listings = Listings(documents, self._answers, effects)
        self._nouns = {noun for each in self._operations for noun in resources_in(each.template)} - GENERIC_NOUNS
        self._posts = {place_of(each.template): at for at, each in enumerate(self._operations) if each.method == "POST"}
        self._segments = [tuple(TEMPLATE.sub("{}", each.template).strip("/").split("/")) for each in self._operations]

    def providers(self, need: Need) -> list[Listing]:
        """Listings in the need's own place, or else of its kind elsewhere, then the current user. Best first."""
        if self._is_described_as_another(need):
            return []
        found = self._in_place(need)
        if not (found and need.is_direct):
            found = self._elsewhere(need) or found
        if any(each.relation is Relation.LIST for each in found):  # prefer it to a search whose rows are not described
            found = [each for each in found if each.rows or each.relation is Relation.LIST]
        return sorted(found, key=lambda each: self._distance(each, need)) + self._callers(need)

    def _distance(self, listing: Listing, need: Need) -> tuple[int, ...]:
        """A sort key that prefers the provider with the consumer's own version and spelling of the path."""
        shared = shared_length(self._segments[listing.provider], self._segments[need.consumer])
        return listing.is_part, self._operations[listing.provider].deprecated, -shared

    def _is_described_as_another(self, need: Need) -> bool:
        """Whether the description names another resource, as "The id of the customer" does for `/carts/{id}`."""
        said = None if need.name.noun or not need.place else _WHOSE_ID.match(need.description[:_NOTE_CHARS])
        if not said:
            return False
        nouns = [noun_of(word) for word in words_of(need.description[:_NOTE_CHARS])]
        if any(are_alike(noun, kind) for noun in nouns for kind in need.place[-2:]):
            return False
        models = [each.rows.model for each in self._listings.in_place(need.place) if each.rows]
        owners = (noun_of(word) for word in words_of(said[1] or said[2]))
        return any(owner in self._nouns and not any(owner in model for model in models) for owner in owners)

    def _in_place(self, need: Need) -> list[Listing]:
        if need.is_absent or not need.place:
            return []
        listings = self._listings.in_place(need.place)
        if not listings and need.is_direct:
            # In `/order/close/{id}` and `/order/updateStatus/{id}` the id is an order's, if orders have a status.
            above, last = self._listings.in_place(need.place[:-1]), need.place[-1]
            listings = [each for each in above if last in ACTIONS or (need.follows_verb and self._has(each, last))]
        return [each for each in listings if self._gives(each, need, is_in_place=True) and self._can_call(each, need)]

    def _callers(self, need: Need) -> list[Listing]:
        """The current user's id, for paths below `/users/{id}`. Updating or deleting a user is rarely about oneself."""
        consumer = self._operations[need.consumer]
        if not (need.in_path and need.is_direct and need.place == ("user",)):
            return []
        if consumer.method != "GET" and len(place_of(consumer.template)) <= 2:
            return []
        callers = self._listings.callers
        return [each for each in callers if self._gives(each, need, is_in_place=True) and self._can_call(each, need)]

    def _elsewhere(self, need: Need) -> list[Listing]:
        here = place_of(self._operations[need.consumer].template)
        listings = [each for each in self._of_its_kind(need) if self._can_call(each, need)]
        is_only = len({listing.place for listing in listings}) == 1
        same = [each for each in listings if self._lists_the_same(each, need, is_only)]
        if not same:
            return []
        best = max(same, key=lambda each: (not self._lists_a_subset(each, need), shared_length(each.place, here)))
        return [each for each in same if each.place == best.place and self._gives(each, need, is_in_place=False)]

    def _lists_a_subset(self, listing: Listing, need: Need) -> bool:
        """If `POST /stores/{id}/files` takes a `file_id`, that path lists only the files that were added to a store."""
        if need.in_path or len(listing.place) == 1 or listing.place not in self._posts:
            return False
        inputs = self._documents.inputs[self._posts[listing.place]]
        return any(parse_name(member.name).key == need.name.key for member in inputs)

    def _of_its_kind(self, need: Need) -> list[Listing]:
        if not (kind := _kind_of(need)):
            return []
        listings = self._listings.of_kind(kind)
        if not listings and need.name.handle in UNIQUE and not need.in_path:  # `versionId`, among policy versions
            listings = [each for each in self._listings.of_narrower_kind(kind) if need.name.key in self._fields(each)]
        # If `/zones/{zone}` can be read, `/zones` does not list the second value of `/zones/{zone}/{zone_name}`.
        is_second = need.place[-1:] == (VALUE.noun,) and need.place[:-1] in self._listings.details
        return [each for each in listings if each.place != (need.place[:-1] if is_second else need.place)]

    def _lists_the_same(self, listing: Listing, need: Need, is_only: bool) -> bool:
        """Under another parent, a noun may mean another resource: `/runners/groups` are not `/groups`."""
        if need.in_path and steps_of(self._operations[listing.provider].template)[-1].qualifier:
            return False
        model = listing.rows.model if listing.rows else ""
        is_at_top = _CALLERS_PLACE.issuperset(listing.place[:-1])  # the caller's own lists count too, such as /me/teams
        if is_at_top and len(need.place) <= 1:
            return True
        if model and need.place[-1:] == listing.place[-1:] and (models := self._models_in(need)):
            if model in models:
                return True
            if not any(are_alike(each, model) for each in models):
                return False
        if is_at_top or not need.name.noun:
            return is_at_top
        here = place_of(self._operations[need.consumer].template)
        if shared_length(listing.place, here) >= len(listing.place) - 1:
            return True
        return is_only and are_alike(model, need.name.noun)

    def _models_in(self, need: Need) -> list[str]:
        """The schema names in the response for one resource in the need's place."""
        detail = self._listings.details.get(need.place)
        found = [] if detail is None else self._answers.rows(detail)
        return [rows.model for rows in found if rows.model and not rows.is_list][:2]

    def _can_call(self, listing: Listing, need: Need) -> bool:
        """The provider must not need the value itself, or a path value that the consumer lacks."""
        if listing.provider == need.consumer:
            return False
        path = self._operations[need.consumer].template
        shared = listing.place[: shared_length(listing.place, need.place if need.in_path else place_of(path))]
        if others := values_in(self._operations[listing.provider].template)[shared.count(VALUE.noun) :]:
            names = (*TEMPLATE.findall(path), *(member.name for member in self._documents.inputs[need.consumer]))
            known = {name.key for name in map(parse_name, names) if name.noun not in ("", need.name.noun)}
            if any(parse_name(name).key not in known for name in others):
                return False
        for noun, handle in self._listings.required_by(listing.provider):
            if noun in (need.name.noun, listing.place[-1]) if noun else handle in (*UNIQUE, need.name.handle):
                return False
        return True

    def _gives(self, listing: Listing, need: Need, *, is_in_place: bool) -> bool:
        is_known_noun = need.name.noun in self._nouns
        return gives(listing, self._fields(listing), need, is_in_place=is_in_place, is_known_noun=is_known_noun)

    def _has(self, listing: Listing, field: str) -> bool:
        return any(noun_of(*key) == field or (key[0].endswith(field) and not key[1]) for key in self._fields(listing))

    def _fields(self, listing: Listing) -> Fields:
        return self._answers.fields(listing.rows.schema) if listing.rows else {}
