"""Finds the specs that a documentation page shows (Swagger UI, Redoc, knife4j and others). It runs no script."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from html.parser import HTMLParser
from typing import Any
from urllib.parse import parse_qsl, urljoin, urlsplit

from specseek.errors import SpecseekError
from specseek.settings import decode_text
from specseek.spec.fetching import Fetcher
from specseek.spec.model import Source
from specseek.spec.raw import sequence, table, text
from specseek.spec.urls import is_url, origin_of

_SPEC_ATTRIBUTES = ("spec-url", "specurl", "apidescriptionurl", "data-url", "data-source")
_SPRING = re.compile(r"knife4j|springfox|swagger-bootstrap-ui|webjars/js/app", re.IGNORECASE)
_VIEWER = re.compile(rf"swagger|redoc|rapi-?doc|api-reference|elements-api|{_SPRING.pattern}", re.IGNORECASE)
_SETUP_SCRIPT = re.compile(r"(?:init(?:ializer)?|config|index)\.js$")
_SETTING = re.compile(
    r"""(?:\b(?P<key>url|configUrl|spec_?[uU]rl|swaggerUrl)\\?["']?\s*[:=]|Redoc\.init\()\s*"""
    r"""(?:(?:window\.)?location\.origin\s*\+\s*)?\\?(?P<quote>["'`])(?P<value>[^"'`\n{}]{1,2000}?)\\?(?P=quote)"""
)
_EMBEDDED_SPEC = re.compile(r"""["']swaggerDoc["']\s*:""")
_SAMPLE_HOST = "petstore.swagger.io"  # Swagger UI's default URL, which springdoc does not remove
_MAX_FILES = 4  # the most scripts, and the most lists of specs, to fetch


def specs_shown_by(source: Source) -> list[str]:
    """Empty if the source is not such a page. It fetches the page, and a few files from the same origin."""
    with closing(Fetcher(source)) as fetcher, suppress(SpecseekError, ValueError):
        fetched = fetcher.get(source.location)
        page = _DocPage(fetcher, fetched.base, _text_of(fetched.content))
        return [url for url in dict.fromkeys(page.specs()) if urlsplit(url).hostname != _SAMPLE_HOST]
    return []


class _DocPage(HTMLParser):
    def __init__(self, fetcher: Fetcher, location: str, html: str) -> None:
        super().__init__()
        self._fetcher, self._location, self._html = fetcher, location, html
        self._base = location
        self._attributes: list[str] = []
        self._scripts: list[str] = []
        self._inline: list[str] = []
        with suppress(AssertionError):  # the parser raises this on some broken markup
            self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: value or "" for name, value in attrs}
        if tag == "base":
            self._base = self._resolved(values.get("href", ""))
        elif tag == "script" and _SETUP_SCRIPT.search(values.get("src", "").partition("?")[0]):
            self._scripts.append(values["src"])
        if _VIEWER.search(f"{tag} {values.get('id', '')}"):
            self._attributes += filter(None, map(values.get, _SPEC_ATTRIBUTES))

    def handle_data(self, data: str) -> None:
        if self.lasttag == "script":
            self._inline.append(data)

    def specs(self) -> list[str]:
        if self._location.endswith(("/swagger-config", "/swagger-resources")):
            return list(self._in_spec_list(self._html))
        if not _VIEWER.search(self._html):
            return []
        places = (
            self._in_settings(parse_qsl(urlsplit(self._location).query)),
            map(self._resolved, self._attributes),
            self._in_scripts(self._inline),
            self._in_scripts(self._fetched(script) for script in self._scripts[:_MAX_FILES]),
            self._from_spring(),
        )
        return next(filter(None, map(list, places)), [])

    def _in_scripts(self, scripts: Iterable[str]) -> Iterator[str]:
        for script in scripts:
            if _EMBEDDED_SPEC.search(script):
                # The script embeds the spec, so its `url` keys belong to that spec. NestJS also serves the spec at
                # `PAGE-json`.
                json_url = self._location.partition("?")[0].removesuffix("index.html").rstrip("/") + "-json"
                if "paths" in table(_parsed(self._fetched(json_url))):
                    yield json_url
            else:
                code = re.sub(r"(?m)^\s*//.*", "", script)
                settings = ((found["key"] or "url", _unescaped(found)) for found in _SETTING.finditer(code))
                yield from self._in_settings(settings)

    def _in_settings(self, settings: Iterable[tuple[str, str]]) -> Iterator[str]:
        lists = 0
        for key, value in settings:
            if key == "configUrl" and (lists := lists + 1) <= _MAX_FILES:
                yield from self._in_spec_list(self._fetched(value))
            elif key.lower().replace("_", "") in ("url", "specurl", "swaggerurl") and _SAMPLE_HOST not in value:
                yield self._resolved(value)

    def _from_spring(self) -> Iterator[str]:
        """knife4j and Springfox pages name no spec. They request a list of specs from the application."""
        if _SPRING.search(self._html):
            root = re.sub(r"/swagger-ui/$", "/", self._resolved("."))
            for place in ("v3/api-docs/swagger-config", "swagger-resources"):
                if listed := list(self._in_spec_list(self._fetched(root + place), root)):
                    yield from listed
                    return

    def _in_spec_list(self, document: str, root: str = "") -> Iterator[str]:
        """The URLs in Swagger UI's config or Springfox's list. Springfox's are relative to the application's root."""
        data = _parsed(document)
        if isinstance(data, list):
            root = root or self._resolved(".")
            paths = (text(table(group).get("url") or table(group).get("location")) for group in data)
            yield from (urljoin(root, path.lstrip("/")) for path in paths if path)
        else:
            groups = sequence(table(data).get("urls")) or [data]
            yield from (self._resolved(url) for group in groups if (url := text(table(group).get("url"))))

    def _resolved(self, url: str) -> str:
        return urljoin(self._base, url.strip()) if is_url(self._base) else url

    def _fetched(self, url: str) -> str:
        def is_same_origin(place: str) -> bool:
            return is_url(place) and origin_of(place) == origin_of(self._location)

        with suppress(SpecseekError):
            if is_same_origin(url := self._resolved(url)):
                return _text_of(self._fetcher.get(url, may_reach=is_same_origin).content)
        return ""


def _text_of(content: bytes) -> str:
    return decode_text(content, "replace")


def _parsed(document: str) -> Any:
    try:
        return json.loads(document)
    except (ValueError, RecursionError):
        return None


def _unescaped(setting: re.Match[str]) -> str:
    """Page templates escape a slash as `\\/`, and a hyphen as `\\u002D`."""
    return text(_parsed(f'"{setting["value"]}"')) or setting["value"]
