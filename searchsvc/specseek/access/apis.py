"""An API of the index, together with its table of the config."""

from functools import cached_property, lru_cache
from urllib.parse import urlsplit

from specseek.index import Index, Segment, why_it_seems_to_read
from specseek.settings import ApiSettings
from specseek.snippets import words_of
from specseek.spec import TEMPLATE, Operation, Parameter, Spec, is_plain_path, respell, server_urls, spans_segments

_PATH_WORDS = frozenset({"branch", "dir", "directory", "filename", "filepath", "folder", "path", "ref"})


class ConfiguredApi:
    """Methods take an operation's position, `at`, so that the operation is decoded only if its card is not enough."""

    def __init__(self, index: Index, name: str, settings: ApiSettings) -> None:
        self.name, self.settings = name, settings
        self.record, self.segment = index.apis[name], index.segment(name)
        self._seems_to_read: dict[str, str] = {}

    @cached_property
    def spec(self) -> Spec:
        return self.segment.spec

    @cached_property
    def routes(self) -> list[tuple[str, str]]:
        """Each operation's method and its path with `{name}` parameters.

        Its card has the path as the spec writes it.
        """
        return [(card.method, self.segment.template(at)) for at, card in enumerate(self.segment.cards)]

    @cached_property
    def respelt(self) -> dict[str, str]:
        """Maps each path in a framework's syntax, such as `/users/:id`, to its plain template, `/users/{id}`."""
        return _respelt(self.segment)[0]

    def as_template(self, text: str) -> str:
        """Converts the path of a rule or a call from this spec's parameter syntax to `{name}`."""
        return text if is_plain_path(text) else respell(text, _respelt(self.segment)[1]).template

    def base_urls(self, at: int | None = None) -> list[str]:
        if self.settings.base_url:
            return [self.settings.base_url.rstrip("/")]
        return server_urls((self.spec.info if at is None else self.spec.operations[at]).servers, self.record.source)

    def base_paths(self, at: int | None = None) -> set[str]:
        """The paths of the base URLs, and always the empty path."""
        return {"", *(urlsplit(url).path.rstrip("/") for url in self.base_urls(at))}

    def why_it_seems_to_read(self, operation: Operation) -> str:
        """For a POST that looks like a read. This is only advice: no decision depends on it."""
        if operation.route not in self._seems_to_read:
            self._seems_to_read[operation.route] = why_it_seems_to_read(operation, self.spec.schemas)
        return self._seems_to_read[operation.route]

    def path_parameter(self, at: int, name: str) -> Parameter | None:
        parameters = self.spec.operations[at].parameters
        return next((one for one in parameters if one.location == "path" and one.name == name), None)


@lru_cache(maxsize=96)
def _respelt(segment: Segment) -> tuple[dict[str, str], frozenset[str]]:
    """Returns the map for `respelt`, and the names of the parameters in those paths."""
    paths = ((card.path, segment.template(at)) for at, card in enumerate(segment.cards))
    respelt = {path: template for path, template in paths if path != template}
    return respelt, frozenset(name for template in respelt.values() for name in TEMPLATE.findall(template))


def may_hold_slashes(parameter: Parameter | None) -> bool:
    if parameter is None:
        return False
    is_any_text = parameter.schema.pattern == ".+"  # as gRPC gateways write `{name=**}`
    return is_any_text or spans_segments(parameter) or not _PATH_WORDS.isdisjoint(words_of(parameter.name)[-1:])
