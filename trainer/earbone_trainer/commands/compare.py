"""`earbone-train compare`"""

from collections.abc import Sequence

from earbone.bundle.manifest import Manifest
from earbone.errors import ParameterError
from earbone.target import Target, Value
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.choosing import clips_to_measure
from earbone_trainer.corpus.loading import listing_for
from earbone_trainer.corpus.rows import CorpusSource
from earbone_trainer.evaluation.comparison import on_shared_clips, paired, paired_by
from earbone_trainer.evaluation.predictions import predict_clips
from earbone_trainer.evaluation.slices import require_columns
from earbone_trainer.reporting.comparison import Comparison


def compare(
    first: Manifest,
    second: Manifest,
    source: CorpusSource,
    settings: Sequence[str],
    split: str | None,
    by: Sequence[str],
    cache: Cache,
) -> Comparison:
    if _question(first.model.target) != _question(second.model.target):
        answers = f"{_question(first.model.target)}, and {_question(second.model.target)}"
        raise ParameterError("invalid_parameter", f"The versions do not predict the same thing: {answers}.")
    bundles = [(manifest, listing_for(manifest, source, settings)) for manifest in (first, second)]
    (first_clips, second_clips), title = clips_to_measure(bundles, source, split, cache)
    require_columns((clip.row for clip in first_clips), by)
    labelled = [[clip for clip in clips if clip.is_labelled] for clips in (first_clips, second_clips)]
    before, after = on_shared_clips(predict_clips(first, labelled[0]), predict_clips(second, labelled[1]))
    if left_out := max(map(len, labelled)) - len(before.clips):
        title += f", without {left_out} clips that one version or both did not score"
    return Comparison.of(paired(before, after), paired_by(before, after, by), (first.version, second.version), title)


def _question(target: Target) -> str:
    return "a value" if isinstance(target, Value) else f"{target.kind} ({', '.join(target.labels).casefold()})"
