"""The files of a lock: the list of its APIs, a file for each of them, and the dates."""

import os
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

from specseek.errors import InputError, NotFoundError, UnavailableError, nearest
from specseek.index import check_name
from specseek.lock.entries import Entry, source_of
from specseek.lock.spec_file import FORMAT, Contents, Outline, decoded, spec_of
from specseek.settings import decode_text, expand_home, write_texts
from specseek.spec import Source, Spec

T = TypeVar("T")

APIS = "specseek-lock.json"
DATES = "specseek-dates.json"


class _Versioned(msgspec.Struct):
    format: int


class _Apis(_Versioned):
    apis: dict[str, Entry]


class _Dates(_Versioned):
    locked_at: dict[str, Annotated[datetime, msgspec.Meta(tz=True)]]


class Lock:
    def __init__(self, folder: str | os.PathLike[str], *, may_be_empty: bool = False) -> None:
        self.folder = Path(os.path.normpath(expand_home(folder).absolute()))
        self.entries = self._read_entries()
        self.dates = self._read_dates()
        if not (self.entries or may_be_empty):
            reason = f"There is no lock with an API in {self.folder}."
            raise NotFoundError("no_lock", reason, "Make one with `specseek lock DIR NAME=SOURCE`.")

    def names(self, wanted: Iterable[str] = ()) -> list[str]:
        """Validates the `wanted` names. If there are none, returns all names."""
        names = list(dict.fromkeys(wanted))
        for name in (name for name in names if name not in self.entries):
            known = ", ".join(nearest(name, self.entries)) or "none"
            raise NotFoundError("unknown_api", f"The lock has no API {name[:100]!r}.", f"The nearest are: {known}.")
        return names or list(self.entries)

    def file(self, name: str) -> Path:
        return self.folder / f"{check_name(name)}.lock.json"

    def source(self, name: str) -> Source:
        return source_of(self.entries[name], self.folder)

    def outline(self, name: str) -> Outline:
        return self._decoded(name, Outline)

    def contents(self, name: str) -> Contents:
        return self._decoded(name, Contents)

    def spec(self, name: str, source: Source | None = None) -> Spec:
        return spec_of(self.contents(name), source or self.source(name), self.folder)

    def save(self) -> None:
        entries = dict(sorted(self.entries.items()))
        dates = {name: self.dates[name] for name in entries if name in self.dates}
        for name, document in ((APIS, _Apis(FORMAT, entries)), (DATES, _Dates(FORMAT, dates))):
            write_if_changed(self.folder / name, msgspec.json.format(msgspec.json.encode(document)).decode() + "\n")

    def _decoded(self, name: str, kind: type[T]) -> T:
        try:
            return decoded(self.file(name).read_bytes(), kind)
        except (FileNotFoundError, ValueError, RecursionError) as error:
            cause = "is missing" if isinstance(error, OSError) else f"was edited or merged ({error})"
            action = "Restore it, or run `specseek lock` on its folder."
            raise UnavailableError("lock_damaged", f"{self.file(name)} {cause}.", action) from None

    def _read_entries(self) -> dict[str, Entry]:
        path = self.folder / APIS
        try:
            text = decode_text(path.read_bytes())
            if (found := msgspec.json.decode(text, type=_Versioned).format) != FORMAT:
                reason = f"The lock in {self.folder} has format {found}, and this release reads format {FORMAT}."
                raise UnavailableError("lock_too_new", reason, "Upgrade specseek.")
            return {check_name(name): entry for name, entry in msgspec.json.decode(text, type=_Apis).apis.items()}
        except FileNotFoundError:
            return {}
        except NotADirectoryError:
            raise InputError("usage", f"{self.folder} is not a folder.", "Name the lock's folder first.") from None
        except ValueError as error:
            action = "Resolve any merge conflict in it, or restore it."
            raise UnavailableError("lock_damaged", f"{path} is damaged ({error}).", action) from None

    def _read_dates(self) -> dict[str, datetime]:
        """A missing or damaged file is not an error: only an offline check needs dates, and `lock` rewrites them."""
        try:
            dates = msgspec.json.decode(decode_text((self.folder / DATES).read_bytes()), type=_Dates)
        except (FileNotFoundError, ValueError):
            return {}
        return dates.locked_at if dates.format == FORMAT else {}


def write_if_changed(path: Path, text: str) -> bool:
    if path.is_file() and path.read_bytes().replace(b"\r\n", b"\n") == text.encode():
        return False
    write_texts({path: text})
    return True
