"""What a language model is shown of an API. It is JSON, so that a spec's text cannot be read as instructions."""

import hashlib
import json
from collections.abc import Sequence
from itertools import islice

from msgspec.structs import replace

from specseek.errors import InputError
from specseek.index import Documents, FieldTrees, Index, Member
from specseek.snippets import first_sentence, plain_text, shorten

_ABOUT_API_CHARS = 500
_ABOUT_CHARS = 300
_INPUTS_CHARS = 600
_OUTPUTS_CHARS = 200
_NOTE_CHARS = 60
_CHOICES = 10
_NESTED = 16
_BLOCK = 256  # operations that are decoded together


class Briefs:
    """Describes the operations of one API. It decodes only those that are asked for, and their neighbours."""

    def __init__(self, api: str, index: Index) -> None:
        segment = index.segment(api)
        self.api = api
        self._spec = segment.spec
        self.titles = [card.title for card in segment.cards]
        self.routes = [f"{card.method} {card.path}" for card in segment.cards]
        # Similar operations are listed together, so that a model sees how they differ.
        self.by_path = sorted(range(segment.size), key=lambda at: segment.cards[at].path)
        self._blocks: dict[int, Documents] = {}
        # Keyed by the id() of a schema, which `_blocks` keeps alive.
        self._member_texts: dict[tuple[str, int, bool], str] = {}

    def of_api(self) -> str:
        info = self._spec.info
        return as_line(
            name=self.api, title=plain_text(info.title, 100), about=plain_text(info.description, _ABOUT_API_CHARS)
        )

    def heading_of(self, at: int) -> str:
        return as_line(operation=self.routes[at], title=self.titles[at])

    def of_operation(self, at: int, searches: Sequence[str] = ()) -> str:
        (documents, row), operation, title = self._block_of(at), self._spec.operations[at], self.titles[at]
        about = plain_text(operation.description, _ABOUT_CHARS)
        about = "" if about.rstrip(".。") == title.rstrip(".。") else about
        outputs = documents.outputs(row) if operation.method == "GET" else []
        return as_line(
            operation=operation.route,
            title=title + " (deprecated)" * operation.deprecated,
            about=about,
            inputs=self._inputs(documents, documents.inputs[row][:60]),
            returns=_fitted([self._member(documents, member) for member in outputs[:40]], _OUTPUTS_CHARS),
            searches=searches,
        )

    def digest(self, at: int) -> str:
        """A hash of the operation's texts and inputs. Other changes to the spec do not affect it."""
        (documents, row), operation = self._block_of(at), self._spec.operations[at]
        inputs = sorted((each.name, sorted(documents.choices(each.schema))) for each in documents.inputs[row])
        said = (operation.operation_id, operation.summary, operation.description, inputs)
        return hashlib.sha256(json.dumps(said).encode()).hexdigest()[:8]

    def field_paths(self, at: int) -> list[str]:
        """The operation's fields, such as `state.type` and `state.type=DONE`."""
        return [path for _, path in FieldTrees(self._documents(slice(at, at + 1))).paths(0)]

    def _block_of(self, at: int) -> tuple[Documents, int]:
        """The block that contains the operation, and the operation's position in it."""
        block, row = divmod(at, _BLOCK)
        if block not in self._blocks:
            self._blocks[block] = self._documents(slice(at - row, at - row + _BLOCK))
        return self._blocks[block], row

    def _documents(self, positions: slice) -> Documents:
        return Documents(replace(self._spec, operations=self._spec.operations[positions]))

    def _inputs(self, documents: Documents, members: Sequence[Member]) -> str:
        """Adds each input's description if there is room, since a name alone may say little."""
        bare = [self._member(documents, member) for member in members]
        notes = [first_sentence(member.description, _NOTE_CHARS) for member in members]
        noted = [f"{name}: {note}" if note else name for name, note in zip(bare, notes, strict=True)]
        return _fitted(noted if len("; ".join(noted)) <= _INPUTS_CHARS else bare, _INPUTS_CHARS)

    def _member(self, documents: Documents, member: Member, *, nested: bool = False) -> str:
        if (key := (member.name, id(member.schema), nested)) not in self._member_texts:
            choices = "|".join(islice(dict.fromkeys(documents.choices(member.schema)), _CHOICES))
            inner = [] if nested else documents.members(member.schema)[:_NESTED]
            fields = shorten(", ".join(self._member(documents, each, nested=True) for each in inner), 200)
            self._member_texts[key] = member.name + f" ({choices})" * bool(choices) + f" {{{fields}}}" * bool(fields)
        return self._member_texts[key]


def chosen_apis(index: Index, apis: Sequence[str]) -> list[str]:
    if not index.apis:
        raise InputError("no_apis", "No API is indexed yet.", "Add one with `specseek index SOURCE`.")
    return list(dict.fromkeys(apis or index.apis))


def as_line(**fields: object) -> str:
    return json.dumps({name: value for name, value in fields.items() if value}, ensure_ascii=False)


def _fitted(parts: list[str], max_chars: int) -> str:
    return plain_text("; ".join(parts), max_chars)
