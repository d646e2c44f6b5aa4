"""`earbone-train adapt`"""

from collections.abc import Sequence

from earbone.bundle.folder import CARD
from earbone.bundle.store import Store
from earbone.predictor import Predictor
from earbone.target import Threshold
from earbone_trainer.adapting import adapt as adapting
from earbone_trainer.adapting.budget import Budget
from earbone_trainer.cache import Cache
from earbone_trainer.commands.output import print_metrics, print_saved, write_text
from earbone_trainer.corpus.loading import clips_for, listing_for
from earbone_trainer.corpus.rows import CorpusSource
from earbone_trainer.corpus.splits import conflicts
from earbone_trainer.errors import skip_or_refuse
from earbone_trainer.evaluation.slices import Measurement, slices_of
from earbone_trainer.reporting.card import adapted_card
from earbone_trainer.reporting.report import html_report


def adapt(
    store: Store,
    task: str,
    version: str | None,
    threshold: Threshold | None,
    source: CorpusSource,
    settings: Sequence[str],
    budget: Budget | None,
    cache: Cache,
) -> None:
    parent = Predictor(store.load(task, version)).with_threshold(threshold).manifest
    adapting.require_adaptable(parent)
    store.require_writable(task)
    if budget:
        Predictor(parent).require_events()
    listing = listing_for(parent, source, settings)
    clips = clips_for(parent.model, listing.rows, cache, listing.problems)
    skip_or_refuse(listing.problems, conflicts(clips), skip=source.skip_unusable)

    labelled = [clip for clip in clips if clip.is_labelled]
    adaptation = adapting.adapt(
        parent, labelled, budget, synthetic=listing.synthetic, skipped_rows=len(listing.problems)
    )
    manifest = adaptation.manifest
    evaluations = _by_tag(adaptation)
    parent_card = (store.locate(task, parent.version) / CARD).read_text("utf-8")
    store.add(manifest, adapted_card(manifest, adaptation.findings, evaluations, parent_card))

    if adaptation.kept_out:
        title = f"{task} {manifest.version}"
        report = html_report(title, manifest.notices, adaptation.kept_out, evaluations, adaptation.findings)
        write_text(store.locate(task, manifest.version).with_suffix(".html"), report, "Report")
    print(*adaptation.findings, sep="\n", end="\n\n")
    print_metrics(manifest.notices, evaluations)
    print_saved(store, manifest)


def _by_tag(adaptation: adapting.Adaptation) -> list[Measurement]:
    """The figures of both versions, and for each tag if the labels have any."""
    sides = [side for side in (adaptation.kept_out, adaptation.by_parent) if side]
    measurements = []
    for side, evaluation in zip(sides, adaptation.manifest.metrics.values(), strict=True):
        columns = ["tag"] if any(clip.row.cells.get("tag") for clip in side.clips) else []
        measurements.append(Measurement(**dict(evaluation), by=slices_of(side, columns), notices=[]))
    return measurements
