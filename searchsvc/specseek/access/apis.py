"""An API of the index, together with its table of the config."""

import re
from functools import cached_property
from urllib.parse import urlsplit

from specseek.index import Index
from specseek.settings import ApiSettings
from specseek.snippets import words_of
from specseek.spec import Parameter, Spec, server_urls

_RESOURCE_NAME = re.compile(r"(?<![\w/.:-])[A-Za-z]{2,40}/[{*\[<]")
_PATH_WORDS = frozenset({"branch", "dir", "directory", "filename", "filepath", "folder", "path", "ref"})


class ConfiguredApi:
    """An operation is named by its position, `at`, so that it is decoded only where its card does not say enough."""

    def __init__(self, index: Index, name: str, settings: ApiSettings) -> None:
        self.name, self.settings = name, settings
        self.record, self.segment = index.apis[name], index.segment(name)

    @cached_property
    def spec(self) -> Spec:
        return self.segment.spec

    @cached_property
    def routes(self) -> list[tuple[str, str]]:
        return [(card.method, card.path) for card in self.segment.cards]

    def base_urls(self, at: int | None = None) -> list[str]:
        if self.settings.base_url:
            return [self.settings.base_url.rstrip("/")]
        return server_urls((self.spec.info if at is None else self.spec.operations[at]).servers, self.record.source)

    def base_paths(self, at: int | None = None) -> set[str]:
        """The empty one is always among them."""
        return {"", *(urlsplit(url).path.rstrip("/") for url in self.base_urls(at))}

    def path_parameter(self, at: int, name: str) -> Parameter | None:
        parameters = self.spec.operations[at].parameters
        return next((one for one in parameters if one.location == "path" and one.name == name), None)


def may_hold_slashes(parameter: Parameter | None) -> bool:
    return bool(parameter and (spans_segments(parameter) or _PATH_WORDS.intersection(words_of(parameter.name)[-1:])))


def spans_segments(parameter: Parameter) -> bool:
    """As `{proxy+}` does, and a resource name that is described as `projects/{project}/topics/{topic}`."""
    marked = parameter.allow_reserved or parameter.name != parameter.name.strip("+*")
    return marked or bool(_RESOURCE_NAME.search(f"{parameter.description[:1000]} {parameter.schema.pattern}"))
