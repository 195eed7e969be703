"""Reads sunset dates and stability levels from the extensions that vendors use for them."""

from datetime import date

from specseek.spec.raw import Raw, table, text

_SUNSET_KEYS = ("x-sunset", "x-sunset-date", "x-sunsetDate", "x-sunset-at", "x-removal-date", "x-end-of-life", "sunset")
_STABILITY_KEYS = ("x-stability-level", "x-stability")
LIFECYCLE_KEYS = frozenset((*_SUNSET_KEYS, *_STABILITY_KEYS, "x-github"))


def sunset_of(raw: Raw) -> str:
    """An ISO date, or the original text if it is not a date."""
    if LIFECYCLE_KEYS.isdisjoint(raw):
        return ""
    value = next((raw[key] for key in _SUNSET_KEYS if key in raw), table(raw.get("x-github")).get("removalDate"))
    written = text(table(value).get("date", value)).strip()
    return _iso_date(written) if written else ""


def stability_of(raw: Raw) -> str:
    return next((text(raw[key]) for key in _STABILITY_KEYS if key in raw), "")


def _iso_date(written: str) -> str:
    try:
        return date.fromisoformat(written[:10].replace("/", "-")).isoformat()
    except ValueError:
        from email.utils import parsedate_to_datetime

    try:
        # The format of the Sunset header, such as `Sat, 31 Dec 2033 23:59:59 GMT`.
        return parsedate_to_datetime(written).date().isoformat()
    except (ValueError, OverflowError):
        return written
