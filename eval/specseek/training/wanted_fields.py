"""Requests with all the fields that they call for. They teach the focus model when to set no field, or several."""

from pathlib import Path

import msgspec
import numpy as np

from specseek.index import SECTIONS, Array, FieldTrees
from specseek.training.samples import places_named


class WantedFields(msgspec.Struct, frozen=True):
    """A request and one operation that it needs. A field of the response has the prefix `returns:`."""

    query: str
    api: str
    method: str
    path: str
    fields: list[str]  # such as `state.type` or `state.type=FAILED`

    def entries(self, trees: FieldTrees, position: int) -> Array:
        """Entry of the operation's trees -> whether it is one of the fields."""
        sections = (
            name for name, tree in zip(SECTIONS, trees.of_operation[position], strict=True) for _ in trees.trees[tree]
        )
        paths = [
            f"returns:{path}" if section == "returns" else path
            for section, (_, path) in zip(sections, trees.paths(position), strict=True)
        ]
        return np.isin(np.arange(len(paths)), [at for field in self.fields for at in places_named(field, paths)])


def read_wanted_fields(path: Path) -> list[WantedFields]:
    return msgspec.json.Decoder(WantedFields).decode_lines(path.read_bytes()) if path.exists() else []
