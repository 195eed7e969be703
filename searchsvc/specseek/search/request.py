"""The fields of a search request. All interfaces accept them, and the HTTP and MCP schemas are generated from them."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Self

from msgspec import Meta, Struct

from specseek.errors import InputError, LimitError

MAX_QUERY_CHARS = 4000
MAX_GUESSES = 16
MAX_GUESS_CHARS = 200
MAX_LIMIT = 50
MAX_OFFSET = 1000
MIN_TOKENS, DEFAULT_TOKENS, MAX_TOKENS = 100, 1500, 50_000

_UNSHOWN = re.compile("[\x00-\x08\x0e-\x1f\x7f\u200b-\u200f\u2060\ufeff\ud800-\udfff]")
# Only for the JSON Schema. `Question.checked` validates the text itself, with a clearer error than a pattern gives.
NOT_BLANK = {"pattern": r"[^\x00-\x20\x7f\x85\xa0\u1680\u2000-\u200f\u2028\u2029\u202f\u205f\u2060\u3000\ufeff]"}
_GUESS_LIMITS = {"maxItems": MAX_GUESSES, "items": {"type": "string", "maxLength": MAX_GUESS_CHARS}}
_RANGES = {"limit": (1, MAX_LIMIT), "offset": (0, MAX_OFFSET), "max_tokens": (MIN_TOKENS, 1_000_000)}

Names = str | Iterable[str] | None
QueryText = Annotated[
    str, Meta(max_length=MAX_QUERY_CHARS, description="The task, in any language.", extra_json_schema=NOT_BLANK)
]
Guesses = Annotated[
    tuple[str, ...],
    Meta(
        description="For each step of the task, 1 to 3 titles that the API's docs might give its operation.",
        extra_json_schema=_GUESS_LIMITS,
    ),
]
Budget = Annotated[int, Meta(ge=MIN_TOKENS, le=MAX_TOKENS, description="The most tokens that the answer may take.")]
_Name = Annotated[str, Meta(max_length=300)]


class Question(Struct, frozen=True, forbid_unknown_fields=True):
    query: QueryText
    guesses: Guesses = ()

    def checked(self) -> "Question":
        """Validates the question, and removes invisible characters and blank or repeated guesses."""
        if len(self.query) > MAX_QUERY_CHARS:
            reason = f"The query has {len(self.query):,} characters, and the limit is {MAX_QUERY_CHARS:,}."
            raise LimitError("query_too_long", reason, "Say what you want done in fewer words.")
        if not (query := _UNSHOWN.sub("", self.query).strip()):
            raise InputError("empty_query", "The query is empty.", "Say what you want done.")
        guesses = listed(self.guesses)
        if len(guesses) > MAX_GUESSES:
            reason = f"There are {len(guesses):,} guesses, and the limit is {MAX_GUESSES}."
            raise LimitError("too_many_guesses", reason, "Keep the likeliest ones, or search for the steps apart.")
        for number, guess in enumerate(guesses, 1):
            if len(guess) > MAX_GUESS_CHARS:
                reason = f"Guess {number} has {len(guess):,} characters, and the limit is {MAX_GUESS_CHARS}."
                raise LimitError("guess_too_long", reason, "Give only a title, with or without a method and path.")
        return Question(query, tuple(dict.fromkeys(filter(None, (_UNSHOWN.sub("", each).strip() for each in guesses)))))


class SearchOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """An unknown key is an error, since ignoring a misspelt filter would widen the search."""

    apis: Annotated[tuple[_Name, ...], Meta(max_length=5000, description="Only these APIs. Default: all.")] = ()
    limit: Annotated[int, Meta(ge=1, le=MAX_LIMIT, description="Exactly this many hits. Default: about 20.")] | None = (
        None
    )
    max_tokens: Budget | None = None
    methods: Annotated[tuple[_Name, ...], Meta(max_length=20, description="Only these HTTP methods.")] = ()
    tags: Annotated[tuple[_Name, ...], Meta(max_length=100, description="Only these tags of the spec.")] = ()
    offset: Annotated[int, Meta(ge=0, le=MAX_OFFSET, description="Continues an answer that says so.")] = 0

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Builds the options for a Python caller, who may give one name instead of a list."""
        for name, (least, most) in _RANGES.items():
            if (value := given.get(name)) is not None and not least <= value <= most:
                raise InputError("out_of_range", f"{name} is {value}.", f"Give a number from {least} to {most:,}.")
        given.update({name: listed(given.get(name)) for name in ("apis", "methods", "tags")})
        return cls(**given)

    def keywords(self) -> dict[str, Any]:
        """The options as keyword arguments, without the fields that a subclass adds."""
        return {name: getattr(self, name) for name in SearchOptions.__struct_fields__}


class SearchRequest(SearchOptions, frozen=True, kw_only=True):
    query: QueryText
    guesses: Guesses = ()

    @property
    def question(self) -> Question:
        return Question(self.query, self.guesses)


def listed(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())
