"""Recipes: TOML files that say what to train."""

import tomllib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import Field, ValidationError, model_validator

from earbone.bundle.manifest import Name
from earbone.frontends import FrontEnd
from earbone.frontends.chain import AUDIO
from earbone.grid import Grid
from earbone.model import Scope
from earbone.parts import Part
from earbone.result import Notice
from earbone_trainer.corpus.labels import TargetRecipe
from earbone_trainer.errors import RecipeError
from earbone_trainer.examples.augmentation import Augmentation, Chance
from earbone_trainer.fitting.back_ends import BackEndRecipe, SvmRecipe
from earbone_trainer.fitting.encoders import EncoderRecipe
from earbone_trainer.fitting.front_ends import FrontEndRecipe, build_front_end

Document = TypeVar("Document", bound=Part)

_BUILT_IN = Path(__file__).with_name("recipes")


class SubsystemRecipe(Part):
    encoder: str
    back_end: BackEndRecipe = SvmRecipe()


class Tuning(Part):
    """Where back-end settings, calibration, fusion and the threshold come from."""

    on: Literal["folds", "devel"] = "folds"
    """Folds of the train split leave devel for an honest figure. The challenges tune on devel."""
    folds: int = Field(3, ge=2)
    most_false_positives: Chance | None = None
    """The share of held-out negative clips that the threshold may flag."""
    refit_with_devel: bool = False


class Recipe(Part):
    task: Name
    scope: Scope = "clip"
    seed: int = Field(0, ge=0, lt=2**32)
    band_hz: float | None = None
    back_end_examples: int | None = Field(None, ge=32)
    """Fit back ends on this many augmented windows. By default they see each clip once, as it is."""
    report_sample_rates: tuple[int, ...] = ()
    notices: list[Notice] = []
    target: TargetRecipe = TargetRecipe()
    grid: Grid
    tuning: Tuning = Tuning()
    augmentation: Augmentation = Augmentation()
    front_ends: dict[str, FrontEndRecipe] = {}
    encoders: dict[str, EncoderRecipe]
    subsystems: dict[str, SubsystemRecipe] = Field(min_length=1)

    @cached_property
    def built_front_ends(self) -> dict[str, FrontEnd]:
        return {name: build_front_end(part, self.grid.sample_rate) for name, part in self.front_ends.items()}

    @model_validator(mode="after")
    def _is_connected(self) -> Self:
        sources = [AUDIO]
        for name, part in (*self.front_ends.items(), *self.encoders.items()):
            if part.source not in sources:
                raise ValueError(f"the source of '{name}' must be one of {', '.join(sources)}, not '{part.source}'")
            sources += [name] * (self.front_ends.get(name) is part)
        for name, subsystem in self.subsystems.items():
            if subsystem.encoder not in self.encoders:
                raise ValueError(f"subsystem '{name}' names the encoder '{subsystem.encoder}', which is not defined")
        if self.scope == "events" and self.target.kind != "classes":
            raise ValueError("events need a target of two classes")
        self.built_front_ends  # noqa: B018  (their own checks)
        return self


def built_in_recipes() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def load_recipe(name: str, settings: Sequence[str] = ()) -> Recipe:
    """A built-in recipe or a TOML file, changed by settings such as `tuning.folds=5`."""
    path = _BUILT_IN / f"{name}.toml" if name in built_in_recipes() else Path(name)
    if not path.exists():
        raise RecipeError(f"'{name}' is neither a file nor a built-in recipe: {', '.join(built_in_recipes())}.")
    document = read_toml(path)
    for setting in settings:
        _apply(document, setting)
    return validated(Recipe, document, f"The recipe {name}")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise RecipeError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise RecipeError(f"{path} is not valid UTF-8 TOML: {error}.") from error


def validated(kind: type[Document], document: dict[str, Any], title: str) -> Document:
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        faults = [(".".join(map(str, e["loc"])), e["msg"].removeprefix("Value error, ")) for e in error.errors()]
        lines = [f"{key}: {fault}" if key else fault for key, fault in faults]
        raise RecipeError("\n  ".join([f"{title} is not valid:", *lines])) from error


def _apply(document: dict[str, Any], setting: str) -> None:
    key, equals, text = setting.partition("=")
    if not equals:
        raise RecipeError(f"--set takes KEY=VALUE, such as tuning.folds=5, not '{setting}'.")
    *tables, last = key.strip().split(".")
    for table in tables:
        document = document.setdefault(table, {})
        if not isinstance(document, dict):
            raise RecipeError(f"--set {key}: '{table}' is a value, not a table.")
    try:
        # Pydantic reads numbers and booleans from text, so a label such as 1 can stay a label.
        document[last] = tomllib.loads(f"value = {text}")["value"] if text[:1] in "[{\"'" else text
    except ValueError as error:
        raise RecipeError(f"--set {key}: {text!r} is not a TOML value.") from error
