"""Scores labelled clips with a saved bundle, exactly as the service would."""

from collections.abc import Iterable, Sequence

import numpy as np

from earbone.audio.blocks import Block
from earbone.audio.intake import Intake
from earbone.bundle.manifest import Manifest
from earbone.errors import AudioError
from earbone.parallel import ordered_map, usable_cores
from earbone.predictor import Predictor
from earbone.progress import progress, say
from earbone.scoring.summary import Summary
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.annotations import Names
from earbone_trainer.corpus.clips import Clip, load_clips, short_digests
from earbone_trainer.corpus.labels import TargetRecipe
from earbone_trainer.corpus.layouts import read_listing
from earbone_trainer.corpus.rows import Listing, Source
from earbone_trainer.errors import DataError, skip_or_refuse
from earbone_trainer.reporting.metrics import Predictions


def predict_clips(manifest: Manifest, clips: Sequence[Clip], sample_rate: int | None = None) -> Predictions:
    """With `sample_rate`, as if the clips had been recorded at that rate."""
    model, predictor = manifest.model, Predictor(manifest)

    def scores_of(clip: Clip) -> np.ndarray:
        blocks: Iterable[Block] = clip.blocks()
        if sample_rate:
            blocks = (Block(piece, sample_rate) for piece in Intake(sample_rate).conform(blocks))
        summary = Summary(model, model.threshold, keep_windows=False)
        try:
            for scored in predictor.score(predictor.intake(), blocks):
                summary.add(scored)
        except AudioError as error:
            raise DataError(f"{clip.row.place}: {error}") from error
        return summary.scores()

    scored = progress(ordered_map(scores_of, clips, usable_cores()), "Scoring", len(clips))
    fused, *subsystems = np.stack(list(scored), axis=1)
    by_name = dict(zip(model.fusion.calibrations, subsystems, strict=True))
    return Predictions(clips, model.target, model.threshold, fused, by_name)


def listing_for(manifest: Manifest, source: Source) -> Listing:
    """A corpus, with its labels joined as the bundle's own were."""
    labels = getattr(manifest.model.target, "labels", ("noise", manifest.task))
    listing = read_listing(source, Names(event=labels[-1], background=labels[0]))
    listing.rows = TargetRecipe(merge=manifest.training.recipe["target"]["merge"]).merged(listing.rows)
    return listing


def clips_to_evaluate(manifest: Manifest, source: Source, split: str | None, cache: Cache) -> tuple[list[Clip], str]:
    """The clips of a split, and what to call them.

    By default that is devel or else test. In a table with neither, it is every clip that is new to the bundle.
    """
    model, listing = manifest.model, listing_for(manifest, source)
    stated = {row.split for row in listing.rows}
    split = split or next((name for name in ("devel", "test") if name in stated), None)
    rows = [row for row in listing.rows if split in (None, "all", row.split)]
    if not rows and not listing.problems:
        known = ", ".join(sorted(filter(None, stated))) or "none"
        raise DataError(f"{source.path} has no rows in the split '{split}'. Its splits are: {known}.")
    clips = load_clips(rows, model.target, model.embedder.grid.sample_rate, cache, listing.problems)
    skip_or_refuse(listing.problems, [], skip=source.skip_unusable)
    if not clips:
        raise DataError(f"{source.path} has no usable rows.")
    seen = np.isin(short_digests(clips), manifest.training.clip_digests)
    title = "All rows" if split in (None, "all") else f"The {split} split"
    if split is None and seen.any() and not seen.all():
        say(f"Leaving out {seen.sum()} clips that the bundle was fitted on. To include them: --split all")
        return [clip for clip, old in zip(clips, seen, strict=True) if not old], "Rows new to the bundle"
    if seen.any():
        title += f" (flattered: the bundle was fitted or tuned on {seen.sum()} of these clips)"
    return clips, title
