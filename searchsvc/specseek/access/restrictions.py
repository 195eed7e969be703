"""Finds the restrictions in a config that match nothing: pins, `deny` and `ask` rules, and API tables.

If one nearly matches something, it is treated as a typo, and nothing is sent to that API. Otherwise it may be meant for
the future, and gets only a warning. Permissions are not checked, since a mistake in one only permits less.
"""

import functools
import re
from collections.abc import Callable, Iterator
from http import HTTPMethod
from itertools import chain, product, takewhile
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from specseek.access.apis import ConfiguredApi, may_hold_slashes
from specseek.access.near_misses import Alignment, alignments, misspelt_among, shortened_among
from specseek.access.permissions import role_names
from specseek.access.pins import loose, names_within
from specseek.access.rules import is_named, path_matches, restricts, rule_label
from specseek.errors import InputError, nearest
from specseek.index import Index, with_overlays
from specseek.settings import BUILT_IN_ROLES, Config, Rule, listed
from specseek.snippets import matches_whole
from specseek.spec import TEMPLATE, PathMatcher

_METHODS = [*HTTPMethod.__members__, "QUERY", "PURGE", "LINK", "UNLINK", "COPY", "MOVE", "LOCK", "UNLOCK", "MKCOL"]
_MANY_APIS = 20
_IF_MEANT = "If that is intended, add check = false to the rule."


class _CheckResult(NamedTuple):
    """What a condition finds in one API."""

    matches: bool = False
    near_miss: str = ""
    remark: str = ""


class _Condition(NamedTuple):
    subject: str
    apis: list[str]
    look: Callable[[ConfiguredApi], _CheckResult]
    rule: Rule | None = None


def unknown_role(config: Config) -> InputError | None:
    """A misspelt role would silently disable its rule."""
    roles = role_names(config)
    for position, rule in enumerate(config.rules, 1):
        for role in (role for role in listed(rule.role or ()) if not is_named(role, roles)):
            reason = f"{config.file}: rule {position} names the role {role!r}, which does not exist."
            return InputError("config_invalid", reason, f"Add [roles.{role}], or use one of: {', '.join(roles)}.")
    return None


def unknown_name(config: Config, index: Index) -> InputError | None:
    """If an API's name is misspelt, the API would lose its restriction, its pin, or a role's narrower credential."""
    if mistake := unknown_role(config):
        return mistake
    known = {*index.apis, *config.apis}
    unknown = [
        (label, api)
        for label, rule, _ in _restricting_rules(config, index)
        for api in listed(rule.api or ())
        if "*" not in api and api not in known and not is_named(api, known)
    ]
    for name, role in config.roles.items():
        unknown += [(f"the role {name}", api) for api in (*role.auth, *role.pin) if api not in known]
    for place, api in unknown:
        guess = "".join(f" (nearest: {found})" for found in nearest(api, known, 1))
        reason = f"In the config, {place} names the API {api!r}, which does not exist{guess}."
        return InputError("config_invalid", reason, f"The operator should fix the name, or add an [apis.{api}] table.")
    return None


def near_miss(config: Config, index: Index, api: str) -> InputError | None:
    """A typo that would leave this API without a restriction. It loads few APIs, and the message names no other API."""
    for condition in _conditions(config, index):
        if api in condition.apis and (meant := condition.look(_opened(config, index, api)).near_miss):
            others = (_opened(config, index, name) for name in condition.apis if name != api)
            if not any(condition.look(other).matches for other in others):
                return _mistake(condition, api, meant)
    return None


def config_warnings(config: Config, index: Index, *, quick: bool = False) -> list[str]:
    """With `quick`, a rule is skipped if checking it would mean loading very many APIs."""
    warnings, warned = [], []
    opened = functools.lru_cache(_MANY_APIS)(functools.partial(_opened, config, index))
    if mistake := unknown_name(config, index):
        warnings.append(f"No request is sent. {mistake}")
    for condition in _conditions(config, index):
        if (quick and len(condition.apis) > _MANY_APIS) or not (warning := _warning(condition, opened)):
            continue
        warnings.append(warning)
        warned.append(condition.rule)
    for label, rule, apis in _restricting_rules(config, index):
        is_skipped = rule in warned or (quick and len(apis) > _MANY_APIS)
        if not is_skipped and not any(_covers_some(rule, opened(name)) for name in apis):
            warnings.append(f"In the config, no operation meets all the conditions of {label}. {_IF_MEANT}")
    for role in config.roles:
        for meant in misspelt_among(role, BUILT_IN_ROLES.keys() - config.roles.keys()):
            said = f"In the config, [roles.{role}] does not apply to tokens with the role {meant}."
            warnings.append(f"{said} Fix its name, or add [roles.{meant}] if you need both.")
    return [*warnings, *_overlays_not_applied(config, index)]


def _overlays_not_applied(config: Config, index: Index) -> Iterator[str]:
    for name in (name for name in config.apis if name in index.apis):
        if (source := index.apis[name].source) != with_overlays(source, name, config):
            yield f"The overlays of {name} in the config differ from those in the index. Run `specseek index {name}`."


def _warning(condition: _Condition, opened: Callable[[str], ConfiguredApi]) -> str:
    misses = {}
    for name in condition.apis:
        if (found := condition.look(opened(name))).matches:
            return ""
        misses[name] = found
    for name, found in misses.items():
        if found.near_miss:
            return str(_mistake(condition, name, found.near_miss))
    remark = next((found.remark for found in misses.values() if found.remark), "matches nothing")
    return f"In the config, {condition.subject} {remark}. {_IF_MEANT if condition.rule else ''}".strip()


def _mistake(condition: _Condition, api: str, near_miss: str) -> InputError:
    reason = f"Nothing is sent to {api}: in the config, {condition.subject} matches nothing (nearest: {near_miss})."
    return InputError(
        "config_invalid", reason, f"The operator should fix it. {_IF_MEANT if condition.rule else ''}".strip()
    )


def _opened(config: Config, index: Index, name: str) -> ConfiguredApi:
    return ConfiguredApi(index, name, config.api(name))


def _restricting_rules(config: Config, index: Index) -> Iterator[tuple[str, Rule, list[str]]]:
    for position, rule in enumerate(config.rules, 1):
        if restricts(rule) and rule.check:
            yield rule_label(position, rule), rule, [name for name in index.apis if is_named(rule.api, [name])]


def _conditions(config: Config, index: Index) -> Iterator[_Condition]:
    def misnamed(subject: str, meant: list[str], rule: Rule | None = None) -> _Condition:
        return _Condition(subject, meant, lambda api: _CheckResult(near_miss=api.name), rule)

    for name in sorted(config.apis.keys() - index.apis.keys()):
        table, bare = config.apis[name], sorted(index.apis.keys() - config.apis.keys())
        is_particular = table.base_url or table.pin or table.overlays
        if not table.spec:
            yield misnamed(f"the table [apis.{name}]", misspelt_among(name, bare))
        elif is_particular and (inside := _indexed_from(config.locate(table.spec), bare, index)):
            yield misnamed(f"the table [apis.{name}]", inside)
    pins = [(f"[apis.{name}]", name, api.pin) for name, api in config.apis.items()]
    pins += [(f"[roles.{name}]", api, pin) for name, role in config.roles.items() for api, pin in role.pin.items()]
    for place, api, names in (entry for entry in pins if entry[1] in index.apis):
        for name in names:
            yield _Condition(f"the pin {name!r} of {place}", [api], functools.partial(_look_for_pin, name))
    for label, rule, apis in _restricting_rules(config, index):
        for name in listed(rule.api or ()):
            if not is_named(name, {*index.apis, *config.apis}):
                yield misnamed(f"the API {name!r} of {label}", misspelt_among(name, index.apis), rule)
        for key, look in (("method", _look_for_method), ("tag", _look_for_tag), ("path", _look_for_path)):
            for entry in listed(getattr(rule, key) or ()) if apis else ():
                check = functools.partial(_unless_listed, _entries_beside(config, rule, key), look, entry)
                yield _Condition(f"the {key} {entry!r} of {label}", apis, check, rule)


def _indexed_from(folder: str, names: list[str], index: Index) -> list[str]:
    """The APIs that were indexed from this folder.

    Each has its own name, so the folder's table does not apply to it.
    """
    return [name for name in names if Path(folder) in Path(index.apis[name].source.location).parents]


def _entries_beside(config: Config, rule: Rule, key: str) -> list[str]:
    """The values of `key` in this rule, and in the rules that differ from it only in `key`."""
    alike = (other for other in config.rules if replace(other, name=rule.name, **{key: getattr(rule, key)}) == rule)
    return [entry for other in alike for entry in listed(getattr(other, key) or ())]


def _unless_listed(
    entries: list[str], look: Callable[[str, ConfiguredApi], _CheckResult], entry: str, api: ConfiguredApi
) -> _CheckResult:
    """Accepts an entry whose near match is listed too, as in ["/admin", "/admin/*"]."""
    found = look(entry, api)
    return _CheckResult(matches=True) if found.near_miss and found.near_miss in entries else found


def _look_for_pin(pin: str, api: ConfiguredApi) -> _CheckResult:
    names: dict[str, bool] = {}
    for name, is_parameter in _pinnable(api):
        if loose(pin) in map(loose, [name, *names_within(name)]):
            return _CheckResult(matches=True)
        names[name] = is_parameter or names.get(name, False)
    fields = [name for name in names if loose(name) in (loose(pin.rpartition(".")[2]), f"{loose(pin)}id")]
    meant = misspelt_among(pin, names) or fields or shortened_among(pin, filter(names.get, names))
    return _CheckResult(near_miss="".join(meant[:1]))


def _pinnable(api: ConfiguredApi) -> Iterator[tuple[str, bool]]:
    """Yields each name that a request can contain, and whether it is a parameter. The cheapest come first."""
    yield from ((name, True) for _, path in api.routes for name in TEMPLATE.findall(path))
    waiting, seen = [], set()
    for operation in api.spec.operations:
        yield from ((parameter.name, True) for parameter in operation.parameters)
        waiting += [parameter.schema for parameter in operation.parameters]
        waiting += [content.schema for content in (operation.body.contents if operation.body else ())]
    for schema in waiting:
        for shape in (shape for shape in api.spec.schemas.shapes(schema) if id(shape) not in seen):
            seen.add(id(shape))
            yield from ((name, False) for name in shape.properties or ())
            inner = (*(shape.properties or {}).values(), shape.items, shape.additional)
            waiting += [each for each in inner if each and each is not True]


def _look_for_method(method: str, api: ConfiguredApi) -> _CheckResult:
    """People often list a method that the API does not use yet, so that gets no warning."""
    used = {used for used, _ in api.routes}
    if is_named(method, [*_METHODS, *used]):
        return _CheckResult(matches=True)
    if method.upper() in ("ALL", "ANY"):
        return _CheckResult(near_miss="*")
    return _CheckResult(near_miss="".join(nearest(method, used | {"POST", "PUT", "PATCH", "DELETE"}, 1)))


def _look_for_tag(tag: str, api: ConfiguredApi) -> _CheckResult:
    tags = dict.fromkeys(name for card in api.segment.cards for name in card.tags)
    if is_named(tag, tags):
        return _CheckResult(matches=True)
    return _CheckResult(near_miss="".join((misspelt_among(tag, tags) or shortened_among(tag, tags))[:1]))


def _look_for_path(pattern: str, api: ConfiguredApi) -> _CheckResult:
    pattern = api.respelt.get(pattern) or api.as_template(pattern)
    if any(path_matches(pattern, base + path, {}, True) for base in api.base_paths() for _, path in api.routes):
        return _CheckResult(matches=True)
    if _with_resource_names(api, pattern):
        return _CheckResult(matches=True)
    found = [(alignment, _is_plausible(api, at, alignment)) for at, alignment in _alignments_in(api, pattern)]
    as_written = [(alignment, is_plausible) for alignment, is_plausible in found if not alignment.is_corrected]
    corrected = [alignment for alignment, is_plausible in found if alignment.is_corrected and is_plausible]
    if costs := [alignment.cost for alignment, is_plausible in as_written if is_plausible]:
        # In /items/serach, a typo is more likely than an id.
        corrected = [
            alignment
            for alignment in corrected
            if alignment.typos and not alignment.gaps and alignment.cost <= min(costs)
        ]
    if corrected:
        best = min(corrected, key=lambda alignment: (alignment.gaps, alignment.cost, alignment.typos))
        return _CheckResult(near_miss=("/" if pattern.startswith("/") else "") + "/".join(best.segments))
    if costs or not as_written:
        return _CheckResult(matches=bool(costs))
    values = min((alignment for alignment, _ in as_written), key=lambda alignment: alignment.cost).values
    return _CheckResult(remark="matches only where " + " and ".join(f"{name} is {value!r}" for name, value in values))


def _with_resource_names(api: ConfiguredApi, pattern: str) -> set[int]:
    """The operations that a path such as `/v1/hives/*/bees/{bee}` matches through the `pattern` of `/v1/{name}`."""
    matcher = PathMatcher(api.routes)
    paths = (
        re.sub(r"\*+|\{[^{}]*\}", sample, pattern.removeprefix(base)) for base in api.base_paths() for sample in "1a"
    )

    def pattern_of(at: int, name: str) -> str:
        parameter = api.path_parameter(at, name)
        return parameter.schema.pattern if parameter and may_hold_slashes(parameter) else ""

    return {
        at
        for path, method in product(paths, {method for method, _ in api.routes})
        for at, values in chain.from_iterable(matcher.spanning(method, path, lambda *each: bool(pattern_of(*each))))
        if all(matches_whole(pattern_of(at, name), value) for name, value in values.items() if "/" in value)
    }


def _alignments_in(api: ConfiguredApi, pattern: str) -> Iterator[tuple[int, Alignment]]:
    """Yields each alignment with its operation's position. A word cannot be the value of an integer parameter."""
    bases = api.base_paths()
    columns = zip(*(path.split("/")[:-1] for _, path in api.routes), strict=False)
    prefixes = {column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)}
    prefixes |= {segment for base in bases for segment in base.split("/")}
    for at, (_, path) in enumerate(api.routes):
        for alignment in (one for base in bases for one in alignments(pattern, base + path, prefixes)):
            words = [name[1:-1] for name, value in alignment.values if re.search(r"[^\d*.-]", value)]
            declared = filter(None, (api.path_parameter(at, name) for name in words))
            if not any(api.spec.schemas.types(parameter.schema) == {"integer"} for parameter in declared):
                yield at, alignment


def _is_plausible(api: ConfiguredApi, at: int, alignment: Alignment) -> bool:
    """Requires a matching literal segment, since nearly any path matches if all its segments count as values."""
    if not alignment.values:
        return bool(alignment.words) or not (alignment.typos or alignment.gaps)
    spanning = (api.path_parameter(at, name.strip("{}")) for name, value in alignment.values if "/" in value)
    return bool(alignment.words) and not alignment.is_ambiguous and all(map(may_hold_slashes, spanning))


def _covers_some(rule: Rule, api: ConfiguredApi) -> bool:
    fitting = {at for at, card in enumerate(api.segment.cards) if is_named(rule.method, [card.method])}
    fitting = {at for at in fitting if is_named(rule.tag, api.segment.cards[at].tags)}

    def reached() -> Iterator[int]:
        if rule.path is None:
            yield from fitting
        for path in (api.respelt.get(path) or api.as_template(path) for path in listed(rule.path or ())):
            for base in api.base_paths():
                yield from (at for at in fitting if path_matches(path, base + api.routes[at][1], {}, True))
            yield from fitting & _with_resource_names(api, path)
            found = _alignments_in(api, path)
            yield from (
                at for at, one in found if at in fitting and not one.is_corrected and _is_plausible(api, at, one)
            )

    return any(rule.destructive in (None, api.segment.assessment(at).effect == "destructive") for at in reached())
