"""Finds the operations that a server may route a concrete path to."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from specseek.gateway.endpoints import Endpoint, IndexedApi
from specseek.gateway.validation import fits_as_text
from specseek.snippets import matches_whole
from specseek.spec import TEMPLATE, Parameter, spans_segments


class Candidate(NamedTuple):
    endpoint: Endpoint
    values: dict[str, str]  # the path's parameters, decoded. An omitted one is empty


class _Mismatch(NamedTuple):
    """Why a server would not choose a candidate. The most severe comes first."""

    breaks_schema: bool
    breaks_pattern: bool  # some part of a value may still match
    lacks_query: bool
    is_wildcard: bool


def candidates_for(
    api: IndexedApi,
    method: str,
    paths: Sequence[str],
    suffix: str = "",
    query_names: Callable[[], Collection[str]] = tuple,
    preferred: Endpoint | None = None,
) -> tuple[str, list[Candidate]]:
    """The first of `paths` that matches, with its operation, followed by any operations that match equally well."""
    refused: tuple[str, list[Candidate]] = "", []
    for search in (api.matcher.exact, api.spanning_matches, api.shortened_matches):
        for path in paths:
            for tied in search(method, path + suffix):
                found = [Candidate(api.endpoint(match.position), match.values) for match in tied]
                if len(found) > 1 and not TEMPLATE.search(path):
                    found = _best_of(found, query_names(), preferred)
                if not _is_routed_elsewhere(found[0]):
                    return path, _shortened_in_place_of(found[0], path + suffix) or found
                refused = refused if refused[1] else (path, found)
    return refused


def _shortened_in_place_of(candidate: Candidate, path: str) -> list[Candidate]:
    """Prefers a specific route to a wildcard: `/pages` matches `/pages/:id?` rather than `/**`."""
    endpoint, api = candidate.endpoint, candidate.endpoint.api
    if not any(parameter.is_wildcard for parameter in endpoint.declared["path"].values()):
        return []
    start = len(endpoint.operation.template.partition("{")[0])
    tied = next(api.shortened_matches(endpoint.operation.method, path), [])
    found = (Candidate(api.endpoint(match.position), match.values) for match in tied)
    return [one for one in found if len(one.endpoint.operation.template.partition("{")[0]) > start]


def _is_routed_elsewhere(candidate: Candidate) -> bool:
    """Whether a value fails a pattern that the server's router uses.

    The router uses patterns in the path itself, and those of resource names. Other patterns are validated after
    routing.
    """
    operation, declared = candidate.endpoint.operation, candidate.endpoint.declared["path"]
    return any(
        (parameter := declared.get(name))
        and parameter.schema.pattern
        and (operation.plain_path or spans_segments(parameter))
        and not (TEMPLATE.fullmatch(text) or _matches_whole(parameter, text))
        for name, text in candidate.values.items()
    )


def _best_of(tied: list[Candidate], query_names: Collection[str], preferred: Endpoint | None) -> list[Candidate]:
    """Chooses among templates that differ only in their parameters, such as `/v1/{hive}` and `/v1/{bee}`."""
    mismatches = [_mismatch(candidate, query_names) for candidate in tied]
    best = [candidate for candidate, mismatch in zip(tied, mismatches, strict=True) if mismatch == min(mismatches)]

    def rank(candidate: Candidate) -> tuple[int, bool, int]:
        declared, schemas = candidate.endpoint.declared, candidate.endpoint.api.schemas
        unknown = sum(name not in declared["query"] for name in query_names)
        shapes = [schemas.resolve(parameter.schema) for parameter in declared["path"].values()]
        narrow = sum(bool(shape.pattern or shape.enum or "integer" in shape.types) for shape in shapes)
        return unknown, candidate.endpoint is not preferred, -narrow

    return sorted(best, key=rank)


def _mismatch(candidate: Candidate, query_names: Collection[str]) -> _Mismatch:
    endpoint, declared = candidate.endpoint, candidate.endpoint.declared["path"]
    given = [(declared[name], text) for name, text in candidate.values.items() if name in declared and text]
    return _Mismatch(
        not all(fits_as_text(endpoint.api, parameter, text) for parameter, text in given),
        not all(_matches_whole(parameter, text) for parameter, text in given),
        any(one.location == "query" and one.required and one.name not in query_names for one in endpoint.own),
        any(parameter.is_wildcard and not parameter.schema.pattern for parameter in declared.values()),
    )


def _matches_whole(parameter: Parameter, text: str) -> bool:
    pattern = parameter.schema.pattern
    return not (pattern and text) or matches_whole(pattern, text)
