"""Derives from a spec all the search data that a segment stores."""

import hashlib
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from specseek.errors import UnavailableError
from specseek.index import effects
from specseek.index.arrays import Array, Floats
from specseek.index.documents import Documents, Zone
from specseek.index.encoder import Encoder
from specseek.index.fields import FIELD_WORDS, SECTIONS, FieldTrees, TreeEntry
from specseek.index.lookups import find_lookups
from specseek.index.postings import Postings
from specseek.index.routes import route_keys, telling_segments
from specseek.index.segment import Card, Segment, Snippet, json_array, open_segment, operation_id_key, record_arrays
from specseek.index.terms import STOP_WORDS, misspellings, runs_in, stem, term_of, words_in
from specseek.index.traits import shown_twins, traits_of, twin_keys
from specseek.snippets import common_parameters, example_request, signature
from specseek.spec import TEMPLATE, Spec

# Raise this when anything derived changes. Indexes then rebuild themselves from the specs that they store.
DERIVATION = 15
SHORTEST_CORRECTED = 4
_MOST_NOUNS = 24


def recipe_of(encoder: Encoder) -> str:
    return f"{encoder.fingerprint}/{effects.fingerprint()}/{DERIVATION}"


def text_key(text: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest(), "little", signed=True)


class KnownVectors:
    """The vectors that are already in the index, by the hash of their text."""

    def __init__(self) -> None:
        self._places: dict[int, tuple[Path, int]] = {}
        self._files: set[Path] = set()

    def learn(self, paths: Iterable[Path]) -> None:
        for path in set(paths) - self._files:
            self._files.add(path)
            with suppress(UnavailableError):  # the texts of a damaged segment are embedded again
                keys = Segment(path, "").arrays["text_keys"].tolist()
                self._places.update({key: (path, row) for row, key in enumerate(keys)})

    def get(self, key: int) -> Floats | None:
        if key in self._places:
            path, row = self._places[key]
            with suppress(UnavailableError):
                return open_segment(path, "").vectors()[row].copy()  # type: ignore[no-any-return]
        return None


def derive(
    spec: Spec, encoder: Encoder, known: KnownVectors, advance: Callable[[float], None], before: Segment | None
) -> tuple[dict[str, Array], int]:
    """Returns the arrays, and how many texts had to be embedded. `advance` is called with the fraction done."""
    documents = Documents(spec)
    texts = [documents.text(at) for at in range(len(documents.operations))]
    keys = [text_key(text.encode()) for text in texts]
    vectors = {key: vector for key in keys if (vector := known.get(key)) is not None}
    new = {key: text for key, text in zip(keys, texts, strict=True) if key not in vectors}
    rows: list[Floats] = []
    with closing(encoder.encode_documents(list(new.values())) if new else _no_chunks()) as chunks:
        arrays = _search_arrays(documents, spec) | _snippet_arrays(spec, before)  # while the encoder's threads work
        arrays |= _field_arrays(FieldTrees(documents), encoder, before)
        for chunk in chunks:
            rows.extend(chunk)
            advance(len(rows) / len(new))
    vectors.update(zip(new, rows, strict=True))
    arrays["vectors"] = np.array([vectors[key] for key in keys], np.float32) if keys else np.zeros((0, 0), np.float32)
    return {**arrays, "texts": json_array(texts), "text_keys": np.array(keys, np.int64)}, len(new)


def _no_chunks() -> Generator[Floats]:
    """Replaces `encode_documents` when there is nothing to embed, since that would wait for the model to load."""
    yield from ()


def _snippet_arrays(spec: Spec, before: Segment | None) -> dict[str, Array]:
    """An operation keeps its snippet from `before` if neither it nor anything that it refers to has changed."""
    common = sorted(common_parameters(spec))
    shared = text_key(msgspec.json.encode([common, spec.info.security_schemes, dict(spec.schemas.named)]))
    keys = [text_key(msgspec.json.encode([shared, operation])) for operation in spec.operations]
    kept = dict(zip(before.arrays["snippet_keys"].tolist(), before.snippets, strict=True)) if before else {}
    snippets = (
        kept.get(key) or Snippet(signature(operation, spec), example_request(operation, spec).literal())
        for key, operation in zip(keys, spec.operations, strict=True)
    )
    return {
        **record_arrays("snippets", snippets),
        "snippet_keys": np.array(keys, np.int64),
        "snippets.common": json_array(common),
    }


def _field_arrays(trees: FieldTrees, encoder: Encoder, before: Segment | None) -> dict[str, Array]:
    key = np.array([text_key(msgspec.json.encode(trees.fields))], np.int64)
    if before and before.arrays["fields.key"] == key:
        described = {name: array for name, array in before.arrays.items() if name.startswith("fields.")}
    else:
        described = {
            "fields.key": key,
            "fields.vectors": encoder.encode_fields(trees.fields),
            "fields.terms": np.array([field.terms() for field in trees.fields], np.uint32).reshape(-1, 1 + FIELD_WORDS),
            **record_arrays("fields.names", ((field.name, field.value) for field in trees.fields)),
        }
    entries = np.fromiter(chain.from_iterable(chain.from_iterable(trees.trees)), np.int32)
    entries, sizes = entries.reshape(-1, len(TreeEntry._fields)), list(map(len, trees.trees))
    of_operation = np.array(trees.of_operation, np.int32).reshape(-1, len(SECTIONS))
    uses = np.bincount(of_operation.ravel(), minlength=len(sizes)).repeat(sizes)
    return described | {
        "trees.entries": entries,
        "trees.starts": np.cumsum([0, *sizes], dtype=np.int64),
        # Field -> how often the API's operations have it. A field that most of them have is rarely what a query wants.
        "trees.field_uses": np.bincount(entries[:, 0], uses, len(trees.fields)).astype(np.float32),
        "trees": of_operation,
    }


def _search_arrays(documents: Documents, spec: Spec) -> dict[str, Array]:
    assessments = effects.assess_all(documents.operations, spec.schemas)
    cards = [
        Card(one.method, one.path, title, one.operation_id, one.tags, one.deprecated, assessment.effect)
        for one, title, assessment in zip(documents.operations, documents.titles, assessments, strict=True)
    ]
    plain = [replace(card, path=one.template) for card, one in zip(cards, documents.operations, strict=True)]
    zones = [documents.zones(at) for at in range(len(cards))]
    lookups = find_lookups(documents, [card.effect for card in cards])
    shown = shown_twins(cards)
    links = [
        (
            each.consumer,
            shown.get(each.provider, each.provider),
            each.relation,
            each.is_last,
            each.is_opaque,
            each.is_sure,
        )
        for each in lookups
    ]
    return {
        "cards": json_array(cards),
        "operation_ids": np.array([operation_id_key(card.operation_id.casefold()) for card in cards], np.uint32),
        **record_arrays("effects", assessments),
        "effects.model": json_array(effects.fingerprint()),
        "traits": traits_of(documents, lookups, [card.effect for card in cards]),
        "routes": np.array([route_keys(card.method, card.path) for card in plain], np.uint32).reshape(-1, 4),
        "nouns": json_array(_nouns(plain)),
        "twins": twin_keys(documents),
        "twins.shown": json_array(shown),
        "zone_sizes": np.array([[len(set(terms)) for terms in row] for row in zones], np.float32).reshape(
            -1, len(Zone)
        ),
        "lookups": np.array(links, np.int32).reshape(-1, 6),
        "lookups.parameters": json_array([lookup.parameter for lookup in lookups]),
        **Postings.build(zones, len(Zone)).arrays(),
        **_spelling_arrays(plain),
        "acronyms": json_array(_acronyms(plain)),
    }


def _spelling_arrays(cards: Sequence[Card]) -> dict[str, Array]:
    """Maps misspellings of the words in titles and paths to the words' terms."""
    words = set(words_in(" ".join(f"{card.title} {TEMPLATE.sub('', card.path)}" for card in cards)))
    terms = {
        form: term_of(word)
        for word in sorted(words, key=lambda word: (-len(word), word))
        if SHORTEST_CORRECTED <= len(word) <= 30 and word.isalpha()
        for form in misspellings(word)
    }
    forms = sorted(terms)
    return {
        "spelling.forms": np.array(forms, np.uint32),
        "spelling.terms": np.array([terms[form] for form in forms], np.uint32),
    }


def _nouns(cards: Sequence[Card]) -> list[str]:
    """The API's names for its resources, the most common first. They come from its tags and its path segments."""
    uses: Counter[str] = Counter()
    spelt: dict[str, str] = {}
    for card in cards:
        segments = telling_segments(card.path)
        collections = (part for part in segments[:-1] or segments if "{}" not in part)
        names = {stem("".join(words_in(name))): name for name in (*collections, *card.tags[:1])}
        uses.update(names.keys())
        spelt |= names
    return [spelt[key] for key, _ in uses.most_common(_MOST_NOUNS) if key]


def _acronyms(cards: Sequence[Card]) -> dict[str, str]:
    """Acronym -> the resource with those initials that has the most operations."""
    uses: Counter[tuple[str, ...]] = Counter()
    for card in cards:
        # A path often joins words without a separator, so use the title's spelling to split them.
        spelt = {stem(run.lower()): run for run in runs_in(card.title)}
        names = (spelt.get(stem(part), part) for part in telling_segments(card.path))
        uses.update({tuple(words_in(name)): 1 for name in names if name.isascii()})
    resources = (words for words, count in reversed(uses.most_common()) if count > 1 and 2 <= len(words) <= 5)
    return {"".join(word[0] for word in words): " ".join(words) for words in resources if STOP_WORDS.isdisjoint(words)}
