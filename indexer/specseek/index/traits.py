"""Query-independent facts about an operation: priors for the ranker, and which operations are twins."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from zlib import crc32

import numpy as np

from specseek.index.arrays import Array, Floats
from specseek.index.documents import Documents
from specseek.index.effects import Effect
from specseek.index.lookups import Lookup
from specseek.index.routes import telling_segments
from specseek.index.segment import Card

TRAITS = (
    "get",
    "post",
    "update",
    "delete",
    "destructive",
    "deprecated",
    "preview",
    "depth",
    "path_parameters",
    "ends_in_parameter",
    "returns_list",
    "input_count",
    "title_length",
    "operations_below",
    "dependants",
)
_PREVIEW = re.compile(r"(?:alpha|beta|preview)\d*(?:/|$)", re.IGNORECASE)
_SAYS_DEPRECATED = re.compile(r"\bdeprecated\b\s*[:.)\]*]|\(legacy\)|^\W*deprecated\b|已(?:废弃|弃用)", re.IGNORECASE)


def traits_of(documents: Documents, lookups: list[Lookup], effects: Sequence[Effect]) -> Floats:
    paths = [tuple(telling_segments(operation.template)) for operation in documents.operations]
    below = Counter(path[:end] for path in paths for end in range(len(path) + 1))
    usual_depth = float(np.median([len(path) for path in paths] or [0]))
    dependants = Counter(lookup.provider for lookup in lookups)
    rows = [
        (
            operation.method == "GET",
            operation.method == "POST",
            operation.method in ("PUT", "PATCH"),
            operation.method == "DELETE",
            effects[at] == "destructive",
            operation.deprecated or bool(_SAYS_DEPRECATED.search(f"{title} {operation.description[:300]}")),
            bool(_PREVIEW.search(operation.template)),
            math.log((len(path) + 1) / (usual_depth + 1)),
            math.log1p(path.count("{}")),
            path[-1:] == ("{}",),
            documents.returns_list(at),
            math.log1p(len(documents.inputs[at])) / 2,
            math.log1p(len(title)) / 4,
            math.log(below[path]) / 2,
            math.log1p(dependants[at]) / 2,
        )
        for at, (operation, title, path) in enumerate(zip(documents.operations, documents.titles, paths, strict=True))
    ]
    return np.array(rows, np.float32).reshape(-1, len(TRAITS))


def shown_twins(cards: Sequence[Card]) -> dict[int, int]:
    """Maps a GET such as AWS's `/#Action=RunInstances` to the POST of the same action, which search shows instead."""
    posts = {
        card.path: at for at, card in enumerate(cards) if card.method == "POST" and card.path.startswith("/#Action=")
    }
    twins = {at: posts.get("/#" + card.path.partition("#")[2]) for at, card in enumerate(cards) if card.method == "GET"}
    return {at: post for at, post in twins.items() if post is not None}


def twin_keys(documents: Documents) -> Array:
    """Keys that are equal for one operation in two versions of an API, and for one RPC action under two methods."""
    keys = (
        f"{'' if '#' in operation.template else operation.method} {telling_segments(operation.template)} {title}"
        for operation, title in zip(documents.operations, documents.titles, strict=True)
    )
    return np.array([crc32(key.encode()) for key in keys], np.uint32)
