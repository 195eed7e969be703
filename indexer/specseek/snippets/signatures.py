"""An operation's signature: as much useful information as fits in a given number of characters."""

import re
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from specseek.snippets.focus import Focus, Found, locate
from specseek.snippets.inputs import common_parameters
from specseek.snippets.javascript import js_key, js_literal
from specseek.snippets.notes import plain_words
from specseek.snippets.outline import Outline
from specseek.snippets.patches import is_untyped_patch
from specseek.snippets.purposes import purpose_of
from specseek.snippets.record_ids import with_record_id
from specseek.snippets.sections import KEYS, Section, sections_of
from specseek.snippets.text import plain_text, shorten, title_of
from specseek.snippets.writer import Group, Layout, Member, Place
from specseek.spec import Operation, Spec

COMPACT = Layout(indent=0, note_chars=90, enum_chars=110, pattern_chars=40, alternatives=4)

_DEEPEST = 5
_TYPE_CHARS = 10
_ENVELOPE_FIELDS = 6  # a response with at most this many fields is usually an envelope around the data
_FOCUS_NOTE_CHARS = 160


def signature(
    operation: Operation,
    spec: Spec,
    *,
    max_chars: int = 900,
    focus: Sequence[Focus] = (),
    common: Collection[tuple[str, str]] | None = None,
) -> str:
    """One line each for the inputs, the response and auth. The last line lists the parts that `describe` can expand.

    The fields of `focus`, best first, get room first and come first in their objects. A caller that has the spec's
    `common_parameters` can pass them as `common` to save time.
    """
    is_update = purpose_of(operation) == "update"
    if is_update:
        operation, _ = with_record_id(operation, spec.schemas)
    if focus and is_untyped_patch(operation, spec.schemas):
        focus = [each._replace(section="returns") if each.section == "body" else each for each in focus]
    sections = sections_of(_without_fixed_parameters(operation, focus), spec)
    room = max_chars - len(_more([section.name for section in sections]))
    context = plain_words(f"{title_of(operation)} {operation.template[-200:]}")
    outline = Outline(spec.schemas, room, COMPACT, context, is_update)
    found = locate(focus, sections, spec.schemas) if focus else []
    common = common_parameters(spec) if common is None else common
    text, cut = render(sections, facts_of(operation, spec), outline, found, common)
    return shorten(text + _more(dict.fromkeys(part.partition(".")[0] for part in cut)), max_chars)


def spells_out(text: str, focus: Focus) -> bool:
    """Whether a signature shows each name in this field's path with its type, and the field's value."""
    rest = _line_of(text, focus)
    for name in map(js_key, focus.path):
        starts = [at for lead in ("{", ", ") for end in (": ", "?: ") if (at := rest.find(lead + name + end)) >= 0]
        if not starts:
            return False
        rest = rest[min(starts) + len(name) :]
    return not focus.value or js_literal(focus.value) in rest


def leads_with(text: str, focus: Focus) -> bool:
    """Whether each name in this field's path is the first in its object."""
    objects = _line_of(text, focus).split("{", len(focus.path))[1:]
    return len(objects) == len(focus.path) and all(
        each.startswith((f"{name}: ", f"{name}?: ")) and (each is objects[-1] or ", " not in each)
        for each, name in zip(objects, map(js_key, focus.path), strict=True)
    )


def _line_of(text: str, focus: Focus) -> str:
    return next((line for line in text.split("\n") if line.startswith(focus.section)), "")


def _without_fixed_parameters(operation: Operation, focus: Sequence[Focus]) -> Operation:
    """Removes parameters whose value is already in the path, as in `/#Action=RunInstances`."""
    if "=" not in operation.template:
        return operation
    fixed = {
        pair.partition("=")[0] for pair in re.split("[?#&]", operation.template)[1:] if "=" in pair and "{" not in pair
    }
    fixed.difference_update(name for each in focus for name in each.path[:1])
    return replace(operation, parameters=tuple([each for each in operation.parameters if each.name not in fixed]))


def _more(parts: Collection[str]) -> str:
    return "\nmore: describe part " + ", ".join(f'"{part}"' for part in parts) if parts else ""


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
    sections: list[Section],
    facts: list[str],
    outline: Outline,
    focus: Sequence[Found] = (),
    common: Collection[tuple[str, str]] = (),
) -> tuple[str, list[str]]:
    """Returns the text, and the parts that it truncates. `common` is the result of `common_parameters`."""
    outline.room -= sum(len(fact) + 1 for fact in facts) + sum(len(section.label) + 1 for section in sections)
    if focus:
        outline.writer.target_enum_chars = max(30, outline.room // (3 * len(focus)))
    tops = {section.name: _top(section, outline, focus, common) for section in sections}
    inputs = [group for section in sections if section.is_input for group in tops[section.name].groups]
    outputs = [group for section in sections if not section.is_input for group in tops[section.name].groups]
    if focus:
        _add_focus(outline, focus, tops, inputs)
    if (body := tops.get("body")) and not (body.groups or outline.layout.indent):
        outline.add_notes([body], keep=outline.room * 0.5)  # the body has no fields, so only its note describes it
    _grow(outline, inputs, outputs)
    lines = [
        f"{top.label}: {outline.text(top) or '…'}" + (f" /* {top.note} */" if top.note else "") for top in tops.values()
    ]
    return "\n".join(lines + facts), [top.name for top in tops.values() if top.type is None] + list(outline.cut)


def _top(section: Section, outline: Outline, focus: Sequence[Found], common: Collection[tuple[str, str]]) -> Member:
    top = Member(section.name, section.schema, section.label, section.description)
    targets = tuple([each.target for each in focus if each.section is section])
    outline.add_type(top, Place(section.name, 1, section.is_input, True, targets), keep=0)
    for group in top.groups if section.descriptions else ():
        group.descriptions = section.descriptions
        if names := {name for location, name in common if KEYS[location] == section.name}:
            group.common = [name for name in section.descriptions if name in names]
        outline.rename(group, f"{{…{len(section.descriptions)} more}}")
    return top


def _add_focus(outline: Outline, focus: Sequence[Found], tops: dict[str, Member], inputs: list[Group]) -> None:
    """Adds in order: the best field, required names, the other fields, their required siblings, then the notes."""
    paths = [outline.add_path(tops[focus[0].section.name], focus[0].target)]
    _add_names(outline, inputs, optional=False)
    paths += [outline.add_path(tops[each.section.name], each.target) for each in focus[1:]]
    _add_names(outline, [group for path in paths for group, _ in path if group.place.is_input], optional=False)
    fields = [
        (path[-1][1], each) for path, each in zip(paths, focus, strict=True) if len(path) == len(each.target.path)
    ]
    described = [(member, each.description) for member, each in fields if each.description]
    for done, (member, description) in enumerate(described):
        outline.add_focus_note(member, description, min(_FOCUS_NOTE_CHARS, outline.room // (len(described) - done)))
    _add_level(outline, [group for member, _ in fields for group in member.groups], keep=outline.room * 0.6)


def _grow(outline: Outline, inputs: list[Group], outputs: list[Group]) -> None:
    """Spends the budget, starting with what a caller needs most."""
    whole, is_full = outline.room, outline.layout.indent > 0
    answer_share = whole * 0.22 if outputs else 0

    nested = _add_level(outline, inputs, optional=False)
    required = _members(inputs)
    _add_levels(outline, nested, optional=False, keep=whole * 0.55)

    # Optional body fields matter most, then query parameters, then the rest, such as headers.
    inputs = sorted(inputs, key=lambda group: {"body": 0, "query": 1}.get(group.place.part, 2))
    _add_names(outline, inputs, keep=answer_share + whole * 0.08)
    answer = outputs + _add_answer_names(outline, outputs, keep=max(0, outline.room - answer_share))
    nested = _add_level(outline, inputs)
    if is_full:  # notes on the top-level fields come before nested fields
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
    elif outline.room > _TYPE_CHARS * len(_members(answer)):  # add types only if most of them fit
        _add_names(outline, _add_types(outline, answer), keep=whole * 0.2)


def _add_answer_names(outline: Outline, outputs: list[Group], keep: float) -> list[Group]:
    """Adds the response's field names and, if it is an envelope, those of its items. Returns those items."""
    _add_names(outline, outputs, keep=keep)
    envelopes = [group for group in outputs if len(group.schema.properties or ()) <= _ENVELOPE_FIELDS]
    inner = _add_types(outline, envelopes, keep=keep)
    _add_names(outline, inner, keep=keep)
    return inner


def _add_levels(outline: Outline, groups: list[Group], *, optional: bool = True, keep: float = 0) -> list[Group]:
    """Expands `groups` level by level. Returns all the groups that it visited."""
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
        if group.left_out and (optional or group.schema.required):
            outline.add_names(group, optional=optional, keep=keep)


def _members(groups: list[Group]) -> list[Member]:
    return [member for group in groups for member in group.members]


def _add_types(outline: Outline, groups: Iterable[Group], *, keep: float = 0) -> list[Group]:
    return [inner for group in groups for inner in outline.add_types(group, keep=keep)]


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
