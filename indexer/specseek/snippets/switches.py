"""Whether a query turns a boolean field on or off."""

import re

from specseek.snippets.text import words_of

_CLAUSE_END = re.compile(r"[,;，；。、]|\b(?:and|but|then|while|so)\b|并且?|同时|然后|但是?", re.ASCII)
_OFF = re.compile(
    r"\b(?:off|disabl(?:e[sd]?|ing)|deactivat(?:e[sd]?|ing)|inactive|disallow|forbid)\b|关闭|关掉|禁用|停用|禁止",
    re.ASCII,
)
_ON = re.compile(
    r"\b(?:(?:turn|switch|toggle|keep|leave)\w* (?:\w+ ){0,4}?on|enabl(?:e[sd]?|ing)"
    r"|(?:re)?activate|resume|allow|enforce|require)\b|开启|打开|启用|允许|恢复",
    re.ASCII,
)
_NOT = r"(?:\b(?:no|not|never|without|stop|exclud(?:e|ing)|non)\b|n['’]t\b|不要?|别|取消)"
_NEGATED = re.compile(rf"{_NOT}\s*(?:(?:turn|switch)\w* (?:\w+ ){{0,4}})?$", re.ASCII)
_NEGATED_NAME = re.compile(rf"{_NOT}\s*(?:\w+ ){{0,2}}$", re.ASCII)
_WORD = re.compile(r"(?:un-?|non-?)?([a-z0-9]+)")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|s|y)$")
_READ_ONLY = re.compile("read[ _-]only")
_STATED = re.compile(r"(?:\bto|\bis|\bas|=|:|[为成])\s*[\"'`]?(true|false)\b", re.ASCII)
_GLUE = frozenset({"allow", "enable", "enabled", "has", "include", "is", "should", "show", "use", "with"})
# A field with one of these in its name is true when something is off.
_OFF_NAME = re.compile(
    r"(?:disabl|deactivat|inactiv|archiv|block|clos|deny|exclud|hid|ignor|lock|mut|paus|prevent|skip|suppress|suspend)"
    r"(?:e|ed|ped|den)?|no|not|off|omit|readonly|silent"
)


def switch_value(query: str, name: str, *, is_alone: bool) -> bool | None:
    """None if the query does not say. `is_alone`: no other boolean is in focus."""
    words = [word for word in _READ_ONLY.sub("readonly", " ".join(words_of(name[:60]))).split() if word not in _GLUE]
    stems = tuple([_ENDING.sub("", word) for word in words if len(word) > 2]) or (name.lower(),)
    clauses = [each.strip() for each in _CLAUSE_END.split(_READ_ONLY.sub("readonly", query.lower())) if each.strip()]
    mentions = [[word for word in _WORD.finditer(clause) if _is_mention(word, stems)] for clause in clauses]
    if not any(mentions):
        return _by_verbs(clauses[0], words) if is_alone and len(clauses) == 1 else None
    at = max(range(len(clauses)), key=lambda at: len(mentions[at]))
    clause, first = clauses[at], mentions[at][0]
    if (said := _by_verbs(clause, words)) is not None:
        return said
    if not first[0].startswith(stems) or _NEGATED_NAME.search(clause[: first.start()]):
        return _is_inverse(words, clause)
    # In "turn off clicks and opens", the second clause is only a name, so it takes the verb of the first.
    if len(_WORD.findall(clause.removeprefix("the "))) == len(mentions[at]):
        earlier = " ".join(clauses[:at])
        verb = next((each for each in reversed(clauses[:at]) if _cue(each)), "")
        if not is_alone or any(mentions[:at]) or "turn" in earlier or "switch" in earlier:
            return _by_verbs(f"{_STATED.sub('', verb)} {clause}", words)
    return None


def _is_mention(word: re.Match[str], stems: tuple[str, ...]) -> bool:
    return word[0].startswith(stems) or word[1].startswith(stems)


def _by_verbs(clause: str, name: list[str]) -> bool | None:
    if stated := _STATED.search(clause):
        return stated[1] == "true"
    cue = _cue(clause)
    if cue is None:
        return None
    is_on, verb = cue
    return is_on != _is_inverse(name, clause if is_on else clause.replace(verb, " ", 1))


def _is_inverse(name: list[str], said: str) -> bool:
    """Whether the field's name inverts the switch.

    Turning the user off makes `disabled` true, but turning "mute" off makes `muted` false.
    """
    return any(_OFF_NAME.fullmatch(word) and word[:4] not in said for word in name)


def _cue(clause: str) -> tuple[bool, str] | None:
    """Finds the first verb such as "enable" or "disable". Returns whether it means on, and the verb."""
    found = [each for each in (_OFF.search(clause), _ON.search(clause)) if each]
    if not found:
        return None
    first = min(found, key=lambda each: each.start())
    return (first.re is _ON) != bool(_NEGATED.search(clause[: first.start()])), first[0]
