"""An operation's signature: the most that a model can learn about it from a given number of characters."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from specseek.snippets.focus import Focus
from specseek.snippets.inputs import own_parameters
from specseek.snippets.outline import Group, Layout, Member, Outline, Place
from specseek.snippets.text import plain_text, shorten
from specseek.spec import Content, Operation, Response, Schema, Spec
from specseek.spec.wire import is_json

COMPACT = Layout(indent=0, note_chars=90, enum_chars=110, pattern_chars=40, alternatives=4)

# A parameter's location -> the key of `request()` that takes it.
_KEYS = {"path": "params", "query": "query", "querystring": "querystring", "header": "headers", "cookie": "cookies"}
_DEEPEST = 5
_TYPE_CHARS = 10
_ENVELOPE_FIELDS = 6  # an answer with no more fields than this is mostly an envelope around the real one


class Section(NamedTuple):
    """One line of a signature. `member.name` is the part's name in `describe`."""

    member: Member
    is_input: bool
    descriptions: dict[str, str]


def signature(operation: Operation, spec: Spec, *, max_chars: int = 900, focus: Sequence[Focus] = ()) -> str:
    """Inputs, answer and auth, a line each. The last line names the parts that `describe` shows more of."""
    sections = sections_of(operation, spec)
    room = max_chars - len(_more([section.member.name for section in sections]))
    text, cut = render(sections, facts_of(operation, spec), spec, room, COMPACT)
    return shorten(text + _more(dict.fromkeys(part.partition(".")[0] for part in cut)), max_chars)


def _more(parts: Collection[str]) -> str:
    return "\nmore: describe part " + ", ".join(f'"{part}"' for part in parts) if parts else ""


def sections_of(operation: Operation, spec: Spec) -> list[Section]:
    sections = []
    parameters = own_parameters(operation, spec)
    for location, key in _KEYS.items():
        if here := [parameter for parameter in parameters if parameter.location == location]:
            properties = {p.name: replace(p.schema, deprecated=True) if p.deprecated else p.schema for p in here}
            schema = Schema(properties=properties, required=tuple([p.name for p in here if p.required]))
            sections.append(Section(Member(key, schema, key), True, {p.name: p.description for p in here}))
    if body := operation.body:
        content = body.contents[0]
        if body.required or operation.method != "GET" or spec.schemas.resolve(content.schema).properties:
            label = ("body" if body.required else "body?") + _media_label(content)
            sections.append(Section(Member("body", content.schema, label), True, {}))
    if (success := operation.success) and success.contents:
        sections.append(response_section("returns", success))
    return sections


def response_section(name: str, response: Response) -> Section:
    content = response.contents[0]
    return Section(Member(name, content.schema, name + _media_label(content)), False, {})


def facts_of(operation: Operation, spec: Spec) -> list[str]:
    """The lines that follow the types."""
    facts = []
    success = operation.success
    if not (success and success.contents):
        is_empty = success and success.status in ("204", "205")
        facts.append("returns: nothing" if is_empty else "returns: unspecified")
    if auth := _auth(operation, spec):
        facts.append(f"auth: {auth}")
    if operation.deprecated or operation.sunset:
        facts.append(f"deprecated: ends {plain_text(operation.sunset, 30)}" if operation.sunset else "deprecated")
    return facts


def render(
    sections: list[Section], facts: list[str], spec: Spec, max_chars: int, layout: Layout
) -> tuple[str, list[str]]:
    """The text, and the parts that it does not show whole."""
    fixed = sum(len(fact) + 1 for fact in facts) + sum(len(section.member.label) + 1 for section in sections)
    outline = Outline(spec.schemas, max_chars - fixed, layout)
    inputs: list[Group] = []
    outputs: list[Group] = []
    for member, is_input, descriptions in sections:
        outline.add_type(member, Place(member.name, 1, is_input), keep=0)
        for group in member.groups:
            group.descriptions = descriptions
            (inputs if is_input else outputs).append(group)
    _grow(outline, inputs, outputs)
    lines = [f"{member.label}: {outline.text(member) or '…'}" for member, _, _ in sections]
    unshown = [member.name for member, _, _ in sections if member.type is None]
    return "\n".join(lines + facts), unshown + list(outline.cut)


def _grow(outline: Outline, inputs: list[Group], outputs: list[Group]) -> None:
    """Spend the room on what a caller needs most, first."""
    whole, is_full = outline.room, outline.layout.indent > 0
    answer_share = whole * 0.22 if outputs else 0

    nested = _add_level(outline, inputs, optional=False)
    required = _members(inputs)
    _add_levels(outline, nested, optional=False, keep=whole * 0.55)

    # A body's options say more than a query's, and those more than a header's.
    inputs = sorted(inputs, key=lambda group: {"body": 0, "query": 1}.get(group.part, 2))
    _add_names(outline, inputs, keep=answer_share + whole * 0.08)
    answer = outputs + _add_answer_names(outline, outputs, keep=max(0, outline.room - answer_share))
    nested = _add_level(outline, inputs)
    if is_full:  # what the top fields mean comes before what lies inside them
        outline.add_notes(required + _members(inputs), keep=outline.room * 0.4)
    _add_names(outline, nested, optional=False)
    deeper = _add_level(outline, nested, keep=outline.room * 0.15)

    _add_names(outline, answer, keep=outline.room * 0.5)
    outline.add_notes(required, keep=outline.room * 0.5)
    deeper = _add_levels(outline, deeper, keep=whole * 0.05)
    outline.add_notes(_members(inputs + nested + deeper), keep=outline.room * 0.4 if outputs else 0)

    _add_names(outline, answer)
    if is_full:
        _add_types(outline, answer)
        outline.add_notes(_members(answer), keep=outline.room * 0.4)
        outline.add_notes(_members(_add_levels(outline, outputs)))
    elif outline.room > _TYPE_CHARS * len(_members(answer)):  # types for just a few fields would tell little
        _add_names(outline, _add_types(outline, answer), keep=whole * 0.2)


def _add_answer_names(outline: Outline, outputs: list[Group], keep: float) -> list[Group]:
    """The answer's field names, and those of its items where it is only an envelope. Returns those items."""
    _add_names(outline, outputs, keep=keep)
    envelopes = [group for group in outputs if len(group.schema.properties or ()) <= _ENVELOPE_FIELDS]
    inner = _add_types(outline, envelopes, keep=keep)
    _add_names(outline, inner, keep=keep)
    return inner


def _add_levels(outline: Outline, groups: list[Group], *, optional: bool = True, keep: float = 0) -> list[Group]:
    """Level by level into `groups`. Returns all the groups that it met."""
    met: list[Group] = []
    for _ in range(_DEEPEST):
        if not groups or outline.room <= keep:
            break
        met += groups
        groups = _add_level(outline, groups, optional=optional, keep=keep)
    return met


def _add_level(outline: Outline, groups: list[Group], *, optional: bool = True, keep: float = 0) -> list[Group]:
    """Names for all of `groups`, then types. Returns the next level."""
    _add_names(outline, groups, optional=optional, keep=keep)
    return _add_types(outline, groups, keep=keep)


def _add_names(outline: Outline, groups: list[Group], *, optional: bool = True, keep: float = 0) -> None:
    for group in groups:
        if group.left_out:
            outline.add_names(group, optional=optional, keep=keep)


def _members(groups: list[Group]) -> list[Member]:
    return [member for group in groups for member in group.members]


def _add_types(outline: Outline, groups: Iterable[Group], *, keep: float = 0) -> list[Group]:
    return [inner for group in groups for inner in outline.add_types(group, keep=keep)]


def _media_label(content: Content) -> str:
    media_type = content.media_type.partition(";")[0]
    if is_json(media_type) or media_type == "*/*":
        return ""
    short = {"application/x-www-form-urlencoded": "form", "multipart/form-data": "multipart"}.get(media_type)
    return f" ({short or plain_text(media_type, 50)})"


def _auth(operation: Operation, spec: Spec) -> str:
    choices: dict[str, None] = {}
    for requirement in operation.security[:4]:
        kinds: dict[str, None] = {}
        for name, scopes in requirement.items():
            if scheme := spec.info.security_schemes.get(name):
                kind = "signature" if scheme.signed else scheme.scheme or scheme.type
                short = [scope.rstrip("/").rpartition("/")[2] if "://" in scope else scope for scope in scopes[:3]]
                kinds[f"{kind}({', '.join(short)})" if short else kind] = None
        if kinds or not requirement:
            choices[" + ".join(kinds) or "none"] = None
    return plain_text(" or ".join(choices), 100)
