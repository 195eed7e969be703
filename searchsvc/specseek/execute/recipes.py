"""Scripts that an operator has saved, for other scripts to call.

A recipe is a `NAME.js` file that starts with TOML in a comment, and is the body of an async function of `args`.
"""

import functools
import re
import tomllib
from pathlib import Path
from typing import Any

import jsonschema_rs
import msgspec

from specseek.errors import InputError, NotFoundError, nearest
from specseek.index import file_stamp
from specseek.settings import Config, read_text

_HEADER = re.compile(r"\s*/\*---[ \t]*\n(.*?)^[ \t]*---\*/", re.DOTALL | re.MULTILINE)


class Recipe(msgspec.Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON Schema of the one argument
    apis: tuple[str, ...]
    code: str

    @property
    def usage(self) -> str:
        """One line for a tool's description."""
        required = self.parameters.get("required", ())
        names = ", ".join(name if name in required else f"{name}?" for name in self.parameters.get("properties", ()))
        return f"await recipes.{self.name}({{{names}}}): {self.description}"


class _Header(msgspec.Struct, forbid_unknown_fields=True):
    description: str
    apis: tuple[str, ...] = ()
    parameters: dict[str, Any] = {}


def recipe_folder(config: Config) -> Path:
    return Path(config.locate(config.execute.recipes))


def load_recipes(config: Config) -> dict[str, Recipe]:
    """A service calls this before each run, so the files are read again only when they have changed."""
    files = sorted(recipe_folder(config).glob("[!.]*.js"))
    return _read_all(tuple((file, file_stamp(str(file))) for file in files))


@functools.lru_cache(maxsize=1)
def _read_all(stamped: tuple[tuple[Path, object], ...]) -> dict[str, Recipe]:
    recipes = (read_recipe(file) for file, _ in stamped)
    return {recipe.name: recipe for recipe in recipes}


def read_recipe(file: Path) -> Recipe:
    try:
        code = read_text(file)
        if not (found := _HEADER.match(code)):
            raise ValueError("it does not start with a /*--- ... ---*/ header")
        header = msgspec.convert(tomllib.loads(found[1]), _Header)
        _validator(header.parameters)
        if not re.fullmatch(r"[A-Za-z_][\w-]*", file.stem):
            raise ValueError("its name may have only letters, digits, dashes and underscores")
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        action = "docs/approvals.md shows what a recipe looks like."
        raise InputError("recipe_invalid", f"The recipe {file} cannot be used: {cause}.", action) from None
    return Recipe(
        file.stem.replace("-", "_"), " ".join(header.description.split()), header.parameters, header.apis, code
    )


def start_recipe(recipes: dict[str, Recipe], name: str, args: Any) -> dict[str, Any]:
    """The recipe's code, and its checked arguments with the schema's defaults filled in."""
    if not (recipe := recipes.get(name)):
        known = ", ".join(nearest(name, recipes)) or "none"
        raise NotFoundError("unknown_recipe", f"There is no recipe {name[:80]!r}.", f"The nearest are: {known}.")
    if isinstance(args, dict):
        properties = recipe.parameters.get("properties", {}).items()
        args = {key: part["default"] for key, part in properties if isinstance(part, dict) and "default" in part} | args
    if problem := next(_validator(recipe.parameters).iter_errors(args), None):
        where = "".join(f".{part}" for part in problem.instance_path)
        raise InputError("invalid_call", f"{name}: args{where}: {problem.message[:300]}.", f"Call it as {recipe.usage}")
    return {"code": recipe.code, "args": args}


def _validator(schema: dict[str, Any]) -> Any:
    return jsonschema_rs.validator_for({"type": "object", **schema}, retriever=_no_fetching)


def _no_fetching(uri: str) -> Any:
    raise ValueError(f"a $ref may not leave the recipe: {uri}")
