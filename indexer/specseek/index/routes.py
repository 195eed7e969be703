"""Extracts the meaningful segments of a path template."""

import re
from zlib import crc32

from specseek.index.terms import stem, words_in
from specseek.spec import TEMPLATE

_NOISE = re.compile(r"apis?|rest|v\d+(?:[._]\d+)*(?:(?:alpha|beta|p)\d*)*|\d+\.\d+|\d{4}-\d\d-\d\d", re.IGNORECASE)
_ACTION_PREFIX = re.compile(r"#[\w-]+=(?:\w+\.)*")  # as in /#Target=Service.ListQueues


def telling_segments(path: str) -> list[str]:
    """The segments without versions or prefixes such as `api`. Each parameter becomes `{}`."""
    parts = _ACTION_PREFIX.sub("/", TEMPLATE.sub("{}", path)).split("/")
    return [part for part in parts if part and not _NOISE.fullmatch(part)]


def route_keys(method: str, path: str) -> list[int]:
    """Hashes of the method, the path, its last two segments and its last literal segment (0 if it has none).

    They do not depend on the parameters' names, or on how the words are joined or inflected.
    """
    segments = [stem("".join(words_in(part))) or part for part in telling_segments(path)]
    literal = [part for part in segments if part != "{}"]
    return [
        crc32(text.encode()) for text in (method, "/".join(segments), "/".join(segments[-2:]), "".join(literal[-1:]))
    ]
