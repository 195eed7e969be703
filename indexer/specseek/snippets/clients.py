"""The example call for use outside the sandbox: as curl and as Python. Credentials come from the environment."""

import json
import re
import shlex
from typing import Any, NamedTuple
from urllib.parse import unquote

from msgspec import UNSET

from specseek.settings import ApiSettings
from specseek.snippets.credentials import HEADER_NAME, Credential, credentials_for
from specseek.snippets.examples import ExampleRequest
from specseek.snippets.text import INVISIBLE
from specseek.spec import (
    Content,
    Operation,
    Parameter,
    Schema,
    Spec,
    escaped,
    escaped_but,
    form_pairs,
    header_text,
    is_file,
    is_json,
    is_json_lines,
    is_xml,
    json_lines,
    query_pairs,
    server_urls,
    text_of,
    whole_query,
    whole_query_pairs,
    xml_text,
)

_SHELL_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_UNKNOWN_SERVER = "https://api.example.com"


class Wire(NamedTuple):
    """An example as an HTTP request."""

    method: str
    url: str
    headers: dict[str, str]
    credentials: list[Credential]
    json: Any = UNSET
    text: str | None = None
    fields: tuple[tuple[str, str], ...] = ()  # of a multipart body
    files: tuple[str, ...] = ()


def on_the_wire(call: ExampleRequest, operation: Operation, spec: Spec, settings: ApiSettings) -> Wire:
    credentials = credentials_for(operation, spec, settings.auth)
    filled = {(each.location, each.name.lower()) for each in credentials}
    declared = {(parameter.location, parameter.name): parameter for parameter in operation.parameters}

    def parameter(location: Any, name: str) -> Parameter:
        return declared.get((location, name)) or Parameter(name, location, Schema(), "form", True)

    path, _, fixed_query = call.path.partition("#")[0].partition("?")
    given = {name: value for name, value in call.query.items() if ("query", name.lower()) not in filled}
    pairs = [pair for name, value in given.items() for pair in query_pairs(parameter("query", name), value)]
    if whole := next((each for each in operation.parameters if each.location == "querystring"), None):
        pairs = whole_query_pairs(whole, whole_query(whole, given, spec.schemas))
    query = "&".join(filter(None, [fixed_query, *pairs]))
    headers = {
        name: " ".join(_visible(header_text(parameter("header", name), value)).split())
        for name, value in call.headers.items()
        if HEADER_NAME.fullmatch(name) and ("header", name.lower()) not in filled
    }
    server = (settings.base_url or _server(operation, spec)).rstrip("/")
    url = server + ("" if path.startswith("/") else "/") + path + (f"?{query}" if query else "")
    wire = Wire(call.method, url, headers, credentials)
    if operation.body is None or call.body is UNSET:
        return wire
    return _with_body(wire, operation.body.contents[0], call.body, spec)


def curl(wire: Wire) -> str:
    url = shlex.quote(wire.url)
    for number, credential in enumerate(each for each in wire.credentials if each.location == "query"):
        sign = "&" if number or "?" in wire.url else "?"
        url += _in_shell(f"{sign}{escaped(credential.name)}={escaped(credential.prefix)}", credential.variable)
    method = {"GET": "", "HEAD": " --head"}.get(wire.method, f" -X {shlex.quote(wire.method)}")
    has_body = wire.json is not UNSET or wire.text is not None or wire.fields or wire.files
    lines = [f"curl{' -X GET' if has_body and not method else method} {url}"]
    for location, name, prefix, variable, user_variable in wire.credentials:
        if location == "basic":
            login = f'"${user_variable}:${variable}"' if user_variable else _in_shell(prefix, variable)
            lines.append(f"-u {login}")
        elif location == "header":
            lines.append(f"-H {_in_shell(f'{name}: {prefix}', variable)}")
    lines += [f"-H {shlex.quote(f'{name}: {value}')}" for name, value in wire.headers.items()]
    if wire.json is not UNSET or wire.text is not None:
        lines.append(f"--data-raw {shlex.quote(_visible(_json(wire.json) if wire.text is None else wire.text))}")
    # Field names are percent-encoded, since curl treats the text after `=@` or `=<` as a file to read.
    lines += [f"--form-string {shlex.quote(f'{_field(name)}={_visible(value)}')}" for name, value in wire.fields]
    lines += [f"-F {shlex.quote(f'{_field(name)}=@FILE')}" for name in wire.files]
    return " \\\n  ".join(lines)


def python(wire: Wire) -> str:
    headers = [f"{name!r}: {value!r}" for name, value in wire.headers.items()]
    query: list[str] = []
    arguments = [repr(wire.method), repr(wire.url)]
    for credential in wire.credentials:
        if credential.location == "basic":
            arguments.append(f"auth={_login_in_python(credential)}")
        else:
            item = f"{credential.name!r}: {_in_python(credential.prefix, credential.variable)}"
            (query if credential.location == "query" else headers).append(item)
    for keyword, items in (("params", query), ("headers", headers)):
        if items:
            arguments.append(f"{keyword}={{{', '.join(items)}}}")
    if wire.json is not UNSET:
        arguments.append(f"json={wire.json!r}")
    elif wire.text is not None:
        arguments.append(f"data={wire.text!r}" + ("" if wire.text.isascii() else ".encode()"))
    elif wire.fields or wire.files:
        parts = [f"({name!r}, (None, {value!r}))" for name, value in wire.fields]
        parts += [f"({name!r}, open('FILE', 'rb'))" for name in wire.files]
        arguments.append(f"files=[{', '.join(parts)}]")
    imports = "import os\nimport requests" if wire.credentials else "import requests"
    return f"{imports}\n\nresponse = requests.request(\n" + "".join(f"    {each},\n" for each in arguments) + ")"


def _with_body(wire: Wire, content: Content, body: Any, spec: Spec) -> Wire:
    media_type = " ".join(_visible(content.media_type).split())
    if media_type.startswith("multipart/") and isinstance(body, dict):
        properties = spec.schemas.properties(content.schema)
        files = tuple(name for name in body if is_file(properties.get(name), spec.schemas))
        pairs = form_pairs(content, {name: value for name, value in body.items() if name not in files})
        fields = tuple((unquote(name), unquote(value)) for name, _, value in (pair.partition("=") for pair in pairs))
        return wire._replace(fields=fields, files=files)
    if "*" in media_type:
        media_type = "application/octet-stream" if isinstance(body, str) else "application/json"
    wire.headers["Content-Type"] = media_type
    if media_type.startswith("application/x-www-form-urlencoded") and isinstance(body, dict):
        return wire._replace(text="&".join(form_pairs(content, body)))
    if is_json_lines(media_type) and not isinstance(body, str):
        return wire._replace(text=json_lines(media_type, body if isinstance(body, list) else [body]).decode())
    if is_xml(media_type) and isinstance(body, dict | list):
        return wire._replace(text=xml_text(body, content.schema, spec.schemas))
    return wire._replace(json=body) if is_json(media_type) and body is not None else wire._replace(text=text_of(body))


def _server(operation: Operation, spec: Spec) -> str:
    urls = server_urls(operation.servers or spec.info.servers, spec.info.source)
    url = next((url for url in urls if url.startswith(("http://", "https://"))), None)
    return escaped_but(url or _UNKNOWN_SERVER + "/" + "".join(urls[:1]).lstrip("/"), "/:[]@!$&'()*+,;=").rstrip("/")


def _in_shell(prefix: str, variable: str) -> str:
    """One quoted shell word: the literal prefix, then the variable's value."""
    value = f"${variable}" if _SHELL_NAME.fullmatch(variable) else f"$(printenv {shlex.quote(variable)})"
    return '"' + re.sub(r'([$`"\\])', r"\\\1", prefix) + value + '"'


def _in_python(prefix: str, variable: str) -> str:
    return f"{prefix!r} + " * bool(prefix) + f"os.environ[{variable!r}]"


def _login_in_python(basic: Credential) -> str:
    secret = _in_python("", basic.variable)
    if basic.user_variable:
        return f"({_in_python('', basic.user_variable)}, {secret})"
    return f"({basic.prefix[:-1]!r}, {secret})" if basic.prefix else f"{secret}.partition(':')[::2]"


def _json(value: Any) -> str:
    return INVISIBLE.sub(lambda found: json.dumps(found[0])[1:-1], json.dumps(value, ensure_ascii=False))


def _visible(text: str) -> str:
    return INVISIBLE.sub("", text)


def _field(name: str) -> str:
    return escaped_but(name, "[]")
