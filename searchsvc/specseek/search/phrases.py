"""The users' file of phrases. It is read at search time, and its embedded form is kept in the cache."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from specseek.errors import NotFoundError
from specseek.index import (
    Array,
    Encoder,
    Index,
    file_stamp,
    json_array,
    map_arrays,
    open_encoder,
    pack_arrays,
    unknown_api,
)
from specseek.labels import ApiPhrases, read_phrases, route_of
from specseek.search.phrase_index import FORMAT, PhraseIndex, phrase_arrays
from specseek.settings import Config, cache_dir, write_atomically

_MOST_KEPT = 32  # files in the cache


class Phrases:
    """One version of the file. Once it is embedded, later changes to the file do not affect it."""

    def __init__(self, config: Config) -> None:
        self._path = Path(config.locate(config.phrases))
        self._stamp = file_stamp(str(self._path))
        self._embedded: dict[str, Mapping[str, Array]] = {}  # by the encoder's fingerprint
        self.version = str(self._path), self._stamp
        self.size = self._stamp[2] if self._stamp else 0  # in bytes

    def is_current(self) -> bool:
        return file_stamp(str(self._path)) == self._stamp

    def read(self) -> dict[str, ApiPhrases]:
        return read_phrases(self._path) if self._stamp else {}

    def unmatched(self, index: Index) -> list[NotFoundError]:
        """Errors for entries whose API or operation is not in the index. Search ignores those entries."""
        errors = []
        for api, taught in self.read().items():
            if api not in index.apis:
                errors.append(unknown_api(api, index.apis))
                continue
            for route in taught.operations:
                try:
                    index.operation(api, *route_of(route))
                except NotFoundError as error:
                    errors.append(error)
        return [NotFoundError(error.code, f"{self._path}: {error.reason}", error.action) for error in errors]

    def prepare(self, index: Index) -> None:
        """Embeds the phrases now, so that the next search does not wait for that."""
        if self._stamp and index.apis:
            self.indexed(open_encoder(index.manifest.model))

    def indexed(self, encoder: Encoder) -> PhraseIndex:
        if encoder.fingerprint not in self._embedded:
            self._embedded[encoder.fingerprint] = self._arrays(encoder)
        return PhraseIndex(self._embedded[encoder.fingerprint])

    def _arrays(self, encoder: Encoder) -> Mapping[str, Array]:
        """Embeds only new phrases. If the file has not changed, it uses the cache and does not read the file."""
        if not self._stamp:
            return phrase_arrays({}, encoder, {})
        key = hashlib.sha256(ascii((FORMAT, str(self._path.absolute()), encoder.fingerprint)).encode()).hexdigest()
        kept, stamp, known = cache_dir() / "phrases" / f"{key[:32]}.safetensors", json_array(self._stamp), {}
        with suppress(OSError, ValueError, LookupError):  # the cached file is missing or damaged
            before = PhraseIndex(map_arrays(kept))
            if before.arrays["stamp"].tobytes() == stamp.tobytes():
                return before.arrays
            known = before.stored_vectors()
        arrays = phrase_arrays(self.read(), encoder, known) | {"stamp": stamp}
        with suppress(OSError):  # a read-only cache only costs time
            kept.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(kept, pack_arrays(arrays), mode=0o600)
            by_age = sorted(kept.parent.glob("*.safetensors"), key=lambda each: each.stat().st_mtime)
            for oldest in by_age[:-_MOST_KEPT]:
                oldest.unlink()
        return arrays


class Synonyms:
    def __init__(self, phrases: PhraseIndex) -> None:
        self._entries = [
            (api, re.compile(rf"(?<![A-Za-z0-9]){re.escape(word.strip())}(?:e?s)?(?![A-Za-z0-9])", re.I), meaning)
            for api, entry in phrases.apis.items()
            for word, meaning in entry.synonyms.items()
            if word.strip()
        ]

    def translated(self, text: str, apis: Sequence[str]) -> str:
        for api, wording, meaning in self._entries:
            if api in apis and wording.search(text):
                text = wording.sub(f" {meaning} ".replace("\\", r"\\"), text)
        return text
