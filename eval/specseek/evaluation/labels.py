"""Validates labels against an index, so that a wrong label is never scored as a miss."""

from collections.abc import Sequence
from functools import cache

from msgspec.structs import replace

from specseek.errors import InputError, nearest
from specseek.index import Index
from specseek.labels import Label, LabelledQuery

_FAULTS_SHOWN = 10


def check_labels(queries: Sequence[LabelledQuery], index: Index) -> list[LabelledQuery]:
    """Fills in the API of each label. A label without an API matches its operation in any API in scope."""

    @cache
    def routes(api: str) -> set[tuple[str, str]]:
        return set(index.routes(api))

    def resolved(label: Label, scope: Sequence[str]) -> list[Label]:
        apis = [label.api] if label.api else scope or list(index.apis)
        for api in apis:
            _check_api(api, index)
        if scope and label.api not in ("", *scope):
            raise _Fault(f"{label} is outside the query's scope ({', '.join(scope)})")
        if found := [replace(label, api=api) for api in apis if (label.method, label.path) in routes(api)]:
            return found
        known = {f"{method} {path}": api for api in apis for method, path in sorted(routes(api))}
        close = [f"{known[route]} {route}" for route in nearest(f"{label.method} {label.path}", known, 1)]
        raise _Fault(f"{str(label)[:300]} is not in the index" + "".join(f"; the nearest is {each}" for each in close))

    checked: list[LabelledQuery] = []
    faults: list[str] = []
    for query in queries:
        try:
            for api in query.scope:
                _check_api(api, index)
            steps = ([each for label in step for each in resolved(label, query.scope)] for step in query.needs)
            checked.append(replace(query, needs=tuple(tuple(dict.fromkeys(step)) for step in steps)))
        except _Fault as fault:
            faults.append(f"{query.place}: {fault}.")
            if len(faults) == _FAULTS_SHOWN:
                faults.append("The lines after that were not checked.")
                break
    if faults:
        action = "Spell each path as the spec does, without its base path; or index the missing API, or give --specs."
        raise InputError("unknown_label", "\n".join(faults), action)
    return checked


class _Fault(Exception):
    pass


def _check_api(api: str, index: Index) -> None:
    if api not in index.apis:
        close = "".join(f"; the nearest is {name}" for name in nearest(api, index.apis, 1))
        raise _Fault(f"the index has no API named {api[:100]!r}{close}")
