"""Joins the files of a spec into one document, so that the validator never has to open a file or URL."""

from typing import Any
from urllib.parse import quote

from specseek.spec.documents import DocumentSet, Note
from specseek.spec.pointers import Keys, pointer_to
from specseek.spec.raw import is_ref

# The children of these keys are names that the author chose, not OpenAPI keywords.
_NAME_TABLES = frozenset(
    """paths x-ms-paths webhooks schemas definitions $defs properties patternProperties dependentSchemas responses
    parameters requestBodies headers content encoding examples links callbacks pathItems mediaTypes securitySchemes
    securityDefinitions additionalOperations variables""".split()  # noqa: SIM905
)
# These keys hold literal data, in which `$ref` is an ordinary key.
_DATA = frozenset(("example", "default", "enum", "const", "value", "dataValue"))


class Bundle:
    """Copies a target from another file to where it is first used, and points later refs there.

    Each broken ref adds a warning to `documents`.
    """

    def __init__(self, documents: DocumentSet) -> None:
        self._documents = documents
        self._swagger = "swagger" in documents.root.data
        self._originals: dict[int, Any] = {}
        self._copied_to: dict[tuple[str, str], Keys] = {}
        holder = {"root": documents.root.data}
        stack: list[tuple[Any, str | int, Keys, bool]] = [(holder, "root", (), False)]
        while stack:
            parent, key, keys, holds_names = stack.pop()
            copy = parent[key] = self._copy(parent[key], keys, holds_names)
            if isinstance(copy, dict | list):
                inner = [(copy, name, (*keys, name), names) for name, names in self._children(copy, keys, holds_names)]
                stack += reversed(inner)
        self.root = holder["root"]

    def original(self, note: Note) -> Note:
        return note._replace(node=self._originals.get(id(note.node), note.node))

    def _copy(self, node: Any, keys: Keys, holds_names: bool) -> Any:
        rewritten = {}
        while is_ref(node):
            target = self._documents.lookup(node, node["$ref"])
            if target is None or (is_ref(target.node) and self._documents.follow(node) is None):
                break
            if target.location == self._documents.root.location:
                rewritten = {"$ref": f"#{quote(target.pointer, safe='/$')}"}
                break
            if (earlier := self._copied_to.get(target[1:])) is not None:
                # Only an object can be replaced by a ref. Any other value was validated at its first use.
                if holds_names or not isinstance(target.node, dict):
                    return {} if holds_names else target.node
                rewritten = {"$ref": f"#{quote(pointer_to(earlier), safe='/$')}"}
                break
            self._copied_to[target[1:]] = keys
            node = target.node
        if not isinstance(node, dict | list):
            return node
        copy = node | rewritten if isinstance(node, dict) else list(node)
        self._originals[id(copy)] = node
        return copy

    def _children(self, node: Any, keys: Keys, holds_names: bool) -> list[tuple[str | int, bool]]:
        """The keys that may lead to a ref. The flag is true if the key holds a table of names."""
        children = []
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            if not isinstance(child, dict | list):
                continue
            if isinstance(key, int) or holds_names:
                if not (str(key).startswith("x-") and keys[-1] in ("paths", "responses")):
                    children.append((key, False))
            elif key == "examples" and (self._swagger or isinstance(child, list)):
                continue
            elif key in _NAME_TABLES or not (key in _DATA or key.startswith("x-")):
                children.append((key, key in _NAME_TABLES and isinstance(child, dict)))
        return children
