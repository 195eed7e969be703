"""Reads a secret from the variable or the file that the config names."""

import os
from collections.abc import Callable
from pathlib import Path

from specseek.errors import UnavailableError
from specseek.settings.files import read_text
from specseek.settings.variables import is_unfilled


def secret_at(env: str | None, file: str | None, locate: Callable[[str], str], what: str) -> str:
    """`what` is the subject of the error message, such as "The credential for gitea"."""

    def missing(why: str) -> UnavailableError:
        place = f"the file {file}" if file else f"the environment variable {env}"
        action = "The operator should set the secret there, for the process that runs specseek."
        return UnavailableError("credential_missing", f"{what} is missing: {place} {why}.", action)

    try:
        text = read_text(Path(locate(file))) if file else os.getenv(env or "")
    except (OSError, UnicodeDecodeError) as error:
        raise missing(f"cannot be read: {getattr(error, 'strerror', 'it is not UTF-8 text')}") from None
    if not (secret := (text or "").strip()):
        raise missing("is not set" if text is None else "is empty")
    if env and is_unfilled(env):
        raise missing("holds a reference or placeholder that was not filled in")
    if not secret.isprintable():
        raise missing("holds more than one line, or a control character")
    return secret
