"""Gives a flaw its file, JSON pointer and line."""

from collections.abc import Iterable, Sequence

from specseek.spec.documents import Document, Documents, Note
from specseek.spec.model import Flaw
from specseek.spec.pointers import Keys, containers, pointer_to
from specseek.spec.urls import shown_location


def placed(notes: Sequence[Note], documents: Documents) -> list[Flaw]:
    places = _places({id(note.node) for note in notes}, documents.loaded.values())
    flaws = []
    for note in notes:
        location, keys = places.get(id(note.node), (documents.root.location, ()))
        flaws.append(
            Flaw(note.message, shown_location(location), pointer_to(keys if note.key is None else (*keys, note.key)))
        )
    return list(dict.fromkeys(flaws))


def _places(wanted: set[int], documents: Iterable[Document]) -> dict[int, tuple[str, Keys]]:
    places: dict[int, tuple[str, Keys]] = {}
    for document in documents:
        for node, keys in containers(document.data):
            if len(places) == len(wanted):
                return places
            if id(node) in wanted:
                places[id(node)] = (document.location, keys)
    return places
