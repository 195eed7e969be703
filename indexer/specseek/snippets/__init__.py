"""What an agent reads about an operation: its signature, a call that is ready to run, and the whole of it."""

from specseek.snippets.javascript import js_global
from specseek.snippets.text import count_tokens, first_sentence, plain_text, title_of, words_of

__all__ = ["count_tokens", "first_sentence", "js_global", "plain_text", "title_of", "words_of"]
