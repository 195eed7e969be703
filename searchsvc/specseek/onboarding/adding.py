"""Implements `specseek add`: from a spec to a working, authenticated read."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

import msgspec

from specseek.errors import ConflictError, InputError
from specseek.gateway import is_secret_name
from specseek.index import Effect, Index, IndexPlace, Progress, build_index, check_name, configured_sources
from specseek.onboarding.config_entry import with_entry, write_entry
from specseek.onboarding.policy import review_policy
from specseek.onboarding.spec_access import Failure, holds_secret, reach_spec
from specseek.onboarding.suggestions import Suggestion
from specseek.onboarding.trial import Trial, simplest_reads, try_reads
from specseek.settings import ApiSettings, Config, Policy, config_path, parse_config, read_tables, with_types
from specseek.spec import (
    Flaw,
    SecurityScheme,
    Source,
    Spec,
    as_source,
    idle_actions,
    is_url,
    origin_of,
    server_urls,
    shown_location,
)

_VARIABLE = re.compile(r"[A-Z][A-Z0-9]{0,14}(?:_[A-Z0-9]{0,15})*")  # short upper-case words, unlike a real secret
_PREFIX_IN_PROSE = re.compile(r"""["'`]([A-Za-z-]{3,12}) ?["'`]|\b(bearer|token|key|bot) [<{\[$]|\b(bearer)\b""", re.I)
_PLACES = {"type", "header", "query", "cookie", "username", "client_id"}


class Added(msgspec.Struct, frozen=True):
    name: str
    operations: int
    warnings: int  # flaws of the spec itself
    idle_actions: tuple[Flaw, ...]  # of its overlays
    config: str
    entry: dict[str, Any]
    trial: Trial | None  # None: not asked for, or the API has no read that needs no id
    counts: dict[Effect, dict[Policy, int]]  # of its operations, by effect and by the operator's policy
    suggestions: list[Suggestion]  # `add` does not write these by itself


def add_api(
    name: str,
    source: str,
    settings: dict[str, Any],
    *,
    index: IndexPlace = None,
    config_file: Path | None = None,
    read: str | bool = True,
    replace: bool = False,
    progress: Callable[[Progress], None] | None = None,
) -> Added:
    """`settings` are keys of `[apis.NAME]`. `read` is the path to try, or whether to choose one.

    The config is written once the spec has loaded, and stays even if the read fails. The index changes after it, so
    that a running service never has the API without its settings.
    """
    path, given = config_path(config_file), as_source(source)
    _refuse_secrets(given, settings)
    overlays = [as_source(place).location for place in settings.get("overlays", ())]
    settings = settings | ({"overlays": overlays} if overlays else {})
    _check_options(settings)
    if Path(given.location).is_dir():
        raise InputError("bad_source", f"{given.location} is a folder.", "Name the spec's root file.")
    tables = read_tables(path) if path.exists() else {}
    known = {api: record.source for api, record in Index.open(index).apis.items()}
    config, kept = parse_config(tables, path), tables.get("apis", {}).get(name, {})
    before = (known | configured_sources(config, every=True)).get(check_name(name))
    if before and before.location != given.location:
        _check_replacing(name, before, given, config, settings, replace=replace)

    def config_with(entry: dict[str, Any]) -> Config:
        return parse_config(with_entry(tables, name, entry), path)

    entry = {"spec": given.location, **settings} | ({"auto_index": True} if "auto_index" in kept else {})
    if before and before.location == given.location and "spec" in kept:
        entry["spec"] = kept["spec"]  # keep the user's spelling
    base_url: str | None = settings.get("base_url") or config.api(name).base_url

    def index_with(fetching: dict[str, Any]) -> Failure | None:
        draft = config_with({key: value for key, value in (entry | fetching).items() if key != "auth"})
        sources = {name: configured_sources(draft)[name]}

        def guard(_name: str, spec: Spec, _record: object) -> None:
            write_entry(path, name, _entries(entry | fetching, spec, base_url)[0])

        report = build_index(sources, index, config=draft, progress=progress, accept_origins=replace, guard=guard)
        return Failure(sources[name], report.failed[0].error) if report.failed else None

    auth = None if "spec_auth" in settings else settings.get("auth", kept.get("auth"))
    entry |= reach_spec(name, index_with, _ways(auth, [], "") if isinstance(auth, dict) else [], base_url)
    current = Index.open(index)
    spec = current.spec(name)
    entries = _entries(entry, spec, base_url)
    write_entry(path, name, entries[0])  # `guard` is not called for an unchanged spec
    reads = [{"path": read}] if isinstance(read, str) else simplest_reads(spec) if read else []
    chosen, trial = try_reads(reads, list(map(config_with, entries)), current, name)
    if chosen:
        write_entry(path, name, entries[chosen])
    entry = entries[chosen]
    idle, review = idle_actions(spec.info), review_policy(current, config_with(entry), name)
    flaws = len(spec.info.warnings) - len(idle)
    return Added(name, len(spec.operations), flaws, idle, str(path), entry, trial, review.counts, review.suggestions)


def _entries(entry: dict[str, Any], spec: Spec, base_url: str | None) -> list[dict[str, Any]]:
    """One config entry for each way in which the credential may be sent."""
    if "auth" not in entry:
        return [entry]
    base_url = base_url or next(iter(server_urls(spec.info.servers, spec.info.source)), "")
    return [entry | {"auth": auth} for auth in _ways(entry["auth"], _schemes_in_use(spec), base_url)]


def _check_replacing(
    name: str, before: Source, after: Source, config: Config, given: dict[str, Any], *, replace: bool
) -> None:
    if not replace:
        reason = f"The name {name} is already used for {shown_location(before.location)}."
        raise ConflictError("name_collision", reason, "Choose another name, or add --replace.")
    # The other spec may belong to another vendor, who must not get this API's secrets without consent.
    kept = config.api(name)
    api_moves = kept.base_url is None or given.get("base_url", kept.base_url) != kept.base_url
    spec_moves = not is_url(after.location) or origin_of(after.location) != origin_of(before.location)
    goes_elsewhere = {"auth": api_moves and kept.auth, "spec_auth": spec_moves and kept.spec_auth}
    for key in (key for key, moves in goes_elsewhere.items() if moves and key not in given):
        option = f"--{key.replace('_', '-')}-env"
        reason = f"[apis.{name}] has `{key}`, whose secret would be sent to the new spec's server."
        raise ConflictError("name_collision", reason, f"Name the secret again, as with {option}, or remove that line.")
    for role in (role for role, settings in config.roles.items() if api_moves and settings.auth.get(name)):
        reason = f"[roles.{role}] has `auth` for {name}, whose secret would be sent to the new spec's server."
        raise ConflictError("name_collision", reason, f"Set base_url under [apis.{name}] first, or remove that line.")


def _refuse_secrets(source: Source, settings: dict[str, Any]) -> None:
    """No message repeats what was given, since it may be the secret."""
    if source.login or any(map(holds_secret, [source.location, *settings.get("overlays", ())])):
        reason = "The URL holds a login or a key, which would be stored in the config."
        raise InputError("secret_given", reason, "Leave it out, and name a variable with --spec-auth-env.")
    for auth in (settings.get("auth", {}), settings.get("spec_auth", {})):
        variable, file = auth.get("env"), auth.get("file")
        if variable and variable not in os.environ and not _VARIABLE.fullmatch(variable):
            reason = "An option that takes a variable's name was given something else, perhaps the secret itself."
            raise InputError("secret_given", reason, "Export the secret, and give the name: --auth-env MY_TOKEN.")
        if file and not os.path.isfile(file):  # noqa: PTH113 - Path.is_file raises on a very long name
            raise InputError("secret_given", "--auth-file names no file.", "Put the secret in a file, and name that.")
        secret = os.environ.get(variable or "", "")
        if re.search(r"\s\S{8}|\S{25}", auth.get("prefix", "")) or (len(secret) >= 8 and secret in str(auth)):
            reason = "An option that is stored in the config seems to hold the secret."
            raise InputError("secret_given", reason, "Give the secret only through --auth-env or --auth-file.")


def _check_options(settings: dict[str, Any]) -> None:
    if auth := settings.get("auth"):
        if len(auth.keys() & {"env", "file"}) != 1 and not _finds_its_secret(auth):
            raise InputError("usage", "The options do not say where the secret is.", "Give --auth-env or --auth-file.")
        settings = settings | {"auth": with_types(_ways(auth, [], "")[0])}
    try:
        msgspec.convert(settings, ApiSettings)
    except msgspec.ValidationError as error:
        raise InputError("usage", f"{str(error).partition(' - at ')[0]}.", "Add --help to see the options.") from None


def _finds_its_secret(auth: dict[str, Any]) -> bool:
    return with_types(auth)["type"] in ("aws", "command")


def _schemes_in_use(spec: Spec) -> list[SecurityScheme]:
    """The schemes that need only one secret, with the most likely one first."""
    used = {name for operation in spec.operations for way in operation.security for name in way}

    def rank(named: tuple[str, SecurityScheme]) -> tuple[bool, int]:
        name, scheme = named
        is_key = is_secret_name(scheme.name) or "key" in scheme.name.lower()
        order = [
            scheme.scheme == "bearer" or (scheme.location == "header" and scheme.name.lower() == "authorization"),
            scheme.location == "header" and is_key,
            scheme.location == "query" and is_key,
            scheme.type in ("oauth2", "openIdConnect"),
            scheme.scheme == "basic",
            True,
        ]
        return name not in used, order.index(True)

    return [scheme for _, scheme in sorted(spec.info.security_schemes.items(), key=rank) if not scheme.signed]


def _ways(auth: dict[str, Any], schemes: list[SecurityScheme], base_url: str) -> list[dict[str, Any]]:
    """Completes `auth` from the spec. Returns several candidates if the spec does not give the header's prefix."""
    if _finds_its_secret(auth):
        return [auth]
    if "client_id" in auth and "token_url" not in auth:
        named = [urljoin(base_url + "/", scheme.token_url) for scheme in schemes if scheme.token_url]
        return [auth | {"token_url": named[0]} if named and is_url(named[0]) else auth]
    scheme = schemes[0] if schemes else SecurityScheme("http", "bearer")
    if not _PLACES & auth.keys():
        if scheme.type == "apiKey" and scheme.name and scheme.location in _PLACES:
            auth = auth | {scheme.location: scheme.name}
        elif "prefix" in auth:
            auth = auth | {"header": "Authorization"}
        else:
            auth = auth | {"type": "basic" if scheme.scheme == "basic" else "bearer"}
    if "prefix" in auth or auth.get("header", "").lower() != "authorization":
        return [auth]
    said = _PREFIX_IN_PROSE.findall(scheme.description.replace("Authorization", ""))
    prefixes = [*("".join(words) + " " for words in said[:1]), "Bearer ", "", "Token "]
    return [auth | ({"prefix": prefix} if prefix else {}) for prefix in dict.fromkeys(prefixes)]
