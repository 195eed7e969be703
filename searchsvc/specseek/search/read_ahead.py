"""Preloads data so that the first searches do not wait. It changes no answer, and its time and memory are bounded."""

from collections.abc import Sequence
from contextlib import suppress

from specseek.access import Permissions
from specseek.errors import SpecseekError
from specseek.index import FEW_APIS, Index

_MOST_OPENED = 128  # segments; opening one for the first time verifies all its bytes
_MOST_DECODED = 12 << 20  # bytes of operations and schemas


def read_ahead(index: Index, apis: Sequence[str], callers: Sequence[Permissions]) -> None:
    """Opens the largest segments. With few APIs, it also decodes the specs that fit and computes their policies."""
    room = _MOST_DECODED if len(apis) <= FEW_APIS else 0
    # The largest come last, so that they stay open.
    for api in sorted(apis, key=lambda api: index.apis[api].operations)[-_MOST_OPENED:]:
        with suppress(SpecseekError):  # a damaged one is reported when it is searched
            segment = index.segment(api)
            segment.load_cards()
            if segment.spec_bytes <= room:
                room -= segment.spec_bytes
                segment.load_spec()
                for permissions in callers:
                    permissions.for_operations(index, api, range(segment.size))
