"""Any sentence-transformers model, on a GPU where there is one."""

import hashlib
from collections.abc import Generator, Sequence
from itertools import chain
from threading import Lock

import numpy as np

from specseek.errors import UnavailableError
from specseek.index.arrays import Array, Floats
from specseek.index.encoder.base import Encoded
from specseek.index.fields import Field

_CHUNK = 256
# Sample queries and operations, used to calibrate a model's cosine for a match and for a mismatch.
_PROBES = {
    "get rid of an old invoice": "Delete an invoice | DELETE invoices *",
    "who is on the team": "List members | GET teams * members",
    "reboot the server": "Restart an instance | POST instances * restart",
    "will it rain tomorrow": "Get the forecast | GET weather forecast",
    "put a picture in my album": "Upload a photo | POST albums * photos",
    "where is my parcel": "Track a shipment | GET shipments * tracking",
    "change my password": "Update credentials | PUT account password",
    "look for jazz songs": "Search tracks | GET search tracks",
}
# Pairs of requests on the same subject: the first is destructive, and the second is not.
_DESTROYING = {
    "delete the project": "show the project",
    "remove a member": "add a member",
    "get rid of old files": "list old files",
    "wipe the job": "stop the job",
    "erase this order": "cancel this order",
    "revoke the key": "update the key",
}


class ExternalEncoder:
    def __init__(self, model: str) -> None:
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError:
            reason = f"The model {model} needs sentence-transformers."
            raise UnavailableError("extra_missing", reason, "Install the extra: pip install '.[models]'") from None
        try:
            self._network = SentenceTransformer(model)
        except (OSError, ValueError) as error:
            reason = f"Cannot load the model {model}: " + str(error).partition("\n")[0]
            raise UnavailableError("model_unavailable", reason, "Check its name or folder, and HF_ENDPOINT.") from error
        self.model: str | None = model
        self._busy = Lock()  # its tokenizer cannot be shared between threads
        # Identified by its weights, since a name or folder may later contain another model.
        digest = hashlib.sha256()
        for parameter in self._network.parameters():
            values = parameter.detach().flatten()
            digest.update(values[:: max(1, len(values) // 256)].float().cpu().numpy().tobytes())
        self.fingerprint = f"external-{digest.hexdigest()[:16]}"
        asked, offered = self._queries(list(_PROBES)), np.vstack(list(self.encode_documents(list(_PROBES.values()))))
        self._middle = asked.mean(axis=0)
        self._scale = 0.4 / max(float(((asked - self._middle) * offered).sum(axis=1).mean()), 1e-3)
        destroying, sparing = (
            self._queries(list(texts)).mean(axis=0) for texts in zip(*_DESTROYING.items(), strict=True)
        )
        self._destroys = (destroying - sparing) / np.square(destroying - sparing).sum() * 8
        self._undecided = (destroying + sparing) / 2

    def warm_up(self) -> None:
        """Does nothing: the model is already loaded."""

    def load_whole(self) -> None:
        """Does nothing: the model is always fully loaded."""

    def encode_queries(self, queries: Sequence[Sequence[str]], guesses: Sequence[str] = ()) -> list[Encoded]:
        """Shifts and scales the vectors, so that the ranker sees the same range of similarities with any model."""
        views = [[" ".join(clauses), *(clauses if len(clauses) > 1 else ())] for clauses in queries]
        views += [[guess] for guess in guesses]
        vectors = self._queries(list(chain.from_iterable(views)))
        return [
            Encoded(
                (rows - self._middle) * self._scale,
                rows[:, :0],
                float(((rows - self._undecided) @ self._destroys).max()),
            )
            for rows in np.split(vectors, np.cumsum([len(texts) for texts in views])[:-1])
        ]

    def encode_fields(self, fields: Sequence[Field]) -> Array:
        return np.zeros((len(fields), 0), np.int8)

    def _queries(self, texts: list[str]) -> Floats:
        with self._busy:
            return np.asarray(self._network.encode_query(texts, normalize_embeddings=True), np.float32)

    def encode_documents(self, texts: Sequence[str]) -> Generator[Floats]:
        for at in range(0, len(texts), _CHUNK):
            with self._busy:
                vectors = self._network.encode_document(list(texts[at : at + _CHUNK]), normalize_embeddings=True)
            yield np.asarray(vectors, np.float32)
