"""Scores labelled clips with a saved bundle, exactly as the service would."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, Self, TypeVar

import numpy as np

from earbone.audio.blocks import Block
from earbone.audio.check import check
from earbone.audio.health import Health
from earbone.audio.resample import resample
from earbone.bundle.manifest import Manifest
from earbone.errors import AudioError, DataError
from earbone.parallel import ordered_map, usable_cores
from earbone.parts import Floats
from earbone.predictor import Predictor
from earbone.progress import progress
from earbone.result import Notice
from earbone.scoring.summary import RecordingScores, Summary
from earbone.target import Decision, Scores, Target
from earbone_trainer.corpus.clips import Clip, Item, targets_of
from earbone_trainer.corpus.surroundings import surrounded

AnyItem = TypeVar("AnyItem", bound=Item, covariant=True)


@dataclass(frozen=True)
class Predictions(Generic[AnyItem]):
    clips: Sequence[AnyItem]
    decided_by: Sequence[Target]
    """For each clip. In cross-validation, each fold has its own thresholds."""
    fused: Scores
    """(clips, outputs)"""
    subsystems: dict[str, Scores]
    refused: Sequence[AnyItem] = ()
    """Clips in which the bundle found no voice. They are not among `clips`."""

    @classmethod
    def of(cls, clips: Sequence[AnyItem], target: Target, fused: Scores, subsystems: dict[str, Scores]) -> Self:
        return cls(clips, [target] * len(clips), fused, subsystems)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        names = parts[0].subsystems
        return cls(
            clips=[clip for part in parts for clip in part.clips],
            decided_by=[target for part in parts for target in part.decided_by],
            fused=np.concatenate([part.fused for part in parts]),
            subsystems={name: np.concatenate([part.subsystems[name] for part in parts]) for name in names},
            refused=[clip for part in parts for clip in part.refused],
        )

    @property
    def target(self) -> Target:
        """For its kind and its classes."""
        return self.decided_by[0]

    @cached_property
    def targets(self) -> Floats:
        return targets_of(self.clips)

    @cached_property
    def decisions(self) -> list[Decision]:
        return [target.decide(scores) for target, scores in zip(self.decided_by, self.fused, strict=True)]

    def labelled(self) -> Self:
        rows = [row for row, clip in enumerate(self.clips) if clip.is_labelled]
        return replace(self.select(rows), refused=[clip for clip in self.refused if clip.is_labelled])

    def select(self, rows: Iterable[int]) -> Self:
        rows = list(rows)
        return type(self)(
            clips=[self.clips[row] for row in rows],
            decided_by=[self.decided_by[row] for row in rows],
            fused=self.fused[rows],
            subsystems={name: scores[rows] for name, scores in self.subsystems.items()},
        )


def recorded_at(blocks: Iterable[Block | Notice], sample_rate: int | None) -> Iterable[Block | Notice]:
    if not sample_rate:
        return blocks
    return (Block(piece, sample_rate) for piece in resample(check(blocks, Health()), sample_rate))


def predict_clips(manifest: Manifest, clips: Sequence[Clip], sample_rate: int | None = None) -> Predictions[Clip]:
    """With `sample_rate`, as if the clips had been recorded at that rate."""
    predictor = Predictor(manifest)
    model = manifest.model

    def scores_of(clip: Clip) -> RecordingScores | None:
        stretch = surrounded(clip, model.embedder, model.scope)
        blocks = recorded_at(stretch.clip.blocks(), sample_rate)
        summary = Summary(model)
        try:
            for scored in predictor.score(blocks, Health()):
                own = stretch.are_own(scored.start_s)
                if own.any():
                    summary.add(scored.select(own))
        except AudioError as error:
            if error.code == "no_speech":
                return None
            raise DataError(f"{clip.row.place}: {error}") from error
        return summary.scores()

    outcomes = progress(ordered_map(scores_of, clips, usable_cores()), "Scoring", len(clips))
    scored = {clip: scores for clip, scores in zip(clips, outcomes, strict=True) if scores}
    target = model.target

    def stacked(rows: list[Scores]) -> Scores:
        return np.reshape(rows, (-1, target.outputs))

    return Predictions(
        clips=list(scored),
        decided_by=[target] * len(scored),
        fused=stacked([scores.fused for scores in scored.values()]),
        subsystems={
            name: stacked([scores.subsystems[name] for scores in scored.values()]) for name in model.subsystems
        },
        refused=[clip for clip in clips if clip not in scored],
    )
