"""An index as it was when it was opened."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from specseek.errors import NotFoundError, nearest
from specseek.index.arrays import file_stamp
from specseek.index.manifest import MANIFEST, ApiRecord, Manifest, read_manifest, segment_path
from specseek.index.segment import ALL_KEPT_OPEN, Segment, open_segment
from specseek.settings import index_dir
from specseek.spec import Operation, Spec

IndexPlace = str | os.PathLike[str] | None


def unknown_api(name: str, known: Iterable[str]) -> NotFoundError:
    names = nearest(name, known)
    action = f"The nearest names are: {', '.join(names)}." if names else "Add it with `specseek index NAME=SOURCE`."
    return NotFoundError("unknown_api", f"There is no API named {name[:100]!r}.", action)


class Index:
    def __init__(self, folder: Path, manifest: Manifest, stamp: tuple[int, int, int] | None = None) -> None:
        self.folder = folder
        self.manifest = manifest
        self.generation = manifest.generation
        self.apis: Mapping[str, ApiRecord] = manifest.apis
        self._file = str(folder / MANIFEST)
        self._stamp = stamp
        self._paths: dict[str, Path] = {}

    @classmethod
    def open(cls, index: IndexPlace = None) -> "Index":
        """An index that does not exist yet is empty."""
        folder = index_dir(index)
        stamp = file_stamp(str(folder / MANIFEST))
        return cls(folder, read_manifest(folder), stamp)

    def is_current(self) -> bool:
        return file_stamp(self._file) == self._stamp

    def segment(self, name: str) -> Segment:
        if name not in self._paths:
            if name not in self.apis:
                raise unknown_api(name, self.apis)
            self._paths[name] = segment_path(self.folder, self.apis[name])
        operations = self.apis[name].operations if len(self.apis) > ALL_KEPT_OPEN else 0
        return open_segment(self._paths[name], name, operations)

    def spec(self, name: str) -> Spec:
        return self.segment(name).spec

    def routes(self, name: str) -> list[tuple[str, str]]:
        return [(card.method, card.path) for card in self.segment(name).cards]

    def operation(self, name: str, method: str, path: str) -> Operation:
        segment, method = self.segment(name), method.upper()
        if (method, path) not in segment.positions:
            routes = nearest(f"{method} {path}", (" ".join(route) for route in segment.positions))
            reason = f"{name} has no operation {method[:20]} {path[:300]}."
            raise NotFoundError("unknown_operation", reason, f"The nearest are: {'; '.join(routes) or 'none'}.")
        return segment.spec.operations[segment.positions[method, path]]
