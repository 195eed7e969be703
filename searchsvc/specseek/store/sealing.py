"""Encrypts values that must stay secret from anyone who can read the database. The key is stored elsewhere."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec

from specseek.errors import UnavailableError
from specseek.settings import ENCRYPTION_KEY, secret_at, write_atomically

if TYPE_CHECKING:
    from cryptography.fernet import MultiFernet

T = TypeVar("T", bound=msgspec.Struct)

_URL_SAFE = str.maketrans("+/", "-_")  # Fernet takes only this form of base64, and openssl prints the other
_HOW_TO_MAKE_A_KEY = f"The operator sets {ENCRYPTION_KEY} to the output of `openssl rand -base64 32`, on every replica."


class Sealer:
    """The keys come from the environment, and the first one encrypts. Otherwise SQLite uses a key file in `folder`.

    PostgreSQL has no key file, since each replica would create a different one, and a container would lose it.
    """

    def __init__(self, folder: Path | None) -> None:
        self._file = folder / "accounts.key" if folder else None

    def check(self) -> None:
        """Raises if no valid key is available."""
        self._cipher()

    def seal(self, value: msgspec.Struct) -> bytes:
        while not (cipher := self._cipher()):
            self._make_key_file()
        return cipher.encrypt(msgspec.json.encode(value))

    def unseal(self, sealed: bytes, kind: type[T], max_age: int | None = None) -> T | None:
        """None if it was sealed with another key, was changed, is too old, or is of another kind."""
        from cryptography.fernet import InvalidToken

        try:
            return (
                msgspec.json.decode(cipher.decrypt(sealed, max_age), type=kind) if (cipher := self._cipher()) else None
            )
        except (InvalidToken, msgspec.DecodeError):
            return None

    def _cipher(self) -> "MultiFernet | None":
        from cryptography.fernet import Fernet, MultiFernet

        what = "The key that encrypts connected accounts"
        if os.environ.get(ENCRYPTION_KEY):
            place, keys = ENCRYPTION_KEY, secret_at(ENCRYPTION_KEY, None, str, what)
        elif self._file is None:
            raise UnavailableError("credential_missing", f"{what} is missing.", _HOW_TO_MAKE_A_KEY)
        elif self._file.exists():
            place, keys = str(self._file), secret_at(None, str(self._file), str, what)
        else:
            return None
        try:
            return MultiFernet(Fernet(key.strip().translate(_URL_SAFE)) for key in keys.split(","))
        except ValueError:
            reason = f"{place} does not hold keys of 32 bytes in base64, with commas between them."
            raise UnavailableError("credential_missing", reason, _HOW_TO_MAKE_A_KEY) from None

    def _make_key_file(self) -> None:
        from cryptography.fernet import Fernet
        from filelock import FileLock

        assert self._file
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(f"{self._file}.lock"):
            if not self._file.exists():
                write_atomically(self._file, Fernet.generate_key(), mode=0o600)
