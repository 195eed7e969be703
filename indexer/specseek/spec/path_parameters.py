"""Matches the path parameters that an operation declares with those in its path."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from specseek.spec.model import Parameter
from specseek.spec.paths import PathSlot, bare_name, read_path
from specseek.spec.schema import Schema
from specseek.spec.urls import TEMPLATE

_TEXT = Schema(types=("string",))


class FittedPath(NamedTuple):
    template: str
    parameters: list[Parameter]  # with exactly one for each `{name}` in the template
    stray: list[Parameter]  # declared as path parameters, but missing from the path


def fit_to_path(
    parameters: Sequence[Parameter], path: str, warn: Callable[[str], None], *, has_colon_parameters: bool
) -> FittedPath:
    declared = [parameter.name for parameter in parameters if parameter.location == "path"]
    template, slots, query = read_path(path, declared, has_colon_parameters=has_colon_parameters)
    in_query = {parameter.name for parameter in parameters if parameter.location == "query"}
    if "?" in template:
        template = _without_pairs(template, in_query.difference(declared))
    missing = {name.rstrip("+*"): name for name in TEMPLATE.findall(template)}
    fitted, stray = [], []
    for parameter in parameters:
        if parameter.location != "path":
            fitted.append(parameter)
        elif name := missing.pop(_name_in_path(parameter.name, missing, slots), None):
            fitted.append(_with_slot_rules(parameter, name, slots.get(name)))
        elif parameter.name in query and parameter.name not in in_query:
            fitted.append(replace(parameter, location="query", style="form", explode=True, required=False))
        else:
            stray.append(parameter)
            warn(f"The path parameter {parameter.name!r} is not in {path}, and is left out.")
    for name in missing.values():
        slot = slots.get(name, PathSlot(name))
        if name not in slots:
            warn(f"The path parameter {name!r} of {path} is not declared; it is taken as text.")
        schema = Schema(types=(slot.type,))
        fitted.append(_with_slot_rules(Parameter(name, "path", schema, "simple", False, required=True), name, slot))
    undeclared = (name for name in dict.fromkeys(query) if name not in in_query and name not in declared)
    return FittedPath(template, fitted + [Parameter(name, "query", _TEXT, "form", True) for name in undeclared], stray)


def _without_pairs(template: str, names: set[str]) -> str:
    """Removes `q={q}` from `/search?q={q}` if `q` is also declared as a query parameter."""
    start, _, query = template.partition("?")
    pairs = query.split("&")
    kept = [pair for pair in pairs if not ((found := re.fullmatch(r"(.+)=\{[^{}]+\}", pair)) and found[1] in names)]
    return f"{start}?{'&'.join(kept)}" if kept else start


def _name_in_path(name: str, missing: dict[str, str], slots: dict[str, PathSlot]) -> str:
    """The name in the path for a declared parameter. One that is declared as `*` belongs to the wildcard."""
    if name.rstrip("+*") in missing:
        return name.rstrip("+*")
    return bare_name(name) or next((each for each in missing if each in slots and slots[each].is_wildcard), "")


def _with_slot_rules(parameter: Parameter, name: str, slot: PathSlot | None) -> Parameter:
    if slot is None:
        return parameter if name == parameter.name else replace(parameter, name=name)
    whole = f"^(?:{slot.pattern})$" if "|" in slot.pattern else f"^{slot.pattern}$"
    return replace(
        parameter,
        name=name,
        schema=replace(parameter.schema, pattern=whole) if slot.pattern else parameter.schema,
        style=slot.style or parameter.style,
        required=not slot.is_optional,
        is_wildcard=slot.is_wildcard,
    )
