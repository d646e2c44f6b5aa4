"""Reads a recipe: its includes, its grids, and the user's changes."""

import itertools
import tomllib
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from earbone.parts import Part
from earbone.progress import say
from earbone_trainer.errors import RecipeError
from earbone_trainer.recipes.recipe import Recipe
from earbone_trainer.recipes.target import TargetRecipe

Document = TypeVar("Document", bound=Part)
Table = dict[str, Any]

_BUILT_IN = Path(__file__).parent
_SECTIONS = ("front_ends", "encoders", "subsystems")


def built_in_recipes() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def load_recipe(name: str, settings: Sequence[str] = (), only: Sequence[str] = ()) -> Recipe:
    """A built-in recipe or a file, changed by settings such as `tuning.folds=5`, and cut to some subsystems."""
    document = _with_includes(name, Path(), ())
    for setting in settings:
        _apply(document, setting)
    recipe = validated(Recipe, document, f"The recipe {name}")
    _say_unread_stages(recipe)
    patterns = [pattern.strip() for option in only for pattern in option.split(",")] or ["*"]
    return recipe.keeping({match for pattern in patterns for match in _matches(recipe.subsystems, pattern)})


def with_merge(target: TargetRecipe, settings: Sequence[str]) -> TargetRecipe:
    """The one setting that a stored bundle can take."""
    document: Table = {"target": {}}
    for setting in settings:
        if not setting.strip().startswith("target.merge"):
            raise RecipeError(f"A stored bundle takes only --set target.merge=..., not '{setting}'.")
        _apply(document, setting)
    merge = validated(TargetRecipe, document["target"], "--set target.merge").merge
    return target.model_copy(update={"merge": merge}) if settings else target


def _say_unread_stages(recipe: Recipe) -> None:
    used = recipe.keeping(recipe.subsystems)
    unread = [f"encoders.{name}" for name in recipe.encoders if name not in used.encoders]
    unread += [f"front_ends.{name}" for name in recipe.front_ends if name not in used.front_ends]
    for name in unread:
        say(f"{name} has no effect, because no subsystem reads it.")


def read_toml(path: Path) -> Table:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise RecipeError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise RecipeError(f"{path} is not valid UTF-8 TOML: {error}.") from error


def validated(kind: type[Document], document: Table, title: str) -> Document:
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        faults = [(".".join(map(str, e["loc"])), e["msg"].removeprefix("Value error, ")) for e in error.errors()]
        lines = [f"{key}: {fault}" if key else fault for key, fault in faults]
        raise RecipeError("\n  ".join([f"{title} is not valid:", *lines])) from error


def _with_includes(name: str, folder: Path, chain: tuple[Path, ...]) -> Table:
    path = next((path for path in (_BUILT_IN / f"{name}.toml", folder / name) if path.is_file()), None)
    if path is None:
        raise RecipeError(f"'{name}' is neither a file nor a built-in recipe: {', '.join(built_in_recipes())}.")
    if path.resolve() in chain:
        raise RecipeError(f"{path} includes itself.")
    own = read_toml(path)
    try:
        for section in set(_SECTIONS) & set(own):
            grids = (dict(_expanded(*item)) for item in own[section].items())
            own[section] = reduce(_merged, grids, Table())
        for encoder in own.get("encoders", {}).values():
            if "file" in encoder:
                encoder["file"] = str(path.parent / encoder["file"])
    except (AttributeError, KeyError, TypeError, ValueError, IndexError) as error:
        form = "Each stage is a table, and each {name} in it needs a list in its `each` table"
        raise RecipeError(f"{path} is not valid: {error!r}. {form}.") from error
    document: Table = {}
    includes = own.pop("include", [])
    for included in includes if isinstance(includes, list) else [includes]:
        document = _merged(document, _with_includes(str(included), path.parent, (*chain, path.resolve())))
    return _merged(document, own)


def _expanded(name: str, table: Table) -> list[tuple[str, Table]]:
    """A table with `each = {a = [...], b = [...]}` stands for one table for every {a} and {b}."""
    if not (each := table.pop("each", None)):
        return [(name, table)]

    def filled(value: Any, choice: Table) -> Any:
        if isinstance(value, dict):
            return {key: filled(item, choice) for key, item in value.items()}
        return value.format_map(choice) if isinstance(value, str) else value

    choices = [dict(zip(each, values, strict=True)) for values in itertools.product(*each.values())]
    return [(filled(name, choice), filled(table, choice)) for choice in choices]


def _merged(base: Table, over: Table) -> Table:
    """Tables merge key by key, unless they are of different kinds."""
    merged = dict(base)
    for key, value in over.items():
        old = base.get(key)
        alike = isinstance(old, dict) and isinstance(value, dict) and value.get("kind") in (None, old.get("kind"))
        merged[key] = _merged(base[key], value) if alike else value
    return merged


def _matches(table: Table, pattern: str) -> list[str]:
    if not (names := [name for name in table if fnmatchcase(name, pattern)]):
        raise RecipeError(f"'{pattern}' matches none of: {', '.join(table)}.")
    return names


def _apply(document: Table, setting: str) -> None:
    key, equals, text = setting.partition("=")
    if not equals:
        raise RecipeError(f"--set takes KEY=VALUE, such as tuning.folds=5, not '{setting}'.")
    try:
        # Pydantic reads numbers and booleans from text, so a label such as 1 can stay a label.
        value = tomllib.loads(f"value = {text}")["value"] if text.startswith(tuple("[{\"'")) else text
    except ValueError as error:
        raise RecipeError(f"--set {key}: {text!r} is not a TOML value.") from error
    *path, last = key.strip().split(".")
    tables = [document]
    for step in path:
        names = [(table, name) for table in tables for name in (_matches(table, step) if "*" in step else [step])]
        tables = [table.setdefault(name, {}) for table, name in names]
        if not all(isinstance(table, dict) for table in tables):
            raise RecipeError(f"--set {key}: '{step}' is a value, not a table.")
    for table in tables:
        table[last] = value
