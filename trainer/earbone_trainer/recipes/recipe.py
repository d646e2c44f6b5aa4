"""What a recipe says."""

from collections.abc import Collection
from typing import Literal, Self

from pydantic import Field, model_validator

from earbone.bundle.manifest import Name
from earbone.frontends.base import AUDIO, Stage
from earbone.frontends.chain import lineage
from earbone.grid import Grid
from earbone.model import Scope
from earbone.parts import Part
from earbone.result import Notice
from earbone.voice.frames import SAMPLE_RATE as VOICE_SAMPLE_RATE
from earbone_trainer.recipes.augmentation import Augmentation, Chance
from earbone_trainer.recipes.back_ends import BackEndRecipe, HeadRecipe, SvmRecipe
from earbone_trainer.recipes.encoders import EncoderRecipe, NetworkRecipe, TrunkRecipe
from earbone_trainer.recipes.front_ends import FrontEndRecipe
from earbone_trainer.recipes.target import TargetRecipe
from earbone_trainer.recipes.voice import VoiceRecipe

_USUAL_EXAMPLES_PER_CLIP = 4


class SubsystemRecipe(Part):
    encoder: str
    back_end: BackEndRecipe = SvmRecipe()


class Tuning(Part):
    """Where back-end settings, calibration, fusion and the thresholds come from."""

    on: Literal["folds", "devel"] = "folds"
    """Folds of the train split leave devel for an honest figure. The challenges tune on devel."""
    folds: int = Field(3, ge=2)
    fold_groups: tuple[tuple[str, ...], ...] = ()
    """In place of `folds`: for each fold, patterns for the groups that it holds out."""
    most_false_positives: Chance | None = None
    """The share of held-out clips without a class that its threshold may flag."""
    refit_with_devel: bool | None = None
    """By default only if the trainer chose the devel rows."""


class Recipe(Part):
    task: Name
    scope: Scope = "clip"
    seed: int = Field(0, ge=0, lt=2**32)
    channels: int = Field(1, ge=1, le=64)
    """Of an array, for networks whose channels are "stacked" or "separate"."""
    report_sample_rates: tuple[int, ...] = ()
    report_snrs_db: tuple[float, ...] = ()
    notices: list[Notice] = []
    target: TargetRecipe = TargetRecipe()
    voice: VoiceRecipe = VoiceRecipe()
    grid: Grid
    tuning: Tuning = Tuning()
    augmentation: Augmentation = Augmentation()
    front_ends: dict[str, FrontEndRecipe] = {}
    encoders: dict[str, EncoderRecipe]
    subsystems: dict[str, SubsystemRecipe] = Field(min_length=1)

    def front_ends_of(self, encoder: str) -> dict[str, FrontEndRecipe]:
        return lineage(self.front_ends, self.encoders[encoder].source)

    def examples_per_clip(self, encoder: str) -> float:
        stated = self.encoders[encoder].examples_per_clip
        if stated is not None:
            return stated
        return _USUAL_EXAMPLES_PER_CLIP if self.augmentation.is_active else 0

    def trains_network(self, encoder: str) -> bool:
        return isinstance(self.encoders[encoder], TrunkRecipe | NetworkRecipe)

    def augments(self, encoder: str) -> bool:
        return self.trains_network(encoder) or self.examples_per_clip(encoder) > 0

    def takes_array(self, encoder: str) -> bool:
        recipe = self.encoders[encoder]
        return isinstance(recipe, NetworkRecipe) and recipe.channels != "each"

    def keeping(self, names: Collection[str]) -> Self:
        """With these subsystems, and only the stages that they use."""
        subsystems = {name: subsystem for name, subsystem in self.subsystems.items() if name in names}
        encoders = {subsystem.encoder: self.encoders[subsystem.encoder] for subsystem in subsystems.values()}
        used = {name for encoder in encoders for name in self.front_ends_of(encoder)}
        front_ends = {name: part for name, part in self.front_ends.items() if name in used}
        return self.model_copy(update={"subsystems": subsystems, "encoders": encoders, "front_ends": front_ends})

    @model_validator(mode="after")
    def _is_connected(self) -> Self:
        known = [AUDIO]
        for name, front_end in self.front_ends.items():
            _require_sources(name, front_end, known)
            known.append(name)
        for name, encoder in self.encoders.items():
            _require_sources(name, encoder, known)
        for name, subsystem in self.subsystems.items():
            if subsystem.encoder not in self.encoders:
                raise ValueError(f"subsystem '{name}' names the encoder '{subsystem.encoder}', which is not defined")
            if isinstance(subsystem.back_end, HeadRecipe) and not self.encoders[subsystem.encoder].has_head:
                raise ValueError(f"subsystem '{name}' asks for a head, and its encoder has none")
        return self

    @model_validator(mode="after")
    def _target_suits_scope(self) -> Self:
        if self.scope == "events" and self.target.kind == "value":
            raise ValueError("events need classes, not a value")
        if self.scope == "clip" and self.target.kind == "multilabel":
            raise ValueError("a multilabel target finds events: set scope = 'events'")
        return self

    @model_validator(mode="after")
    def _can_find_voice(self) -> Self:
        if self.voice.find and (self.scope != "clip" or self.grid.sample_rate != VOICE_SAMPLE_RATE):
            raise ValueError("the voice is found in whole clips at 16000 Hz. Otherwise set voice.find = false")
        return self


def _require_sources(name: str, stage: Stage, known: list[str]) -> None:
    for source in stage.sources:
        if source not in known:
            raise ValueError(f"'{name}' reads '{source}', which is not one of: {', '.join(known)}")
