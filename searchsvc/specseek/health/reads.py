"""Which operations the live check may call, and what it sends besides the values in the path."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from specseek.access import ConfiguredApi, Permissions, Pinned, local_operator
from specseek.health.identifiers import Identifiers, is_identifier
from specseek.index import Index, assess_all
from specseek.settings import Config, listed
from specseek.snippets import Values, example_request, own_parameters
from specseek.spec import TEMPLATE, Operation, Schema, Spec, text_of

_ARGUMENT_PLACES = {"query": "query", "header": "headers", "cookie": "cookies"}


class Read(NamedTuple):
    operation: Operation
    objection: str  # why it must not be called; empty if it may be


def reads_of(index: Index, api: str, config: Config) -> list[Read]:
    """Each GET and QUERY, and each POST that a rule marks as a read. Those with the fewest inputs come first."""
    spec = index.spec(api)
    named = _named_posts(index, api, config)
    marked = named | _marked_posts(index, api, config)
    operations = [each for each in spec.operations if each.method in ("GET", "QUERY") or each.route in marked]
    operations.sort(
        key=lambda each: (each.template.count("{"), _needs_input(each, spec), each.template.rstrip("/").count("/"))
    )
    return [Read(each, _objection(each, spec, is_named=each.route in named)) for each in operations]


def _posts(index: Index, api: str) -> dict[int, Operation]:
    return {at: each for at, each in enumerate(index.spec(api).operations) if each.method == "POST"}


def _named_posts(index: Index, api: str, config: Config) -> set[str]:
    """The POSTs that a rule without `*` marks as reads, for at least some values of their path parameters."""
    exact = tuple(rule for rule in config.rules if rule.path and "*" not in "".join(listed(rule.path)))
    permissions, posts = Permissions(replace(config, rules=exact), local_operator()), _posts(index, api)
    return {each.route for at, each in posts.items() if permissions.for_operation(index, api, at).effect == "read"}


def _marked_posts(index: Index, api: str, config: Config) -> set[str]:
    """The POSTs that are reads for all path values. `*/filter` matches `/things/{name}` for only one name."""
    permissions, configured = Permissions(config, local_operator()), ConfiguredApi(index, api, config.api(api))
    pins, marked = permissions.pins(api), set()
    for at, operation in _posts(index, api).items():
        names = TEMPLATE.findall(operation.template)
        values = {name: text_of(pin) for name in names if (pin := pins.get(name)) is not None}
        if permissions.for_request(configured, at, values, ()).effect == "read":
            marked.add(operation.route)
    return marked


def _objection(operation: Operation, spec: Spec, *, is_named: bool) -> str:
    if operation.success and any("event-stream" in each.media_type for each in operation.success.contents[:1]):
        return "It returns an endless stream."
    # The user did not choose these calls, so skip any whose text looks like a write.
    wordings = [replace(operation, method="GET"), Operation("GET", operation.template)]
    sounds_like_write = any(each.effect != "read" for each in assess_all(wordings, spec.schemas))
    if operation.method != "POST":
        return f"Its name suggests that this {operation.method} changes something." if sounds_like_write else ""
    creates = any(each.status == "201" for each in operation.responses)
    if (sounds_like_write or creates) and not is_named:
        return "It looks like a write, so a rule with `*` is not enough. Give its exact path in a `read` rule."
    return ""


def _needs_input(operation: Operation, spec: Spec) -> bool:
    fields = operation.body and spec.schemas.resolve(operation.body.contents[0].schema).required
    return bool(fields) or any(each.required and each.location != "path" for each in own_parameters(operation, spec))


class Arguments:
    """Values for an operation's required inputs: ids from earlier responses if possible, or else guesses."""

    def __init__(self, spec: Spec, pinned: Pinned, identifiers: Identifiers) -> None:
        self._spec, self._pinned, self._identifiers = spec, pinned, identifiers

    def attempts(self, operation: Operation) -> Iterator[dict[str, Any]]:
        """First a minimal body, since a sample filter matches nothing. Then the sample, as some servers need it."""
        parameters = self._parameters(operation)
        if operation.method == "GET" or operation.body is None:
            yield parameters
            return
        content = operation.body.contents[0]
        least = Values(self._spec.schemas, is_lean=True).of(content.schema, "body", content.examples)
        yield parameters | {"body": self._with_ids(content.schema, least)}
        if (sample := example_request(operation, self._spec).body) not in (UNSET, least):
            yield parameters | {"body": self._with_ids(content.schema, sample)}

    def _parameters(self, operation: Operation) -> dict[str, Any]:
        arguments: dict[str, dict[str, Any]] = defaultdict(dict)
        values = Values(self._spec.schemas)
        for each in own_parameters(operation, self._spec):
            if each.required and each.location in _ARGUMENT_PLACES and self._pinned.get(each.name) is None:
                known = self._known(each.name, each.schema)
                value = values.of(each.schema, each.name, each.examples) if known is None else known
                arguments[_ARGUMENT_PLACES[each.location]][each.name] = value
        return dict(arguments)

    def _with_ids(self, schema: Schema, body: Any) -> Any:
        if not isinstance(body, dict):
            return body
        fields, known = self._spec.schemas.resolve(schema).properties or {}, {}
        for name in body:
            known[name] = self._pinned.get(name)
            if known[name] is None and name in fields and is_identifier(name):
                known[name] = self._known(name, fields[name])
        return body | {name: value for name, value in known.items() if value is not None}

    def _known(self, name: str, written: Schema) -> Any:
        schema = self._spec.schemas.resolve(written)
        item = self._spec.schemas.resolve(schema.items or schema)
        value = None if item.enum else self._identifiers.value_for(name, "integer" in item.types)
        return [value] if schema.items and value is not None else value
