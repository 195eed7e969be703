"""Suggests the likely cause of a syntax error in a typed or pasted file. Parsers give only the position."""

import re

# Each row has the languages, a pattern at or just before the error, and the remedy.
_HINTS = (
    ("JSON", r",(?:\s*[}\]])?\Z", "Remove the trailing comma."),
    ("JSON", r"/\Z", "JSON has no comments; remove it."),
    ("JSON", r"[“”‘’']\Z", "Use straight double quotes."),
    ("TOML", r"[“”‘’]\Z", "Use straight quotes."),
    ("JSON TOML", r"[，、：＝［］【】｛｝＃＂]\Z", "Replace the full-width punctuation with its ASCII form."),
    ("JSON YAML TOML", r"^(?:<{7}|={7}|<\Z)", "Resolve the merge conflict."),
    ("JSON YAML TOML", r"^`", "Remove the Markdown fence."),
    ("JSON YAML", r"[\xa0\u3000]", "Replace the no-break or wide space on that line or the one before."),
    ("TOML", r"[\xa0\u3000]\Z", "Replace the no-break or wide space with a plain space."),
    ("JSON TOML", r"\x00\Z", "A part of the file is UTF-16, as PowerShell's >> writes it. Type that part again."),
    ("YAML", r"^[ -]*[\w$-]+：", "Replace the full-width colon on that line or the one before with `: `."),
    ("TOML", r"\{(?:[^}\n]*,)? *\Z", "Keep a table in {braces} on one line, or give it a [heading] of its own."),
    ("YAML", r"^ *\t", "Indent with spaces, not tabs."),
    ("TOML", r"^[\w \t.\[-]*(?:/|[^\W\x00-\x7f])\Z", 'Put a key in "quotes" unless it has only A-Z, 0-9, _ and -.'),
)


def syntax_hint(text: str, language: str, line: int, column: int) -> str:
    """The remedy for the error at that position. Empty if no known cause matches."""
    before, at = ["", *re.split(r"\r\n?|\n", text, maxsplit=line)[:line]][-2:]
    near = f"{before}\n{at[:column]}"[-1000:]
    hints = (hint for languages, sign, hint in _HINTS if language in languages and re.search(sign, near, re.MULTILINE))
    return next(hints, "")
