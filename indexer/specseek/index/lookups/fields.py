"""Decides whether the rows of a listing contain the value that an input needs."""

from specseek.index.lookups.answers import Fields
from specseek.index.lookups.links import Relation
from specseek.index.lookups.listings import Listing
from specseek.index.lookups.names import GENERIC_NOUNS, IDS, Name, are_alike, noun_of, noun_set, word_set
from specseek.index.lookups.needs import Need
from specseek.spec import Schema

# The handles that a parameter may mean if its name is only a noun, such as `{label}`.
_BARE_NOUN_HANDLES = IDS | word_set("name slug key code login number arn")
_NOT_RESOURCES = noun_set(
    "page pagesize size limit offset count query q term text format lang language locale type status date"
)
_SCALARS = word_set("string integer number")


def gives(listing: Listing, fields: Fields, need: Need, *, is_in_place: bool, is_known_noun: bool) -> bool:
    """`is_known_noun`: the API has paths for the need's noun. If not, `/senders/{signature_id}` means a sender."""
    (noun, handle), rows = need.name.key, listing.rows
    picks = is_in_place and need.is_direct
    is_kind = _names_kind(need.name, listing.place[-1]) if noun else picks or not is_in_place
    if noun in _NOT_RESOURCES and not (handle or is_kind):
        return False
    is_synonym = picks and need.in_path and not is_known_noun
    if fields:
        if noun and (noun, handle) in fields and (is_kind or picks or handle in IDS):
            return _are_compatible(need.schema, fields[noun, handle])
        is_model = picks and rows is not None and (rows.model.endswith(noun) or rows.name == noun)
        is_kind = is_kind or is_model or (is_synonym and bool(handle))
        matching = (field for key, field in fields.items() if _field_matches(key, need.name, listing, is_kind, picks))
        return any(_are_compatible(need.schema, field) for field in matching)
    if rows and not _SCALARS.isdisjoint(rows.schema.types):
        # Strings that are not called ids may be names, or a search's suggestions.
        may_be = listing.relation is not Relation.SEARCH and (picks or handle not in IDS)
        is_handle = _is_handle(rows.handle, handle) if rows.handle else may_be
        return (is_kind or is_synonym) and is_handle and _are_compatible(need.schema, rows.schema)
    # The spec does not describe the rows. Assume that they have their own id, and the values that their path takes.
    is_named = is_kind or (is_synonym and noun in "".join(listing.place))
    return not listing.is_part and ((is_kind and picks) or (is_named and handle in IDS))


def _names_kind(name: Name, kind: str) -> bool:
    """`orgId` identifies an organization, but `orderItemId` does not identify an order."""
    if len(name.words) > 1 and noun_of(*name.words[:-1]) == kind:
        return False
    return are_alike(name.noun, kind) or noun_of(*name.words, name.handle) == kind


def _field_matches(field: tuple[str, str], name: Name, listing: Listing, is_kind: bool, picks: bool) -> bool:
    (owner, handle), kind = field, listing.place[-1]
    if name.key == ("index", "") and field == ("", "number"):
        return picks
    if not (handle or name.handle):  # `symbol` for `/ships/{shipSymbol}`, and `tag` for `/tags/{imageTag}`
        if not (picks and len(name.words) > 1 and owner == noun_of(name.words[-1])):
            return False
        whose = noun_of(*name.words[:-1])
        return owner == kind or are_alike(whose, kind) or (listing.rows is not None and whose == listing.rows.name)
    is_handle = _is_handle(handle, name.handle)
    if not owner or owner in GENERIC_NOUNS or are_alike(owner, kind):
        return is_handle and is_kind
    return is_handle and picks and bool(name.noun) and owner.endswith(name.noun)


def _is_handle(given: str, taken: str) -> bool:
    if not taken:
        return given in _BARE_NOUN_HANDLES
    return given == taken or {given, taken} <= IDS or (given, taken) in (("login", "name"), ("arn", "identifier"))


def _are_compatible(taken: Schema, given: Schema) -> bool:
    """Whether the types are compatible. Specs mix up numbers and strings, but a number is never a UUID."""
    pair = (taken.items or taken, given)
    has_number = any("integer" in each.types and "string" not in each.types for each in pair)
    has_text = any(each.format in ("uuid", "uri", "email") for each in pair)
    return not (has_number and has_text) and "boolean" not in given.types
