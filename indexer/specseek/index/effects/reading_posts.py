"""Finds the POSTs that seem only to read. This is advice for the operator: such a POST still counts as a write.

The effect model was trained on GETs, where "export" and "get a token" are harmless. On a POST they are not, and a wrong
suggestion would let a write through. So a POST needs a clear read verb, the model must agree, and nothing else in the
operation may suggest a write.
"""

import re

from specseek.index.effects import effect_network
from specseek.index.effects.network import Says
from specseek.index.effects.wording import BREAK, VALUE, Part, Wording, action_in, deciding_words, words_in_part
from specseek.spec import Operation, Schemas

_VERBS = (
    "get|list|search|query|filter|find|fetch|retrieve|look ?up|count|paginate|describe|autocomplete|suggest|preview"
    "|validate|estimate|calculate|compute|compare|parse"
)
_STARTS_WITH_READING = re.compile(rf"(?:batch |bulk )?({_VERBS}|read|show|return(?=s)|querie|render)(?:e?s)?\b")
# Matches `/get_runs` and `/pageList`. It does not match a plural such as `/queries`, which names a resource.
_READING_SEGMENT = re.compile(rf"({_VERBS})\b.*|(?:\w+ )?({_VERBS}|page|history|details?|stats|statistics)")
_CHINESE_READING = re.compile("查询|查看|查找|搜索|检索|获取|列表|分页|详情|统计|预览")
# Getting one of these creates or consumes it.
_MADE_ON_REQUEST = re.compile(
    r"\b(?:log ?(?:in|on|out)|sign ?(?:in|on)|o?auth\d?|authenticat\w+|token|jwt|(?:access|api|session) key|secret"
    r"|credential|password|captcha|otp|sms|(?:pre)?signed|upload|next|lock|device code)s?\b"
    r"|\b(?:or|and) (?:create|add|update|set|delete|remove|mark|save)\b|登[录陆]|令牌|密[码钥]|验证码|上传|已读|并"
)
# At the end of a path, these mark something as read.
_MARK_AS_READ = frozenset({"read", "seen", "view"})
# A query in one of these languages can also write.
_RUNS_CODE = re.compile(
    r"\b(?:graph ?ql|gql|sql|cypher|sparql|rpc|mutation|statement|script|command|(?:execute|run) (?:an? )?query)s?\b"
)
_SURE, _LIKELY = 0.9, 0.5


def why_it_seems_to_read(operation: Operation, schemas: Schemas) -> str:
    """The reason, as a clause such as: its path says "search". Empty if the operation does not seem to read."""
    if operation.method != "POST":
        return ""
    action = action_in(operation.path)
    wording = deciding_words(operation, schemas)
    title, name, path, description = (_phrases(part, text) for part, text in zip(Part, wording[:4], strict=True))
    ending = path[-1] if path and not operation.template.rstrip("/").endswith("}") else ""
    in_path = "".join(found.groups("")) if (found := _READING_SEGMENT.fullmatch(ending)) else ""
    said = (
        ("path", in_path),
        ("summary" if operation.summary else "description", _reading_word(title[:1])),
        ("path" if action else "operationId", _reading_word(name)),
        ("description", _reading_word(description[:1])),
    )
    place, word = next(((place, word) for place, word in said if word), ("", ""))
    if not word or ending in _MARK_AS_READ or _may_write(operation, schemas, " ".join([*title, *name, *path[-2:]])):
        return ""
    statuses = {response.status for response in operation.responses}
    makes_something = "202" in statuses or ("201" in statuses and not in_path)  # NestJS declares 201 for every POST
    if makes_something or not _model_agrees(wording, is_in_path=bool(in_path)):
        return ""
    return f'its {place} says "{word}"'


def _model_agrees(wording: Wording, *, is_in_path: bool) -> bool:
    """The model also checks each part alone, since a description is often copied from another operation."""
    read = effect_network().read
    if is_in_path:
        # The name is not checked alone, because generators put `post` or `create` into every name.
        title, *wholes = read([Wording(wording.title), wording, wording._replace(description="")])
        return not title.is_write and any(whole.probabilities[Says.READ] >= _LIKELY for whole in wholes)
    name = re.sub("(?i)post", "", wording.name)
    whole, *parts = read([wording, Wording(wording.title), Wording(name=name), Wording(path=wording.path)])
    return whole.probabilities[Says.READ] >= _SURE and not any(part.is_write for part in parts)


def _phrases(part: Part, text: str) -> list[str]:
    words = " ".join(word for word in words_in_part(part, text) if word != VALUE)
    joined = re.sub(r"(?<=[^\x00-\u2e7f]) (?=[^\x00-\u2e7f])", "", words)  # rejoin Chinese characters
    return [phrase.strip() for phrase in joined.split(BREAK) if phrase.strip()]


def _reading_word(phrases: list[str]) -> str:
    matches = (_STARTS_WITH_READING.match(phrase) or _CHINESE_READING.search(phrase) for phrase in phrases)
    return next((found[0] for found in matches if found), "")


def _may_write(operation: Operation, schemas: Schemas, words: str) -> bool:
    fields = [parameter.name for parameter in operation.parameters]
    fields += schemas.properties(operation.body.contents[0].schema) if operation.body else ()
    inputs = " ".join(word for name in fields for word in words_in_part(Part.NAME, name)[-1:])
    return bool(_MADE_ON_REQUEST.search(words) or _RUNS_CODE.search(f"{words} {inputs}"))
