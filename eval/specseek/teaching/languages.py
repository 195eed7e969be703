"""The languages that phrases and queries are written in, by their codes."""

import re
from collections.abc import Iterable, Sequence

from specseek.errors import InputError

_NAMES = {
    "de": "German",
    "en": "English",
    "es": "Spanish",
    "fr": "French",
    "it": "Italian",
    "ja": "Japanese",
    "ko": "Korean",
    "pt": "Portuguese",
    "ru": "Russian",
    "zh": "Simplified Chinese",
    "zh-tw": "Traditional Chinese",
}
_CODES = {name.lower(): code for code, name in _NAMES.items()} | {"chinese": "zh", "中文": "zh", "zh-cn": "zh"}
# Japanese is tested before Chinese, since it also uses Chinese characters.
_SCRIPTS = {
    "ja": "[\u3040-\u30ff]",
    "ko": "[\uac00-\ud7af]",
    "zh": "[\u3400-\u9fff]",
}


def read_languages(written: Iterable[str]) -> tuple[str, ...]:
    """Each text is a code such as `zh`, or several with commas between them."""
    names = (name.strip().lower().replace("_", "-") for text in written for name in re.split("[,，]", text))
    codes = tuple(dict.fromkeys(_CODES.get(name, name) for name in names))
    for code in codes:
        if not re.fullmatch(r"[a-z]{2,3}(-[a-z\d]{2,8}){0,2}", code):
            raise InputError("usage", f"{code[:40]!r} is not a language code.", "Give codes such as en, zh or pt-BR.")
    return codes


def language_of(titles: Sequence[str]) -> str:
    """Chinese, Japanese or Korean if over a third of the titles use that script. Otherwise English."""
    shares = {code: sum(bool(re.search(script, title)) for title in titles) for code, script in _SCRIPTS.items()}
    return next((code for code, count in shares.items() if 3 * count > len(titles)), "en")


def named(codes: Iterable[str]) -> list[str]:
    return [_NAMES.get(code, f"the language with the code {code}") for code in codes]
