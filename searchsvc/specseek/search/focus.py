"""Finds the fields and enum values that a query is about. A hit's snippets then show and use them."""

from typing import NamedTuple

from specseek.index import SECTIONS, Floats, Segment
from specseek.search.focus_signals import FieldEvidence, FieldQuery
from specseek.search.signals import shares_of
from specseek.search.weights import Model
from specseek.snippets import Focus

_MOST_SHOWN = 5
_FOCUSED_FROM = 0.1  # the minimum probability that the query is about any field
_SHOWN_FROM = 0.03  # a field's minimum share of that probability
# The minimum probability for the example to use the first, second and third field (for an enum, one value). It rises
# because the later fields are often only alternatives to the best one.
_USED_FROM = 0.16, 0.22, 0.3
_AGAINST_THE_QUERY = 8  # a penalty in log odds, for a field that says the opposite of the query


class Focused(NamedTuple):
    """The fields in focus. Both lists have the likeliest first."""

    shown: list[Focus]  # in the signature, where a wrong one does little harm
    used: list[Focus]  # in the example


class _Choice(NamedTuple):
    """A field with its enum values."""

    focus: Focus  # the likeliest of the field and its values
    share: float  # the summed share of the field and its values
    chance: float  # the probability that the example should set `focus`
    is_named: bool  # the query has each word of the field's name


def focus_of(segment: Segment, position: int, query: FieldQuery, model: Model) -> Focused:
    card = segment.cards[position]
    if not segment.has_fields(position) or query.says_only_the_title(card):
        return Focused([], [])
    found = query.evidence(segment, position)
    log_odds = model.score(found.signals)
    if found.says_the_opposite is not None:
        log_odds[found.says_the_opposite] -= _AGAINST_THE_QUERY
    ranked = _likeliest(segment, found, shares_of(log_odds))
    # A query may name several fields, and then the best one leaves the others only a small share.
    shown = [each.focus for each in ranked[:_MOST_SHOWN] if each.share >= _SHOWN_FROM or each.is_named]
    likely = (each.focus for each, least in zip(ranked, _USED_FROM, strict=False) if each.chance >= least)
    used = [focus for focus in likely if focus.section != "returns"]
    # The query means a value only once, even if two fields have it, such as the state of a run and of its tasks.
    used = [focus for at, focus in enumerate(used) if not focus.value or all(focus.value != b.value for b in used[:at])]
    if not used and card.method in ("PUT", "PATCH"):  # the example must change a field, so use the likeliest
        used = [focus for focus in shown if focus.section == "body"][:1]
    return Focused(shown, used)


def _likeliest(segment: Segment, found: FieldEvidence, chances: Floats) -> list[_Choice]:
    as_code = found.signals.column("names:as_code")
    places = (-(chances + as_code)).argsort(kind="stable")[: _MOST_SHOWN * 3]
    best = chances[places].tolist()
    written, spelt_out = as_code[places].tolist(), found.signals.column("names:whole_value")[places].tolist()
    total = sum(best) + 1e-30  # hundreds of unlikely fields must not add up to a likely one
    if total < _FOCUSED_FROM and not (any(written) or spelt_out[0]):
        return []
    choices: dict[tuple[str, tuple[str, ...]], _Choice] = {}
    for at, chance, is_written in zip(places.tolist(), best, written, strict=True):
        if (share := chance / total) < _SHOWN_FROM / 4 and not is_written:
            break
        focus = Focus(SECTIONS[found.sections.item(at)], *segment.field_at(found.rows.item(at)))
        if is_written and all(focus.path[-1] != path[-1] for _, path in choices):
            share = chance = 1.0
        elif not choices and spelt_out[0]:  # otherwise the example would show another value than the query's
            chance = max(chance, share)
        first = choices.get((focus.section, focus.path), _Choice(focus, 0.0, 0.0, False))
        leader = focus if focus.value and not first.focus.value and share > first.share / 4 else first.focus
        is_named = found.signals.column("names:parent_covered" if focus.value else "names:covered").item(at) == 1
        if is_named:  # the query names the field, so the probabilities of its values add up
            chance += first.chance
        elif not focus.value and found.signals.column("priors:is_enum").item(at):
            chance = 0.0  # the example would have to make up a value
        choices[focus.section, focus.path] = _Choice(leader, first.share + share, max(chance, first.chance), is_named)
    return sorted(choices.values(), key=lambda each: -each.share)
