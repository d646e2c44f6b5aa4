"""Chooses the clips that stored bundles are measured on."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from earbone.bundle.manifest import Manifest
from earbone.errors import DataError
from earbone.progress import say
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.clips import Clip, short_digests
from earbone_trainer.corpus.loading import clips_for
from earbone_trainer.corpus.rows import CorpusSource, Listing, Row
from earbone_trainer.errors import skip_or_refuse, without_skipped


def clips_to_measure(
    bundles: Sequence[tuple[Manifest, Listing]], source: CorpusSource, split: str | None, cache: Cache
) -> tuple[list[list[Clip]], str]:
    """For each bundle the clips of a split, and what to call them.

    By default that is devel or else test. In a table with neither, it is every clip that is new to all the bundles.
    """
    by_bundle = []
    seen: set[tuple[str, Path, float]] = set()
    for manifest, listing in bundles:
        split = split or _usual_split(listing.rows)
        clips = clips_for(manifest.model, rows_in(split, listing, source), cache, listing.problems)
        skip_or_refuse(listing.problems, [], skip=source.skip_unusable)
        if not clips:
            raise DataError(f"{source.path} has no usable rows.")
        is_seen = np.isin(short_digests(clips), manifest.training.clip_digests)
        seen.update(clip.identity for clip in compress(clips, is_seen))
        by_bundle.append(clips)

    who = "the bundle" if len(bundles) == 1 else "a version"
    skipped = without_skipped(max(len(listing.problems) for _, listing in bundles))
    new = [[clip for clip in clips if clip.identity not in seen] for clips in by_bundle]
    if split is None and seen and all(new):
        say(f"Leaving out {len(seen)} clips that {who} was fitted on. To include them: --split all")
        return new, f"Rows new to {'the bundle' if len(bundles) == 1 else 'both versions'}{skipped}"
    title = "All rows" if split in (None, "all") else f"The {split} split"
    if seen:
        title += f" (optimistic, because {who} was fitted or tuned on {len(seen)} of these clips)"
    return by_bundle, title + skipped


def rows_in(split: str | None, listing: Listing, source: CorpusSource) -> list[Row]:
    rows = [row for row in listing.rows if split in (None, "all", row.split)]
    if not rows and not listing.problems:
        known = ", ".join(sorted({row.split for row in listing.rows if row.split})) or "none"
        raise DataError(f"{source.path} has no rows in the split '{split}'. Its splits are: {known}.")
    return rows


def _usual_split(rows: Sequence[Row]) -> str | None:
    stated = {row.split for row in rows}
    return next((name for name in ("devel", "test") if name in stated), None)
