"""What the segments of a path template are."""

import re

from specseek.spec.urls import TEMPLATE

VERSION = re.compile(r"v\d+(?:[._]\d+)*(?:(?:alpha|beta|p)\d*)*|\d+\.\d+|\d{4}-\d\d-\d\d", re.IGNORECASE)
NOISE_SEGMENT = re.compile(rf"apis?|rest|{VERSION.pattern}", re.IGNORECASE)


def telling_segments(path: str) -> list[str]:
    """Without versions and prefixes such as `api`, and with every parameter as `{}`."""
    return [part for part in TEMPLATE.sub("{}", path).split("/") if part and not NOISE_SEGMENT.fullmatch(part)]
