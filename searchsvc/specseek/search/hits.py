"""Turns a ranked operation into a hit: one line, or in full with snippets that are adapted to the query."""

from collections.abc import Sequence

from msgspec.structs import replace

from specseek.access import Permissions
from specseek.index import Index
from specseek.search.answer import Hit
from specseek.search.evidence import Evidence
from specseek.search.focus import focus_of
from specseek.search.focus_signals import FieldQuery
from specseek.search.hints import lookup_hints
from specseek.search.ranking import Ranked
from specseek.search.weights import Model
from specseek.snippets import call_source, count_tokens, example_call, leads_with, signature, spells_out

_SHORT_CHARS = 450


class HitWriter:
    def __init__(self, index: Index, evidence: Evidence, focus: Model, permissions: Permissions) -> None:
        self.index = index
        self._query = evidence.query.text
        self._field_query = FieldQuery(evidence.query, evidence.encoded.words)
        self._focus = focus
        self._permissions = permissions

    def brief(self, shown: Sequence[Ranked], ranking: Sequence[Ranked]) -> list[Hit]:
        positions: dict[str, list[int]] = {}
        for ranked in ranking:
            positions.setdefault(ranked.api, []).append(ranked.position)
        segments = {api: self.index.segment(api) for api in positions}
        decisions = {api: self._permissions.for_operations(self.index, api, own) for api, own in positions.items()}
        hits = []
        for ranked in shown:
            api, position = ranked.api, ranked.position
            card, decision = segments[api].cards[position], decisions[api][position]
            hits.append(
                Hit(
                    api,
                    card.method,
                    card.path,
                    card.operation_id,
                    card.title,
                    round(ranked.score, 4),
                    card.deprecated,
                    decision.effect,
                    decision.policy,
                    lookup_hints(segments[api], position, positions[api]),
                    ranked.why,
                )
            )
        return hits

    def in_full(self, hit: Hit, position: int, room: int) -> tuple[Hit, int]:
        """Returns the hit with its call, and the tokens that this adds: 0 if it does not fit in `room`.

        The signature is shortened if that makes the call fit.
        """
        segment = self.index.segment(hit.api)
        stored = segment.snippets[position]
        if room < count_tokens(stored.call):
            return hit, 0
        shown, used = focus_of(segment, position, self._field_query, self._focus)
        full = replace(hit, signature=stored.signature, example=call_source(hit.api, stored.call))

        def focused_signature(**limits: int) -> str:
            operation = segment.spec.operations[position]
            return signature(operation, segment.spec, focus=shown, common=segment.common_parameters, **limits)

        # Keep the stored signature if it has all the fields, and starts with the best one that the example sets.
        starts_right = not used or leads_with(stored.signature, used[0])
        if not (starts_right and all(spells_out(stored.signature, each) for each in shown)):
            full = replace(full, signature=focused_signature())
        if used:
            example = example_call(
                hit.api, segment.spec.operations[position], segment.spec, focus=used, query=self._query
            )
            full = replace(full, example=example)
        cost = _cost(full)
        if cost * _SHORT_CHARS / len(full.signature or " ") <= room < cost:
            full = replace(full, signature=focused_signature(max_chars=_SHORT_CHARS))
            cost = _cost(full)
        return (full, cost) if cost <= room else (hit, 0)


def _cost(full: Hit) -> int:
    return count_tokens(full.details()) + 3
