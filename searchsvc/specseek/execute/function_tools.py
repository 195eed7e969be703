"""Offers an operation as a function that a model can call.

Each call runs as a script with one request, so the same policy applies.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any
from weakref import WeakKeyDictionary

import msgspec

from specseek.access import Permissions
from specseek.errors import InputError, NotFoundError, nearest
from specseek.index import Effect, Index, Segment, unknown_api
from specseek.search import MIN_TOKENS, Searcher
from specseek.settings import Policy
from specseek.snippets import call_source, count_tokens, input_schema, js_literal, plain_text, shorten
from specseek.spec import decode_exact

TOOL_TOKENS = 1000

_MAX_NAME, _MAX_API_NAME = 64, 20  # the first is the limit of Anthropic's and OpenAI's APIs
_KEYS = ("params", "query", "headers", "cookies", "body")
_POLICIES = {"allow": "", "ask": "A person has to approve it.", "deny": "The policy denies it."}

_names: WeakKeyDictionary[Segment, dict[str, list[str]]] = WeakKeyDictionary()


class FunctionTool(msgspec.Struct, frozen=True):
    name: str
    description: str
    parameters: Annotated[dict[str, Any], msgspec.Meta(description="The JSON Schema of the arguments.")]
    api: str
    method: str
    path: str
    effect: Effect
    policy: Policy


def function_tool(
    searcher: Searcher, permissions: Permissions, api: str, method: str, path: str, max_tokens: int
) -> FunctionTool:
    index, max_tokens = searcher.index, max(max_tokens, MIN_TOKENS)
    if api not in (names := searcher.api_names(permissions.visible)):
        raise unknown_api(api, names)
    operation, segment = index.operation(api, method, path), index.segment(api)
    at = segment.positions[operation.method, path]
    decision, title = permissions.for_operation(index, api, at), segment.cards[at].title
    prose = plain_text(operation.description, 600)
    marks = ["Deprecated." * operation.deprecated, _POLICIES[decision.policy]]
    parts = [*marks, "" if prose.startswith(title.rstrip(".…")) else f"{title.rstrip('.。')}.", prose]
    description = f"{plain_text(f'{api} {operation.route}', 200)}: {' '.join(filter(None, parts))}".removesuffix(": ")
    while count_tokens(description) > max_tokens // 4:
        description = shorten(description, len(description) * 4 // 5)
    name, pins = _names_in(api, segment)[at], permissions.pins(api)
    room = max_tokens - count_tokens(f"{name} {description}")
    parameters = input_schema(operation, segment.spec, room, lambda field: pins.get(field) is not None)
    return FunctionTool(name, description, parameters, api, operation.method, path, decision.effect, decision.policy)


def tool_script(index: Index, apis: Sequence[str], name: str, arguments: Mapping[str, Any] | str) -> str:
    """Any replica can find the operation from the tool's name, so no state is kept between a search and a call."""
    api = next((api for api in apis if name.startswith(_prefix(api))), None)
    names = _names_in(api, index.segment(api)) if api else []
    if not api or name not in names:
        action = f"The nearest are: {', '.join(nearest(name, names)) or 'none'}. Or search again."
        raise NotFoundError("unknown_tool", f"There is no tool {name[:_MAX_NAME]!r}.", action)
    card = index.segment(api).cards[names.index(name)]
    action = f"Give one JSON object, whose keys are among {', '.join(_KEYS)}, as the tool's schema says."
    try:
        given = decode_exact(
            (arguments or "{}") if isinstance(arguments, str) else msgspec.json.encode(arguments), dict
        )
        call = js_literal({"method": card.method, "path": card.path} | given)
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError("invalid_arguments", f"The arguments cannot be read: {str(error)[:200]}.", action) from None
    for key in (key for key in given if key not in _KEYS):
        raise InputError("invalid_arguments", f"{name} has no argument {key[:100]!r}.", action)
    return f"return {call_source(api, call)}"


def _names_in(api: str, segment: Segment) -> list[str]:
    """Each name is based on the operation's id.

    If that is missing, too long or not unique, a hash of the route is added.
    """
    if api not in (known := _names.setdefault(segment, {})):
        prefix, ids = _prefix(api), [_slug(card.operation_id) for card in segment.cards]
        uses, room = Counter(ids), _MAX_NAME - len(prefix)
        known[api] = [
            prefix + own
            if own and uses[own] == 1 and len(own) <= room and own == re.sub("[./ ]", "_", card.operation_id)
            else prefix + _hashed(own or _slug(f"{card.method} {card.path}"), f"{card.method} {card.path}", room)
            for own, card in zip(ids, segment.cards, strict=True)
        ]
    return known[api]


def _prefix(api: str) -> str:
    """No API's prefix is the start of another's, since a slug never has two underscores in a row."""
    slug = _slug(api)
    is_plain = slug == api and len(api) <= _MAX_API_NAME and api[0].isalpha()
    return f"{api if is_plain else _hashed(slug if slug[:1].isalpha() else f'api{slug}', api, _MAX_API_NAME)}__"


def _slug(text: str) -> str:
    return re.sub("[^A-Za-z0-9-]+", "_", text).strip("_")


def _hashed(slug: str, identity: str, length: int) -> str:
    digest = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:8]
    return f"{slug[: length - 9].rstrip('_')}_{digest}"
