"""The phrases of one file with their vectors and terms, as flat arrays that can be mapped from the cache."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import msgspec
import numpy as np

from specseek.index import (
    FULL_LENGTH,
    Array,
    Encoder,
    Floats,
    Postings,
    Segment,
    as_bytes,
    in_8_bits,
    inner_products,
    json_array,
    nearest_bits,
    rarity,
    terms_in,
    unit,
)
from specseek.labels import ApiPhrases, route_of
from specseek.settings import processors

FORMAT = 1
_MANY_PHRASES = 512
_CHUNK_PER_PROCESSOR = 16
_UNITS = re.compile(r"[a-z0-9]+|\S")
_PLURAL_ENDINGS = ("", "s", "es")


class TaughtApi(msgspec.Struct):
    first: int  # its phrases are those from `first` up to `end`
    end: int
    routes: list[tuple[str, str]]
    synonyms: dict[str, str]


def phrase_arrays(apis: Mapping[str, ApiPhrases], encoder: Encoder, known: Mapping[str, Array]) -> dict[str, Array]:
    """`known` has the stored vectors of phrases that were embedded before."""
    entries, texts, owners = {}, list[str](), list[int]()
    for api, taught in apis.items():
        first = len(texts)
        for number, phrases in enumerate(taught.operations.values()):
            texts += (kept := [phrase for phrase in dict.fromkeys(map(str.strip, phrases)) if phrase])
            owners += [number] * len(kept)
        entries[api] = TaughtApi(first, len(texts), list(map(route_of, taught.operations)), taught.synonyms)
    if not texts:
        return {"apis": json_array(entries), "texts": json_array(texts)}
    stored = {**known, **dict(_embedded([text for text in dict.fromkeys(texts) if text not in known], encoder))}
    vectors = np.array([stored[text] for text in texts])
    middle = vectors.mean(axis=0, dtype=np.float32) / FULL_LENGTH
    wordings = [" ".join(_units(text)) for text in texts]
    order = sorted(range(len(texts)), key=wordings.__getitem__)
    return {
        "apis": json_array(entries),
        "texts": json_array(texts),
        "owners": np.array(owners, np.int32),
        "vectors": vectors,
        "middle": middle,
        "signs": np.packbits(vectors > middle * FULL_LENGTH, axis=1),
        "wordings": as_bytes("\n".join(wordings[at] for at in order).encode()),
        "wordings.phrases": np.array(order, np.int32),
        **_term_arrays(texts, [entry.end - entry.first for entry in entries.values()]),
    }


def _embedded(texts: Sequence[str], encoder: Encoder) -> Iterator[tuple[str, Array]]:
    size = _MANY_PHRASES
    if len(texts) > _MANY_PHRASES:
        encoder.load_whole()
        size = _CHUNK_PER_PROCESSOR * processors()  # a search may have to wait for the encoder to finish one chunk
    for start in range(0, len(texts), size):
        chunk = texts[start : start + size]
        vectors = unit(np.vstack([each.views for each in encoder.encode_queries([[text] for text in chunk])]))
        yield from zip(chunk, in_8_bits(vectors), strict=True)


def _term_arrays(texts: Sequence[str], sizes: Sequence[int]) -> dict[str, Array]:
    """Weights each term by its rarity among the phrases of the same API, up to about 1."""
    postings = Postings.build([[terms_in(text)] for text in texts], 1)
    apis = np.repeat(np.arange(len(sizes)), sizes)[postings.documents]
    terms = np.repeat(np.arange(len(postings.terms)), np.diff(postings.starts).astype(np.int64))
    _, places, counts = np.unique(terms * len(sizes) + apis, return_inverse=True, return_counts=True)
    # Smoothing: a few phrases say little about which words are common, so add 50 that lack the term.
    among = np.array(sizes)[apis] + 50
    weights = (rarity(counts[places], among) / np.log(among)).astype(np.float32)
    totals = np.bincount(postings.documents, weights, len(texts)).astype(np.float32)
    return {**postings._replace(weights=weights).arrays(), "totals": totals}


def _units(text: str) -> list[str]:
    """Splits text into Latin words and single other characters, since Chinese has no spaces."""
    return _UNITS.findall(unicodedata.normalize("NFKC", text).casefold())


class PhraseIndex:
    """The embedded phrases. A phrase is identified by its index in the file."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.arrays = arrays
        self.apis = msgspec.json.decode(arrays["apis"].data, type=dict[str, TaughtApi])
        self.size = len(arrays.get("owners", ()))
        self._ends = [entry.end for entry in self.apis.values()]
        self._names = list(self.apis)
        self._positions: dict[str, Array] = {}

    def stored_vectors(self) -> dict[str, Array]:
        texts = msgspec.json.decode(self.arrays["texts"].data, type=list[str])
        return dict(zip(texts, self.arrays.get("vectors", ()), strict=True))

    def api_of(self, phrase: int) -> str:
        return self._names[bisect_left(self._ends, phrase + 1)]

    def positions(self, api: str, segment: Segment) -> Array:
        """Each phrase of the API -> its operation, or -1 if that was removed. Valid for one generation of the index."""
        if api not in self._positions:
            entry = self.apis[api]
            by_route = np.array([segment.positions.get(route, -1) for route in entry.routes], np.int64)
            self._positions[api] = by_route[self.arrays["owners"][entry.first : entry.end]]
        return self._positions[api]

    def cosines(self, views: Floats, phrases: Array) -> Floats:
        """Cosines with shape (views, phrases)."""
        vectors = self.arrays["vectors"].take(phrases, axis=0).astype(np.float32)
        return inner_products(unit(views) / np.float32(FULL_LENGTH), [vectors])

    def nearest(self, views: Floats, first: int, end: int, count: int) -> Array:
        """The approximately nearest phrases of each view. It compares sign bits, which is much faster than cosines."""
        if end - first <= count:
            return np.arange(first, end)
        signs, wanted = self.arrays["signs"][first:end], np.packbits(unit(views) > self.arrays["middle"], axis=1)
        return np.concatenate([nearest_bits(each, [signs], count) + first for each in wanted])

    def shared_terms(self, terms: Sequence[int]) -> Array:
        """Phrase -> the summed weight of the `terms` that it contains."""
        postings = self._postings
        rows, _ = postings.rows(postings.find(np.array(sorted({*terms}), np.uint32))[1])
        return np.bincount(postings.documents[rows], postings.weights[rows], self.size)

    def held_by(self, text: str) -> dict[int, range]:
        """The phrases that the text contains word for word, and where. Case and a final plural are ignored."""
        units, wordings, held = _units(text), self._wordings, {}
        for start in range(len(units)):
            opening = ""
            for end in range(start, len(units)):
                for wording in {opening + units[end].removesuffix(ending) for ending in _PLURAL_ENDINGS}:
                    at = bisect_left(wordings, wording)
                    while at < len(wordings) and wordings[at] == wording:
                        held[int(self.arrays["wordings.phrases"][at])] = range(start, end + 1)
                        at += 1
                opening += f"{units[end]} "
                at = bisect_left(wordings, opening)
                if at == len(wordings) or not wordings[at].startswith(opening):
                    break
        return held

    @cached_property
    def _postings(self) -> Postings:
        return Postings.of(self.arrays)

    @cached_property
    def _wordings(self) -> list[str]:
        """The phrases' normalised texts, sorted."""
        return self.arrays["wordings"].tobytes().decode().split("\n") if self.size else []
