"""Text -> vectors, by the built-in encoder or by any sentence-transformers model."""

from functools import lru_cache

from specseek.index.encoder.base import Encoded, Encoder
from specseek.index.encoder.prepare import REPOSITORY, adopt_folder
from specseek.settings import expand_home

__all__ = ["Encoded", "Encoder", "model_named", "open_encoder"]


def model_named(given: str) -> str | None:
    """What the index records for `--model`: None for the built-in encoder, else a hub name or an absolute folder."""
    folder = expand_home(given)
    if folder.is_dir():
        return None if adopt_folder(folder) else str(folder.resolve())
    return None if given in ("default", REPOSITORY) else given


@lru_cache(maxsize=4)
def open_encoder(model: str | None = None) -> Encoder:
    if model is None:
        from specseek.index.encoder.builtin import BuiltinEncoder

        return BuiltinEncoder()
    from specseek.index.encoder.external import ExternalEncoder

    return ExternalEncoder(model)
