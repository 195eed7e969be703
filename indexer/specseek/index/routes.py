"""What the segments of a path template say."""

import re

from specseek.spec.urls import TEMPLATE

_NOISE = re.compile(r"apis?|rest|v\d+(?:[._]\d+)*(?:(?:alpha|beta|p)\d*)*|\d+\.\d+|\d{4}-\d\d-\d\d", re.IGNORECASE)
_ACTION_PREFIX = re.compile(r"#[\w-]+=(?:\w+\.)*")  # as in /#Target=Service.ListQueues


def telling_segments(path: str) -> list[str]:
    """Without versions and prefixes such as `api`, and with every parameter as `{}`."""
    parts = _ACTION_PREFIX.sub("/", TEMPLATE.sub("{}", path)).split("/")
    return [part for part in parts if part and not _NOISE.fullmatch(part)]
