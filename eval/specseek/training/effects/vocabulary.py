"""The effect model's vocabulary, with the base encoder's embedding of each word."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sentence_transformers import SentenceTransformer

from specseek.index import (
    REPOSITORY,
    REVISION,
    VOCABULARY,
    Floats,
    fetch_model,
    is_unspaced,
    open_pieces,
    word_key,
)
from specseek.training.effects.examples import Examples, is_pair, words_in, written_uses
from specseek.training.effects.lexicon import Lexicon

MOST_WORDS = 33_000
_MOST_UNSPACED = 10_000
_GRAMMAR_WEIGHT = 2
_WORD_START = "▁"


class Words(NamedTuple):
    words: list[str]  # most frequent first
    embeddings: Floats


def known_words(examples: Examples, lexicon: Lexicon) -> Words:
    """The words of the examples, then the encoder's words in any language that are nearest to a labelled word."""
    uses = Counter(word for found in examples.by_method.values() for word in words_in(found))
    english = [word for row in lexicon.rows for word in row.english]
    chinese = [word for row in lexicon.rows for word in row.chinese]
    labelled = lexicon.forms() | {prefix + word for word in english if word.isalpha() for prefix in ("re", "un")}
    # A word that only one provider uses is usually a name or a compound, which is better split into pieces.
    own = {word for word, count in (uses | examples.prose.uses).items() if count > 1} | labelled
    own |= {word for word, count in written_uses(examples.written).items() if count > 1 or not is_pair(word)}
    pieces = _pieces()
    own |= set([piece for piece in pieces if is_unspaced(piece)][:_MOST_UNSPACED])
    words = sorted(own, key=lambda word: (-uses[word], word))
    more = [piece for piece in pieces if piece not in own]
    embeddings, more_embeddings = _embeddings(words), _embeddings(more)
    anchors = _embeddings([*english, *chinese])
    nearness = np.concatenate([(rows @ anchors.T).max(axis=1) for rows in np.array_split(more_embeddings, 50)])
    chosen = np.argsort(-nearness, kind="stable")[: max(MOST_WORDS - len(words), 0)]
    words, embeddings = words + [more[at] for at in chosen], np.vstack([embeddings, more_embeddings[chosen]])
    # The embeddings barely distinguish nouns from verbs, which matters most here. So add the grammar counts.
    grammar = np.log1p([[counts[word] for counts in examples.prose] for word in words], dtype=np.float32)
    embeddings = np.hstack([_standardised(embeddings), _GRAMMAR_WEIGHT * _standardised(grammar)])
    distinct = np.sort(np.unique([word_key(word) for word in words], return_index=True)[1])
    return Words([words[at] for at in distinct], embeddings[distinct])


def _standardised(values: Floats) -> Floats:
    return (values - values.mean(axis=0)) / values.std(axis=0)  # type: ignore[no-any-return]


def _pieces() -> list[str]:
    """The whole words of the encoder's tokenizer, and its Chinese characters and pairs, most frequent first."""
    model = open_pieces((fetch_model() / VOCABULARY).read_bytes())
    found = []
    for piece in map(model.id_to_piece, range(len(model))):
        word = piece.removeprefix(_WORD_START).lower()
        if word.isalpha() and (len(word) <= 2 if is_unspaced(word) else word != piece.lower() and len(word) > 3):
            found.append(word)
    return list(dict.fromkeys(found))


def _embeddings(words: Sequence[str]) -> Floats:
    """Embeds without the adapter, so that the effect model does not depend on it."""
    model = SentenceTransformer(REPOSITORY, revision=REVISION, model_kwargs={"dtype": "float32"})
    return np.asarray(model.encode(list(words), batch_size=256, normalize_embeddings=True))
