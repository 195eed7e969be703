"""How a lock stores a source: in the same way on every machine, and without secrets."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from specseek.errors import InputError
from specseek.settings import SpecAuth
from specseek.spec import Record, Source, is_url

HIDDEN = "..."
# Any other value in a URL's query may be a token or a signature.
_PUBLIC_PARAMETER = re.compile(
    r"(?:api[-_]?)?version|v|format|type|output|raw|inline|download|ref|branch|tags?|lang(?:uage)?|locale|"
    r"group(?:name)?|name|service|module|project|pid|status",
    re.IGNORECASE,
)


class Entry(Record, frozen=True, forbid_unknown_fields=True):
    source: str
    auth: SpecAuth | None = None
    allow_refs: tuple[str, ...] = ()
    overlays: tuple[str, ...] = ()


def entry_of(source: Source, folder: Path) -> Entry:
    allowed = sorted({spelt_place(place, folder) for place in source.allow_refs})
    overlays = (spelt_place(place, folder) for place in source.overlays)
    return Entry(spelt_place(source.location, folder), _from_variable(source.auth), tuple(allowed), tuple(overlays))


def source_of(entry: Entry, folder: Path) -> Source:
    allowed, overlays = (tuple(real_place(one, folder) for one in each) for each in (entry.allow_refs, entry.overlays))
    return Source(real_place(entry.source, folder), _from_variable(entry.auth), allowed, overlays=overlays)


def _from_variable(auth: SpecAuth | None) -> SpecAuth | None:
    """A secret's file belongs to one machine, so only the config may name it."""
    return None if auth and auth.file else auth


def spelt_place(location: str, folder: Path) -> str:
    if is_url(location):
        address, sign, query = without_login(location).partition("?")
        return address + sign + "&".join(map(_public_pair, query.split("&")))
    try:
        return Path(os.path.relpath(location, folder)).as_posix()
    except ValueError:
        reason = f"{location} is on another drive than the lock, so it has no relative path."
        raise InputError("bad_source", reason, "Keep the spec and the lock in one repository.") from None


def real_place(place: str, folder: Path) -> str:
    return place if is_url(place) else os.path.normpath(folder / place)


def without_login(url: str) -> str:
    return re.sub(r"^([^/?#]*//)[^/?#]*@", r"\1", url)


def lacks_a_value(location: str) -> bool:
    return is_url(location) and any(pair.endswith(HIDDEN) for pair in location.partition("?")[2].split("&"))


def _public_pair(pair: str) -> str:
    name, sign, value = pair.partition("=")
    if _PUBLIC_PARAMETER.fullmatch(name) or (sign and not value) or (not sign and len(name) < 12):
        return pair
    return f"{name}={HIDDEN}" if sign else HIDDEN


def file_hashes(path: Path) -> Iterator[str]:
    """The file's hash, and then its hash with CRLF replaced by LF, since git converts line ends on Windows."""
    with path.open("rb") as file:
        yield hashlib.file_digest(file, "sha256").hexdigest()
    content = path.read_bytes()
    if b"\r\n" in content and b"\0" not in content:  # git leaves UTF-16 alone
        yield hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
