"""Removes secrets and personal data from queries before they are stored. A query is prose, so few values have names."""

import asyncio
import re
from collections.abc import Sequence

from msgspec.structs import replace

from specseek.gateway.gateway import Gateway
from specseek.gateway.redaction import REDACTED, Secrets
from specseek.gateway.redactor import Redactor
from specseek.index import STOP_WORDS
from specseek.store import usage

_PERSONAL = re.compile(
    r"""[\w.+%-]{1,64}+@[\w-]++(?:\.[\w-]++)++                # an email address
    | (?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\w)                  # an IP address
    | (?<![\w-])(?!\d{4}-\d\d-\d\d)\+?\(?\d(?:[ ()-]{0,2}\d){8,}[Xx]?  # a phone, card or identity number, but no date
    | (?=[\w+=-]*\d[\w+=-]*\d)(?=[\w+=-]*[A-Za-z])[\w+=-]{20,}+  # a possible key
    """,
    re.VERBOSE | re.ASCII,
)
_PASSWORD = r"pass(?:word|wd|phrase|code)|pwd|\bpin\b|密码|口令"
_SECRET = re.compile(rf"{_PASSWORD}|secret|token|key\b|credential|\botp\b|\bcvv\b|密钥|秘钥|令牌|验证码", re.IGNORECASE)
# After the mention of a secret: text in quotes, and a word with a digit or a sign in it.
_VALUE = re.compile(
    r"""(?<![A-Za-z])(?:"[^"]+"|'[^']+'|`[^`]+`)|“[^”]+”|「[^」]+」|(?<![!-~])(?=[!-~]*[\d@#$%^&*+]|[!-~]*!\w)[!-~]{4,}"""
)
# A password may be an ordinary word, which only its position in the sentence reveals.
_ASSIGNED = re.compile(
    rf"((?:{_PASSWORD})(?:(?: (?:of|for)(?: \S+){{1,3}}?)? (?:to|is|as) |\s*(?:[改设换置]?[为成]|是)\s*))([!-~]+)",
    re.IGNORECASE,
)


def redacted_query(text: str, redactor: Redactor | None = None) -> str:
    """With a gateway's `redactor`, the configured credentials are removed too."""
    text = _PERSONAL.sub(REDACTED, (redactor or Redactor(Secrets(), (), (), "")).value(text))
    if mention := _SECRET.search(text):
        text = text[: mention.end()] + _VALUE.sub(REDACTED, text[mention.end() :])
    return _ASSIGNED.sub(lambda found: found[0] if _is_harmless(found[2]) else found[1] + REDACTED, text)


async def store_searches(gateway: Gateway, searches: Sequence[usage.StoredSearch]) -> None:
    def redacted(search: usage.StoredSearch) -> usage.StoredSearch:
        redactor = gateway.redactor()
        query, *guesses = (redacted_query(text, redactor) for text in (search.query, *search.guesses))
        return replace(search, query=query, guesses=tuple(guess for guess in guesses if "[redacted" not in guess))

    if searches:
        await gateway.database.write(usage.add_searches, await asyncio.to_thread(lambda: list(map(redacted, searches))))


def _is_harmless(word: str) -> bool:
    return word.lower() in STOP_WORDS or word.startswith("[redacted")
