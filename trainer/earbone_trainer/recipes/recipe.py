"""What a recipe says."""

from collections.abc import Collection
from functools import cached_property
from typing import Literal, Self

from pydantic import Field, model_validator

from earbone.bundle.manifest import Name
from earbone.frontends import FrontEnd
from earbone.frontends.base import AUDIO
from earbone.frontends.chain import lineage, whole_context
from earbone.grid import Grid
from earbone.model import Scope
from earbone.parts import Part
from earbone.result import Notice
from earbone_trainer.corpus.labels import TargetRecipe
from earbone_trainer.examples.augmentation import Augmentation, Chance
from earbone_trainer.fitting.back_ends import BackEndRecipe, HeadRecipe, SvmRecipe
from earbone_trainer.fitting.encoders import EncoderRecipe
from earbone_trainer.fitting.front_ends import FrontEndRecipe, build_front_ends


class SubsystemRecipe(Part):
    encoder: str
    back_end: BackEndRecipe = SvmRecipe()


class Tuning(Part):
    """Where back-end settings, calibration, fusion and the threshold come from."""

    on: Literal["folds", "devel"] = "folds"
    """Folds of the train split leave devel for an honest figure. The challenges tune on devel."""
    folds: int = Field(3, ge=2)
    fold_groups: tuple[tuple[str, ...], ...] = ()
    """In place of `folds`: for each fold, patterns for the groups that it holds out."""
    most_false_positives: Chance | None = None
    """The share of held-out negative clips that the threshold may flag."""
    refit_with_devel: bool = False


class Recipe(Part):
    task: Name
    scope: Scope = "clip"
    seed: int = Field(0, ge=0, lt=2**32)
    channels: int = Field(1, ge=1, le=64)
    """Of an array, for networks whose channels are "stacked" or "separate"."""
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
        return build_front_ends(self.front_ends, self.grid)

    def keeping(self, names: Collection[str]) -> "Recipe":
        """With these subsystems, and only the stages that they use."""
        subsystems = {name: subsystem for name, subsystem in self.subsystems.items() if name in names}
        encoders = {subsystem.encoder: self.encoders[subsystem.encoder] for subsystem in subsystems.values()}
        used = {name for encoder in encoders.values() for name in lineage(self.built_front_ends, encoder.source)}
        front_ends = {name: part for name, part in self.front_ends.items() if name in used}
        return self.changed(subsystems=subsystems, encoders=encoders, front_ends=front_ends)

    def changed(self, **fields: object) -> "Recipe":
        return Recipe.model_validate({name: getattr(self, name) for name in Recipe.model_fields} | fields)

    @model_validator(mode="after")
    def _is_connected(self) -> Self:
        known = [AUDIO]
        for name, part in (*self.front_ends.items(), *self.encoders.items()):
            if unknown := set(part.sources) - set(known):
                raise ValueError(f"'{name}' reads '{unknown.pop()}', which is not one of: {', '.join(known)}")
            known += [name] * (self.front_ends.get(name) is part)
        for name, subsystem in self.subsystems.items():
            if subsystem.encoder not in self.encoders:
                raise ValueError(f"subsystem '{name}' names the encoder '{subsystem.encoder}', which is not defined")
            if isinstance(subsystem.back_end, HeadRecipe) and not self.encoders[subsystem.encoder].has_head:
                raise ValueError(f"subsystem '{name}' asks for a head, and its encoder has none")
        if self.scope == "events" and self.target.kind != "classes":
            raise ValueError("events need a target of two classes")
        front_ends = self.built_front_ends
        for encoder in self.encoders.values() if self.grid.shared else []:
            whole_context(front_ends, encoder)
        return self
