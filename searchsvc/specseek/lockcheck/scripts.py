"""Finds the requests in a script without running it.

It follows constants, templates, `+`, `?:`, loops over arrays, and the arguments of the script's own functions.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice, product
from typing import NamedTuple

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

from specseek.lockcheck.uses import UNKNOWN, ScriptRequest

_FUNCTIONS = ("arrow_function", "function_declaration", "function_expression", "method_definition")
_TRANSPARENT = ("parenthesized_expression", "await_expression")
_FENCE = re.compile(r"^[ \t]*```\w*[ \t]*$", re.MULTILINE)
_MOST_VALUES = 64
_MOST_STEPS = 500_000  # in one script. Past that, values count as unknown
_MOST_DEPTH = 40
_MOST_CALLERS = 4

_Bindings = Mapping[int, Node | None]  # a parameter's id -> its argument


class _Text(NamedTuple):
    text: str
    line: int = 0  # on which its last literal piece is written


def calls_in(code: str) -> list[ScriptRequest]:
    """If a request's path cannot be worked out, every string that looks like a path is returned as a guess."""
    script = _Script(_FENCE.sub("", code))
    calls = [call for request in script.requests for call in script.calls(request, {}, 0)]
    followed = {call.line for call in calls if call.is_followed}
    paths = [] if all(call.is_followed for call in calls) else script.paths()
    unfollowed = {(call.api, call.method): call for call in calls if not call.is_followed}
    guesses = [
        call._replace(path=path.text, line=path.line, is_guess=True)
        for call in unfollowed.values()
        for path in paths
        if path.line not in followed
    ]
    return list(dict.fromkeys([*calls, *guesses]))


class _Script:
    def __init__(self, code: str) -> None:
        self._tree = Parser(Language(tree_sitter_javascript.language())).parse(code.encode())
        self.requests: list[Node] = []
        self._texts: list[Node] = []
        self._callers: dict[str, list[Node]] = defaultdict(list)
        self._declared: dict[tuple[int, str], Node] = {}  # by the id of its scope, and its name
        self._assigned: dict[str, list[Node]] = defaultdict(list)
        self._appended: dict[str, list[Node]] = defaultdict(list)
        self._unbound: list[Node] = []  # the functions whose parameters the last evaluation needed
        self._parents: dict[int, Node] = {}  # by id. A node's own `parent` walks down from the root each time
        self._steps = 0
        stack = [self._tree.root_node]
        while stack:
            self._note(node := stack.pop())
            stack += reversed(node.named_children)
            self._parents.update((child.id, node) for child in node.named_children)

    def _note(self, node: Node) -> None:
        if (node.type in ("string", "template_string") or _is_sum(node)) and not _is_sum(self._parents.get(node.id)):
            self._texts.append(node)
        elif node.type == "call_expression":
            function = _field(node, "function")
            name = _source(function.child_by_field_name("property") or function)
            is_request = name == "request" and function.type == "member_expression"
            (self.requests if is_request else self._callers[name]).append(node)
        elif node.type == "assignment_expression":
            self._assigned[_source(_field(node, "left"))].append(_field(node, "right"))
        elif node.type == "augmented_assignment_expression":
            self._appended[_source(_field(node, "left"))].append(_field(node, "right"))
        elif node.type == "variable_declarator" and (scope := self._parents.get(self._parents[node.id].id)):
            self._declare(
                scope.parent if scope.type == "export_statement" and scope.parent else scope, _field(node, "name")
            )
        elif node.type == "for_in_statement":
            self._declare(node, _field(node, "left"))
        elif node.type in _FUNCTIONS:
            for parameter in _parameters(node):
                self._declare(node, parameter)

    def _declare(self, scope: Node, pattern: Node) -> None:
        stack = [pattern]
        while stack:
            node = stack.pop()
            if node.type in ("identifier", "shorthand_property_identifier_pattern"):
                self._declared[scope.id, _source(node)] = node
            elif node.type.endswith("assignment_pattern"):
                stack += node.children_by_field_name("left")
            else:
                stack += node.named_children

    def paths(self) -> list[_Text]:
        self._steps = 0
        texts = (text for node in self._texts for text in self._text(node, {}, 0))
        return [text for text in texts if re.match(rf"{UNKNOWN}?/\w", text.text)]

    def calls(self, request: Node, bound: _Bindings, depth: int) -> Iterator[ScriptRequest]:
        """A request inside a function is read once for each call of that function."""
        self._unbound = []
        options = next(iter(_arguments(request)), None)
        apis = self._apis(_field(_field(request, "function"), "object"), bound)
        found = []
        for one in self._values(options, bound, 0):
            methods = [each for node in self._member(one, "method", bound, 0) for each in self._text(node, bound, 0)]
            paths = [each for node in self._member(one, "path", bound, 0) for each in self._text(node, bound, 0)]
            for api, method, path in product(apis, methods or [_Text("GET")], paths or [_Text(UNKNOWN)]):
                verb = "" if UNKNOWN in method.text else method.text.upper()
                found.append(ScriptRequest(api, verb, path.text, path.line or request.start_point.row + 1))
        called = (each for each in self._unbound if _name_of(each) in self._callers)
        function = next(called, None) if depth < _MOST_CALLERS and self._steps < _MOST_STEPS else None
        if not (callers := self._callers.get(_name_of(function), []) if function else []):
            yield from found
        for caller in callers:
            assert function
            arguments = _arguments(caller)
            given = {
                one.id: arguments[at] if at < len(arguments) else None for at, one in enumerate(_parameters(function))
            }
            yield from self.calls(request, {**bound, **given}, depth + 1)

    def _apis(self, node: Node, bound: _Bindings) -> list[str]:
        """An empty name stands for any API."""
        names = []
        for value in self._values(node, bound, 0):
            if value and value.type == "subscript_expression" and _source(_field(value, "object")) == "apis":
                names += [
                    "" if UNKNOWN in each.text else each.text for each in self._text(_field(value, "index"), bound, 0)
                ]
            elif value and value.type == "member_expression" and _source(_field(value, "object")) == "apis":
                names.append(_source(_field(value, "property")))
            else:
                names.append(_source(value) if value and "identifier" in value.type else "")
        return names

    def _values(self, node: Node | None, bound: _Bindings, depth: int) -> list[Node | None]:
        """The expressions that `node` may stand for. None means an unknown one."""
        self._steps += 1
        if node is None or depth > _MOST_DEPTH or self._steps > _MOST_STEPS:
            return [None]
        choices: list[Node | None]
        if node.type in _TRANSPARENT:
            choices = [*node.named_children[-1:]]
        elif node.type == "ternary_expression":
            choices = [_field(node, "consequence"), _field(node, "alternative")]
        elif node.type == "binary_expression" and _source(_field(node, "operator")) in ("||", "??"):
            choices = [_field(node, "left"), _field(node, "right")]
        elif node.type == "member_expression" and _source(_field(node, "object")) != "apis":
            holders = self._values(_field(node, "object"), bound, depth + 1)
            choices = [
                each for one in holders for each in self._member(one, _source(_field(node, "property")), bound, depth)
            ]
        elif node.type in ("identifier", "shorthand_property_identifier") and (declared := self._declaration(node)):
            choices = [*self._given_to(declared, bound, depth + 1), *self._assigned.get(_source(node), ())]
        else:
            return [node]
        return [value for choice in choices for value in self._values(choice, bound, depth + 1)][:_MOST_VALUES] or [
            None
        ]

    def _declaration(self, node: Node) -> Node | None:
        name, scope = _source(node), self._parents.get(node.id)
        while scope and (scope.id, name) not in self._declared:
            scope, self._steps = self._parents.get(scope.id), self._steps + 1
        return self._declared[scope.id, name] if scope else None

    def _given_to(self, pattern: Node, bound: _Bindings, depth: int) -> list[Node | None]:
        """The values that are assigned to a name or a destructuring pattern. An empty list means undefined."""
        parent = self._parents[pattern.id]
        if pattern.id in bound and not parent.type.endswith("_pattern"):
            return [given] if (given := bound[pattern.id]) else []
        if parent.type.endswith("assignment_pattern"):
            return self._given_to(parent, bound, depth) or [_field(parent, "right")]
        if parent.type == "variable_declarator":
            return [value] if (value := parent.child_by_field_name("value")) else []
        if parent.type == "for_in_statement":
            return self._items(_field(parent, "right"), bound, depth)
        if parent.type == "object_pattern":
            name = _source(pattern.child_by_field_name("left") or pattern)
            holders = [each for one in self._given_to(parent, bound, depth) for each in self._values(one, bound, depth)]
            if any(holder and holder.type == "identifier" and _source(holder) == "apis" for holder in holders):
                return [pattern]
            return [each for holder in holders for each in self._member(holder, name, bound, depth)]
        function = parent.parent if parent.type == "formal_parameters" else parent
        if function and function.type in _FUNCTIONS:
            self._unbound.append(function)
        return [None]

    def _items(self, node: Node, bound: _Bindings, depth: int) -> list[Node | None]:
        arrays = self._values(node, bound, depth)
        return [
            item for array in arrays for item in (array.named_children if array and array.type == "array" else [None])
        ]

    def _member(self, holder: Node | None, name: str, bound: _Bindings, depth: int) -> list[Node | None]:
        """The member's possible values. An empty list means that the object has no such member."""
        if holder is None or holder.type != "object":
            return [None]
        spread: list[Node | None] = []
        for member in reversed(holder.named_children):
            if member.type == "pair" and _source(_field(member, "key")).strip("\"'") == name:
                return [*filter(None, spread), _field(member, "value")]
            if member.type == "shorthand_property_identifier" and _source(member) == name:
                return [*filter(None, spread), member]
            if member.type == "spread_element":
                others = self._values(next(iter(member.named_children), None), bound, depth + 1)
                spread += [each for other in others for each in self._member(other, name, bound, depth + 1)]
        return spread

    def _text(self, node: Node | None, bound: _Bindings, depth: int) -> list[_Text]:
        texts = []
        for value in self._values(node, bound, depth):
            if value and value.type in ("string", "template_string"):
                pieces = [self._piece(child, bound, depth + 1) for child in value.named_children]
            elif value and _is_sum(value):
                pieces = [self._text(_field(value, side), bound, depth + 1) for side in ("left", "right")]
            else:
                pieces = [[_Text(UNKNOWN)]]
            for choice in islice(product(*pieces), _MOST_VALUES):
                line = next((piece.line for piece in reversed(choice) if "/" in piece.text), 0)
                texts.append(_Text("".join(piece.text for piece in choice), line))
        appended = self._appended.get(_source(node), []) if node and "identifier" in node.type else []
        for more in appended if depth < _MOST_DEPTH and self._steps < _MOST_STEPS else ():
            ends = self._text(more, bound, depth + 1)
            texts += [_Text(text.text + end.text, end.line) for text in texts[:_MOST_VALUES] for end in ends]
        return texts[:_MOST_VALUES]

    def _piece(self, node: Node, bound: _Bindings, depth: int) -> list[_Text]:
        if node.type == "template_substitution":
            return self._text(next(iter(node.named_children), None), bound, depth)
        return [_Text(_source(node).removeprefix("\\"), node.start_point.row + 1)]


def _source(node: Node) -> str:
    return (node.text or b"").decode()


def _field(node: Node, name: str) -> Node:
    """A child of `node`. It may be missing in code with a syntax error."""
    return node.child_by_field_name(name) or node


def _is_sum(node: Node | None) -> bool:
    return node is not None and node.type == "binary_expression" and _source(_field(node, "operator")) == "+"


def _arguments(call: Node) -> list[Node]:
    return [node for node in _field(call, "arguments").named_children if node.type != "comment"]


def _parameters(function: Node) -> list[Node]:
    lone = function.child_by_field_name("parameter")
    return (
        [lone] if lone else [node for node in _field(function, "parameters").named_children if node.type != "comment"]
    )


def _name_of(function: Node) -> str:
    holder = function.parent
    name = (
        holder
        and holder.type in ("variable_declarator", "pair")
        and _field(holder, "key" if holder.type == "pair" else "name")
    )
    name = name or function.child_by_field_name("name")
    return _source(name) if name else ""
