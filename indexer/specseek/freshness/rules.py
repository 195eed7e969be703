"""The level of each difference. Clients break if the API accepts less, or may return more."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

Level = Literal["info", "warning", "breaking"]
Side = Literal["request", "response"]

LEVELS: tuple[Level, ...] = get_args(Level)  # mildest first


class Finding(NamedTuple):
    """A difference that has no level yet. `at_most` caps the level if the context makes it less severe."""

    rule: str
    message: str
    at_most: Level = "breaking"


class Rule(NamedTuple):
    request: Level
    response: Level
    mirror: str  # the rule that fires when old and new swap places


class Context(NamedTuple):
    """What decides a level besides the difference itself."""

    side: Side  # "request" where the client sends the value, "response" where it receives it
    textual: bool = False  # not JSON, so that 5 and "5" look the same on the wire
    inverted: bool = False  # under `not` or `if`, where narrowing a part can widen the whole
    in_union: bool = False  # in a branch, where null was already compared for the whole union
    unsent: bool = False  # read-only in a request, or write-only in a response
    unstable: bool = False  # marked as draft or alpha


_Levels = tuple[Level, Level]
_NARROWS: _Levels = ("breaking", "info")
_WIDENS: _Levels = ("info", "breaking")
_BREAKS: _Levels = ("breaking", "breaking")
_WARNS: _Levels = ("warning", "warning")
_HARMLESS: _Levels = ("info", "info")

_MEMBERS = ("property", "parameter", "header", "body")
_BOUNDS = ["minimum", "maximum", "multiple-of"]
_BOUNDS += [f"{end}-{what}" for what in ("length", "items", "properties", "contains") for end in ("min", "max")]
_CONSTRAINTS = ["enum", "unique-items", "dependent-required", "dependent-schema", "pattern-property", "property-names"]
_CONSTRAINTS += ["contains", "if", "then", "else", "not", "unevaluated-items", "unevaluated-properties"]
_CONSTRAINTS += ["content-schema", "content-media-type", "content-encoding"]

# Each row is a rule with its levels in a request and in a response, then the same for its mirror.
_OPPOSITES: list[tuple[str, _Levels, str, _Levels]] = [
    ("operation-removed", _BREAKS, "operation-added", _HARMLESS),
    ("deprecated", _HARMLESS, "no-longer-deprecated", _HARMLESS),
    ("sunset-removed", _BREAKS, "sunset-added", _HARMLESS),
    ("sunset-brought-forward", _BREAKS, "sunset-postponed", _HARMLESS),
    ("sunset-became-invalid", _BREAKS, "sunset-no-longer-invalid", _BREAKS),
    ("stability-lowered", _BREAKS, "stability-raised", _HARMLESS),
    ("security-tightened", _BREAKS, "security-loosened", _HARMLESS),
    ("server-removed", _BREAKS, "server-added", _HARMLESS),
    ("success-status-removed", _BREAKS, "success-status-added", _HARMLESS),
    ("other-status-removed", _HARMLESS, "other-status-added", _HARMLESS),
    ("media-type-removed", _BREAKS, "media-type-added", _HARMLESS),
    ("media-type-narrowed", _NARROWS, "media-type-widened", _WIDENS),
    *((f"required-{noun}-removed", _BREAKS, f"required-{noun}-added", _NARROWS) for noun in _MEMBERS),
    *((f"optional-{noun}-removed", ("breaking", "warning"), f"optional-{noun}-added", _HARMLESS) for noun in _MEMBERS),
    *((f"{noun}-became-required", _NARROWS, f"{noun}-became-optional", _WIDENS) for noun in _MEMBERS),
    ("became-read-only", ("warning", "info"), "no-longer-read-only", _HARMLESS),
    ("property-now-needed-in-requests", _NARROWS, "property-no-longer-needed-in-requests", _HARMLESS),
    ("became-write-only", ("info", "warning"), "no-longer-write-only", _HARMLESS),
    ("additional-properties-forbidden", _NARROWS, "additional-properties-allowed", _HARMLESS),
    ("type-narrowed", _NARROWS, "type-widened", _WIDENS),
    ("format-narrowed", _NARROWS, "format-widened", _WIDENS),
    ("no-longer-nullable", _NARROWS, "became-nullable", _WIDENS),
    ("enum-value-removed", _NARROWS, "enum-value-added", ("info", "warning")),
    ("extensible-enum-value-removed", _NARROWS, "extensible-enum-value-added", _HARMLESS),
    ("pattern-added", _NARROWS, "pattern-removed", ("info", "warning")),
    ("pattern-narrowed", ("breaking", "warning"), "pattern-widened", ("warning", "breaking")),
    ("default-removed", ("warning", "info"), "default-added", _HARMLESS),
    ("branch-removed", _NARROWS, "branch-added", _WIDENS),
    ("wrapped-in-one-of", _BREAKS, "no-longer-wrapped-in-one-of", _HARMLESS),
    ("discriminator-removed", _WARNS, "discriminator-added", _HARMLESS),
    ("discriminator-value-removed", ("warning", "info"), "discriminator-value-added", _HARMLESS),
    *((f"{bound}-tightened", _NARROWS, f"{bound}-loosened", _WIDENS) for bound in _BOUNDS),
    *((f"{constraint}-added", _NARROWS, f"{constraint}-removed", _WIDENS) for constraint in _CONSTRAINTS),
]

# These are their own mirrors.
_SYMMETRIC: dict[str, _Levels] = {
    "ref-unresolved": _BREAKS,
    "operation-moved": _BREAKS,
    "operation-id-changed": _HARMLESS,
    "summary-changed": _HARMLESS,
    "description-changed": _HARMLESS,
    "tags-changed": _HARMLESS,
    "stability-invalid": _BREAKS,
    "token-url-changed": _WARNS,
    "status-changed": _HARMLESS,
    "media-type-changed": _HARMLESS,
    "serialization-changed": _BREAKS,
    "type-changed": _BREAKS,
    "format-changed": _BREAKS,
    "enum-replaced": _BREAKS,
    "pattern-changed": _BREAKS,
    "default-changed": ("breaking", "info"),
    "multiple-of-changed": _BREAKS,
    "tuple-length-changed": _BREAKS,
    "content-media-type-changed": _BREAKS,
    "content-encoding-changed": _BREAKS,
    "discriminator-changed": _WARNS,
}


def _rules() -> Iterator[tuple[str, Rule]]:
    for name, levels, mirror, mirror_levels in _OPPOSITES:
        yield name, Rule(*levels, mirror)
        yield mirror, Rule(*mirror_levels, name)
    for name, levels in _SYMMETRIC.items():
        yield name, Rule(*levels, name)


RULES = dict(_rules())

# A client may still send a read-only value back, and validators then check it against its pattern.
_HURTS_EVEN_IF_UNSENT = {"pattern-added"}


def judge(finding: Finding, context: Context) -> Level:
    if context.unstable or (context.unsent and finding.rule not in _HURTS_EVEN_IF_UNSENT):
        return "info"
    names = [finding.rule, RULES[finding.rule].mirror] if context.inverted else [finding.rule]
    level: Level = max((getattr(RULES[name], context.side) for name in names), key=LEVELS.index)
    return min(level, finding.at_most, key=LEVELS.index)
