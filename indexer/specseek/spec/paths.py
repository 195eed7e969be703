"""Converts a path in a web framework's syntax to a plain template, in which each parameter is `{name}`."""

import re
from collections.abc import Collection
from typing import NamedTuple

_MAX_CHARS = 2000
_UNUSUAL = re.compile(r"[*<\[]|(?<![\w})]):|\([?.]|\$\{|\{(?:[{+#./;?&]|[^{}]*(?:[:=?]|\.\.\.))")
_NAME = r"[^\W\d]\w*"
_START = re.compile(
    rf"""(?P<braces> (?:(?<=/)\$)?\{{ )
       | (?P<group> \(\?P?<{_NAME}> )
       | <(?:(?P<converter>\w+)(?:\([^()]*\))?:)?(?P<angled>{_NAME})>
       | (?P<format> \(\.:format\) )
       | \(/:(?P<omissible>{_NAME})\)
       | (?<![\w}})]):(?P<colon>{_NAME}(?:-\w+)*)
       | (?<=/)\[(?P<dots>\.\.\.)?(?P<bracketed>{_NAME})\]
       | (?<=/)(?P<stars>\*\*?|\(\.[*+]\))(?P<starred>{_NAME})?
       | (?P<end> [?#] )""",
    re.VERBOSE,
)
_EXPRESSION = re.compile(
    r"(?P<lead>\*\*?|/:|[+#./;?&]?)(?P<name>[^:=<?{}/]+?)(?P<rest>(?:[:=<?]|\.\.\.).*)?", re.DOTALL
)
_MODIFIER = re.compile(r"[*+]|\?(?=/|$)")
_ANY_TEXT = re.compile(r"\(?(?:\.?[*+]|\[\\s\\S\][*+])\??\)?")
_CONSTRAINTS = re.compile(r"\w+(?:\([\w,. -]*\))?(?::\w+(?:\([\w,. -]*\))?)*")
_UUID = "[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}"
_PATTERNS = {"alpha": "[A-Za-z]+", "guid": _UUID, "uuid": _UUID}
_TYPES = {"int": "integer", "long": "integer", "bool": "boolean"}
_TYPES |= dict.fromkeys(("float", "double", "decimal"), "number")
_IDENTIFYING = ("id", "key", "name", "token", "slug", "code")


class PathSlot(NamedTuple):
    """What the syntax of a path says about one of its parameters."""

    name: str
    pattern: str = ""  # the whole value must match it
    type: str = "string"
    is_wildcard: bool = False  # the value may hold slashes
    is_optional: bool = False
    style: str = ""


class ParsedPath(NamedTuple):
    template: str
    slots: dict[str, PathSlot]  # the parameters that were not written as plain `{name}`
    query: tuple[str, ...] = ()  # the names in a `{?page,size}`


def is_plain_path(path: str) -> bool:
    """True only if `read_path` would leave this path unchanged."""
    return not _UNUSUAL.search(path)


def read_path(path: str, declared: Collection[str], *, has_colon_parameters: bool = False) -> ParsedPath:
    """`declared` lists the path parameters. Without `has_colon_parameters`, a final `/:analyze` may be a verb."""
    if len(path) > _MAX_CHARS or is_plain_path(path):
        return ParsedPath(path, {})
    return _PathParser(path, declared, only_declared=False, has_colon_parameters=has_colon_parameters).read()


def respell(text: str, names: Collection[str]) -> ParsedPath:
    """Converts the path of a rule or call, which may contain values. Only `names` are parameters; `*` is kept."""
    if not names or len(text) > _MAX_CHARS or is_plain_path(text):
        return ParsedPath(text, {})
    return _PathParser(text, names, only_declared=True, has_colon_parameters=False).read()


def bare_name(declared: str) -> str:
    """Strips a constraint. Some generators use all the text in the braces as the name, as in `year:\\d{4}`."""
    found = _EXPRESSION.fullmatch(declared.removeprefix(":"))
    return (found["name"] if found else declared).strip("+* ")


class _PathParser:
    def __init__(self, path: str, declared: Collection[str], *, only_declared: bool, has_colon_parameters: bool):
        self._path, self._only_declared, self._has_colon_parameters = path, only_declared, has_colon_parameters
        self._as_declared = declared
        self._declared = dict.fromkeys(map(bare_name, declared))
        self._at = 0
        self._query: list[str] = []

    def read(self) -> ParsedPath:
        path, pieces = self._path, list[str | PathSlot]()
        while (found := _START.search(path, self._at)) and not found["end"]:
            pieces.append(path[self._at : found.start()])
            self._at = found.end()
            read = self._pieces(found)
            names = [piece.name for piece in read or () if isinstance(piece, PathSlot)]
            if read is None or (self._only_declared and not all(name in self._declared for name in names)):
                read = [path[found.start() : self._at]]
            pieces += read
        pieces.append(path[self._at :])
        if re.search(r"\(\?P?<", path) and not self._only_declared:  # the whole path is a regular expression
            pieces = [re.sub(r"[\\^]|\??\$|(?<=/)\?$", "", one) if isinstance(one, str) else one for one in pieces]
        pieces = self._with_names(pieces)
        template = "".join(piece if isinstance(piece, str) else f"{{{piece.name}}}" for piece in pieces)
        slots = {piece.name: piece for piece in pieces if isinstance(piece, PathSlot)}
        return ParsedPath(template or "/", slots, tuple(self._query))

    def _pieces(self, found: re.Match[str]) -> list[str | PathSlot] | None:
        """None if the match turns out to be literal text."""
        if found["braces"]:
            inner = self._read_to_closing("{", "}")
            return None if inner is None else self._expression(inner, is_plain=found[0] == "{")
        if found["group"]:
            inner = self._read_to_closing("(", ")")
            return None if inner is None else [_slot_with_pattern(found[0].partition("<")[2][:-1], inner)]
        if found["angled"]:
            return [_slot_with_constraints(found["angled"], found["converter"] or "")]
        if found["format"]:
            return []
        if found["omissible"]:
            return ["/", PathSlot(found["omissible"], is_optional=True)]
        if found["colon"]:
            return self._after_colon(found)
        if name := found["bracketed"]:
            return [PathSlot(name, is_wildcard=bool(found["dots"]))] if name in self._declared else None
        spans = found["stars"] != "*" or self._at == len(self._path)
        return [PathSlot(found["starred"] or "", is_wildcard=spans)]

    def _read_to_closing(self, opening: str, closing: str) -> str | None:
        """Advances past the matching closing bracket, and returns the text inside."""
        depth = 1
        for token in re.finditer(r"\\.|\[(?:\\.|[^\]\\])*\]|.", self._path[self._at :]):
            depth += (token[0] == opening) - (token[0] == closing)
            if not depth:
                start, self._at = self._at, self._at + token.end()
                return self._path[start : self._at - 1]
        return None

    def _expression(self, inner: str, *, is_plain: bool) -> list[str | PathSlot] | None:
        if inner.startswith("{") and inner.endswith("}"):
            inner, is_plain = inner[1:-1], False
        found = _EXPRESSION.fullmatch(inner)
        if not found or (is_plain and inner in self._as_declared and re.fullmatch(r"\w[\w.:-]*", inner)):
            return None
        lead, name, rest = found["lead"], found["name"].strip(), found["rest"] or ""
        if is_plain and not (lead or rest):
            return None
        if lead in ("", "*", "**"):
            slot = _slot_with_suffix(name, rest)
            return [slot._replace(is_wildcard=True) if lead else slot]
        listed = [each.partition(":")[0].strip() for each in inner[len(lead) :].split(",")]
        if lead in ("?", "&"):
            self._query += [each.rstrip("*") for each in listed]
            return []
        return [piece for each in listed for piece in self._expanded(lead, each)]

    def _expanded(self, operator: str, written: str) -> list[str | PathSlot]:
        """Reads one variable of an RFC 6570 expression. Drops a fragment, and a suffix that is not declared."""
        name = written.rstrip("*")
        if operator == "+":
            return [PathSlot(name, is_wildcard=True)]
        if operator.startswith("/"):
            return ["/", PathSlot(name, is_wildcard=name != written, is_optional=True)]
        if operator == "#" or name not in self._declared:
            return []
        return [".", PathSlot(name)] if operator == "." else [PathSlot(name, style="matrix")]

    def _after_colon(self, found: re.Match[str]) -> list[str | PathSlot] | None:
        """The syntax of Express and similar frameworks: `:id`, `:id?`, `:id(\\d+)`, `:rest*` and `:from-:to`."""
        words = found["colon"].split("-")
        starts = ("-".join(words[:count]) for count in range(len(words), 0, -1))
        name = next((start for start in starts if start in self._declared), "")
        if f"{{{name}}}" in self._path or not (name or self._is_undeclared_parameter(found)):
            return None
        slot = PathSlot(name or found["colon"])
        self._at = found.start() + 1 + len(slot.name)
        if self._path.startswith("(", self._at) and not self._path.startswith(("(.:", "(/:"), self._at):
            self._at += 1
            slot = _slot_with_pattern(slot.name, self._read_to_closing("(", ")") or "")
        if modifier := _MODIFIER.match(self._path, self._at):
            if self._only_declared and modifier[0] == "*":  # the `*` is the rule's wildcard, and not a modifier
                return [slot]
            self._at = modifier.end()
            slot = slot._replace(is_optional=True) if modifier[0] == "?" else slot._replace(is_wildcard=True)
        return [slot]

    def _is_undeclared_parameter(self, found: re.Match[str]) -> bool:
        is_verb = found.end() == len(self._path) and not found["colon"].lower().endswith(_IDENTIFYING)
        return self._path[: found.start()].endswith("/") and (self._has_colon_parameters or not is_verb)

    def _with_names(self, pieces: list[str | PathSlot]) -> list[str | PathSlot]:
        """Names each unnamed wildcard after a declared parameter that the path does not otherwise use."""
        used = {piece.name for piece in pieces if isinstance(piece, PathSlot)} | {""}
        names = [*self._declared, "path", *(f"path{number}" for number in range(2, len(pieces) + 2))]
        spare = (name for name in dict.fromkeys(names) if name not in used and f"{{{name}}}" not in self._path)
        return [one._replace(name=next(spare)) if isinstance(one, PathSlot) and not one.name else one for one in pieces]


def _slot_with_suffix(name: str, rest: str) -> PathSlot:
    """`rest` follows the name within the braces."""
    if rest in ("", "?", "..."):
        return PathSlot(name, is_wildcard=rest == "...", is_optional=rest == "?")
    if rest.startswith("<"):
        return _slot_with_pattern(name, rest[1:].rpartition(">")[0])
    if rest.startswith("="):  # a gRPC resource name, or an ASP.NET default value
        if "*" not in rest and "/" not in rest:
            return PathSlot(name, is_optional=True)
        parts = ({"*": "[^/]+", "**": ".+"}.get(part, part.replace(".", r"\.")) for part in rest[1:].split("/"))
        return _slot_with_pattern(name, "/".join(parts))
    constraint = rest[1:].strip()
    if _CONSTRAINTS.fullmatch(constraint.removesuffix("?")):
        return _slot_with_constraints(name, constraint.removesuffix("?"))._replace(is_optional=constraint.endswith("?"))
    if constraint.startswith("regex(") and constraint.endswith(")"):
        constraint = re.sub(r"([{}\[\]])\1", r"\1", constraint[6:-1])
    return _slot_with_pattern(name, constraint)


def _slot_with_constraints(name: str, constraints: str) -> PathSlot:
    kind = re.split("[:(]", constraints)[0].lower()
    return PathSlot(name, _PATTERNS.get(kind, ""), _TYPES.get(kind, "string"), is_wildcard=kind == "path")


def _slot_with_pattern(name: str, pattern: str) -> PathSlot:
    pattern = pattern.removeprefix("^").removesuffix("$")
    if _ANY_TEXT.fullmatch(pattern):
        return PathSlot(name, is_wildcard=True)
    spans = "/" in re.sub(r"\[\^[^\]]*\]", "", pattern)
    return PathSlot(name, "" if pattern in ("[^/]+", "[^/]*") else pattern, is_wildcard=spans)
