"""What an agent reads about an operation: its signature, a call that is ready to run, and the whole of it."""

from specseek.snippets.description import Description, describe
from specseek.snippets.examples import Call, example_call, example_request
from specseek.snippets.focus import Focus
from specseek.snippets.inputs import common_parameters, own_parameters
from specseek.snippets.javascript import js_global
from specseek.snippets.signatures import signature
from specseek.snippets.strings import matching_text, string_fits
from specseek.snippets.text import count_tokens, first_sentence, plain_text, title_of, words_of

__all__ = [
    "Call",
    "Description",
    "Focus",
    "common_parameters",
    "count_tokens",
    "describe",
    "example_call",
    "example_request",
    "first_sentence",
    "js_global",
    "matching_text",
    "own_parameters",
    "plain_text",
    "signature",
    "string_fits",
    "title_of",
    "words_of",
]
