"""One operation in full, or one part of it, within a budget of tokens."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import accumulate, takewhile

import msgspec
from msgspec.structs import replace

from specseek.errors import NotFoundError, nearest
from specseek.settings import ApiSettings
from specseek.snippets.examples import call_source, example_request
from specseek.snippets.outline import Outline
from specseek.snippets.purposes import purpose_of
from specseek.snippets.record_ids import with_record_id
from specseek.snippets.sections import Section, response_section, sections_of
from specseek.snippets.shapes import content_of, shapes_of
from specseek.snippets.signatures import facts_of, render
from specseek.snippets.text import INVISIBLE, count_tokens, plain_text, shorten, title_of
from specseek.snippets.writer import Layout
from specseek.spec import CodeSample, Operation, Schema, Schemas, Spec

FULL = Layout(indent=2, note_chars=240, enum_chars=400, pattern_chars=200, alternatives=12)

_CHARS_PER_TOKEN = 3.2  # a first estimate; a text that has too many tokens is rendered again
_MAX_PARTS = 12
_MAX_PROSE_CHARS = 200_000
_PROSE_PARTS = ("description", "example", "curl", "python", "samples")
_SKIP = re.compile(r"(.+):(\d{1,9})")


class Description(msgspec.Struct, frozen=True):
    """A field is empty if it was not requested or did not fit. `parts` lists what the caller can request next."""

    api: str
    method: str
    path: str
    summary: str
    part: str | None = None
    description: str = ""
    signature: str = ""
    example: str = ""
    curl: str = ""
    python: str = ""
    code_samples: tuple[CodeSample, ...] = ()
    parts: tuple[str, ...] = ()

    def text(self) -> str:
        heading = f"{self.api} {self.method} {self.path}" + (f" — {self.summary}" if self.summary else "")
        is_repeat = self.description.rstrip(".。") == self.summary.rstrip(".。")
        blocks = [" ".join(INVISIBLE.sub("", heading).split()), "" if is_repeat else self.description, self.signature]
        code = [("js", self.example), ("sh", self.curl), ("python", self.python)]
        blocks += [_fenced(language, source) for language, source in code if source]
        for sample in self.code_samples:
            blocks.append(f"From the spec, {sample.label or sample.language}:\n{_fenced('', sample.source)}")
        if self.parts:
            blocks.append("For more, describe with part: " + ", ".join(self.parts))
        return "\n\n".join(filter(None, blocks))


def describe(
    api_name: str,
    operation: Operation,
    spec: Spec,
    *,
    part: str | None = None,
    max_tokens: int = 3000,
    settings: ApiSettings | None = None,
) -> Description:
    """`part` is a section of the signature or a field in it, such as `body.spec.template`.

    `PART:N` starts that part at offset N. `settings` give the base URL and the kind of credential for curl and Python.
    """
    if purpose_of(operation) == "update":
        operation, _ = with_record_id(operation, spec.schemas)
    bare = Description(api_name, operation.method, operation.path, title_of(operation), part or None)
    code = partial(_code, api_name, operation, spec, settings or ApiSettings())
    fill = _part(bare, operation, spec, part.strip(), code) if part else _whole(bare, operation, spec, code())
    room = max_tokens - count_tokens(bare.text())
    chars = int(room * _CHARS_PER_TOKEN)
    while chars > 20:
        description = fill(chars)
        used = count_tokens(description.text()) - (max_tokens - room)
        if used <= room:
            return description
        chars = int(chars * min(0.95, 0.97 * room / used))
    return bare


def _whole(bare: Description, operation: Operation, spec: Spec, code: dict[str, str]) -> Callable[[int], Description]:
    samples = _samples(operation)
    prose = _prose(operation)
    facts = facts_of(operation, spec)
    others = [response for response in operation.responses if response is not operation.success]
    statuses = [f"{plain_text(each.status, 10)} {plain_text(each.description, 50)}".strip() for each in others[:12]]
    headers = [plain_text(header.name, 50) for header in operation.success.headers[:8]] if operation.success else []
    facts += [f"response headers: {', '.join(headers)}"] if headers else []
    facts += [f"other responses: {'; '.join(statuses)}"] if statuses else []

    def fill(chars: int) -> Description:
        shown = {name: text for name, text in code.items() if len(text) <= chars * (0.3 if name == "example" else 0.1)}
        shown_samples = tuple(samples[: _how_many(map(_sample_size, samples), chars // 6)])
        description = shorten(prose, chars // 4)
        parts = ["description"] * (description != prose) + [name for name in code if name not in shown]
        parts += [f"samples:{len(shown_samples)}"] * (len(shown_samples) < len(samples))
        used = len(description) + sum(map(len, shown.values())) + sum(len(each.source) for each in shown_samples)
        room = chars - used - min(chars // 8, 500)
        text, cut = render(sections_of(operation, spec), facts, Outline(spec.schemas, room, FULL))
        parts += _listed(cut, chars // 12)
        return replace(
            bare, description=description, signature=text, code_samples=shown_samples, parts=tuple(parts), **shown
        )

    return fill


def _part(
    bare: Description, operation: Operation, spec: Spec, part: str, code: Callable[[], dict[str, str]]
) -> Callable[[int], Description]:
    found = _SKIP.fullmatch(part)
    name, skip = (found[1], int(found[2])) if found else (part, 0)
    if name == "samples":
        return lambda chars: _samples_page(bare, _samples(operation), skip, chars)
    if name in _PROSE_PARTS:
        text = _prose(operation) if name == "description" else code()[name]
        return lambda chars: replace(
            bare,
            parts=(f"{name}:{skip + chars}",) if skip + chars < len(text) else (),
            **{name: text[skip : skip + chars]},
        )
    section = _find(name, operation, spec)
    return lambda chars: _schema_page(bare, section, skip, spec, chars)


def _schema_page(bare: Description, section: Section, skip: int, spec: Spec, chars: int) -> Description:
    """Paginates a long list of fields, values or alternatives, so that the caller can read all of it."""
    schema = _inside(section.schema, spec.schemas)
    page = max(1, chars // 70)
    if schema.enum:
        total = len(schema.enum)
        page = max(1, _how_many((len(str(value)) + 3 for value in schema.enum[skip:]), chars * 3 // 5))
        shown = replace(schema, enum=schema.enum[skip : skip + page])
    elif schema.properties:
        total = len(schema.properties)
        required = set(schema.required)
        names = sorted(schema.properties, key=lambda name: name not in required)[skip : skip + page]
        shown = replace(schema, properties={name: schema.properties[name] for name in names})
    else:
        total, page = len(schema.one_of or schema.any_of), FULL.alternatives
        shown = replace(schema, one_of=schema.one_of[skip : skip + page], any_of=schema.any_of[skip : skip + page])
    note = plain_text(section.description or spec.schemas.resolve(section.schema).description, chars // 5)
    paged = section._replace(schema=shown) if skip or total > page else section
    layout = FULL._replace(enum_chars=chars) if schema.enum else FULL
    room = chars - len(note) - min(chars // 8, 500)
    text, cut = render([paged], [], Outline(spec.schemas, room, layout))
    parts = [f"{section.name}:{skip + page}"] * (skip + page < total)
    parts += _listed([each for each in cut if each != section.name], chars // 12)
    return replace(bare, description=note, signature=text, parts=tuple(parts))


def _samples_page(bare: Description, samples: list[CodeSample], skip: int, chars: int) -> Description:
    shown = samples[skip : skip + _how_many(map(_sample_size, samples[skip:]), chars)]
    shown = shown or [replace(sample, source=shorten(sample.source, chars)) for sample in samples[skip : skip + 1]]
    end = skip + len(shown)
    return replace(bare, code_samples=tuple(shown), parts=(f"samples:{end}",) if end < len(samples) else ())


def _find(part: str, operation: Operation, spec: Spec) -> Section:
    sections = sections_of(operation, spec)
    sections += [response_section(f"responses.{each.status}", each) for each in operation.responses if each.contents]
    choices = {section.name: section for section in sections}
    known, rest = "", part
    while True:
        # A field's name may contain dots, so take the longest name that matches.
        name = max((name for name in choices if rest == name or rest.startswith(name + ".")), key=len, default=None)
        if name is None:
            close = [known + name for name in nearest(rest, [*choices, *(() if known else _PROSE_PARTS)], 8)]
            action = f"Try one of: {', '.join(close)}." if close else f"{known[:-1]} has no fields."
            raise NotFoundError("unknown_part", f"{operation.route} has no part {shorten(part, 200)!r}.", action)
        section = choices[name]
        if rest == name:
            return section._replace(name=part, label=plain_text(part, 200))
        known, rest = f"{known}{name}.", rest[len(name) + 1 :]
        choices = {
            field: Section(field, schema, field, section.is_input, {}, section.descriptions.get(field, ""))
            for shape in reversed(shapes_of([section.schema], spec.schemas))
            for field, schema in (shape.properties or {}).items()
        }


def _inside(written: Schema, schemas: Schemas) -> Schema:
    """The schema of the items of a list or a map, through nested ones."""
    schema = schemas.resolve(written)
    for _ in range(4):
        if not (inner := content_of(schema)):
            break
        schema = schemas.resolve(inner)
    return schema


def _code(api_name: str, operation: Operation, spec: Spec, settings: ApiSettings) -> dict[str, str]:
    from specseek.snippets.clients import curl, on_the_wire, python

    call = example_request(operation, spec)
    wire = on_the_wire(call, operation, spec, settings)
    return {"example": call_source(api_name, call.literal()), "curl": curl(wire), "python": python(wire)}


def _fenced(language: str, source: str) -> str:
    fence = "`" + max(["``", *re.findall("`+", source)], key=len)
    return f"{fence}{language}\n{source}\n{fence}"


def _prose(operation: Operation) -> str:
    return plain_text(operation.description, _MAX_PROSE_CHARS)


def _samples(operation: Operation) -> list[CodeSample]:
    return [
        CodeSample(plain_text(each.language, 30), INVISIBLE.sub("", each.source).strip(), plain_text(each.label, 40))
        for each in operation.code_samples
    ]


def _how_many(sizes: Iterable[int], chars: int) -> int:
    """How many things of these sizes fit, from the first on."""
    return sum(1 for _ in takewhile(lambda total: total <= chars, accumulate(sizes)))


def _sample_size(sample: CodeSample) -> int:
    return len(sample.source) + 40


def _listed(cut: list[str], chars: int) -> list[str]:
    """The names of the truncated parts, the least nested first, as many as fit in `chars`."""
    parts = sorted(filter(str.isprintable, cut), key=lambda part: part.count("."))[:_MAX_PARTS]
    return parts[: max(1, _how_many((len(part) + 2 for part in parts), chars))]
