"""The model card, and the Markdown table of figures that the terminal shows too."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from earbone.bundle.manifest import Evaluation, Figure, Manifest
from earbone.encoders import Network, Trunk
from earbone.parts import Part
from earbone.target import Classes
from earbone_trainer.corpus.clips import Clip
from earbone_trainer.recipes.loading import read_toml, validated

FIGURE_NAMES = {
    "auc": "AUC",
    "uar": "UAR",
    "recall": "Recall",
    "false_positive_rate": "Negatives flagged",
    "accuracy": "Accuracy",
    "spearman": "Spearman",
    "spearman_rounded": "Spearman, rounded",
    "mean_absolute_error": "Mean absolute error",
}


class About(Part):
    """What only the person who trains can say, as Markdown."""

    data: str = "No description of the data was given."
    credit: str = ""
    terms: str = "No terms were stated. Those of the training data apply."
    trials: str = ""
    """Results from outside the trainer."""
    limits: str = "It has been tested only on the data above. Test it on your own recordings before relying on it."


def load_about(path: Path | None) -> About:
    return About() if path is None else validated(About, read_toml(path), str(path))


def _text(words: str) -> str:
    """A label or a name, so that Markdown shows it as it is."""
    return re.sub(r"([\\`*\[\]<>|&!#]|\b_|_\b)", r"\\\1", " ".join(words.split()))


def shown(figure: Figure | None) -> str:
    if figure is None:
        return "-"
    return f"{figure.value:.3f}" + ("" if figure.low is None else f" ({figure.low:.2f} to {figure.high:.2f})")


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled)


def heading(evaluation: Evaluation) -> str:
    return f"{evaluation.description}: {evaluation.clips} clips in {evaluation.groups} groups."


def figure_rows(evaluation: Evaluation) -> list[list[str]]:
    """A header, the fused row, and a row for each subsystem."""
    names, systems = list(evaluation.fused), [("Fused", evaluation.fused), *evaluation.subsystems.items()]
    rows = [[system, *(shown(figures.get(name)) for name in names)] for system, figures in systems]
    return [["", *(FIGURE_NAMES[name] for name in names)], *rows]


def figures_table(evaluation: Evaluation) -> str:
    return f"{heading(evaluation)}\n\n{_table([[_text(name), *cells] for name, *cells in figure_rows(evaluation)])}"


def model_card(manifest: Manifest, about: About, clips: Sequence[Clip]) -> str:
    model, grid = manifest.model, manifest.model.embedder.grid
    minutes = sum(clip.duration_s for clip in clips) / 60
    fitted_on = f"Fitted on {len(clips)} clips in {len({c.group for c in clips})} groups, {minutes:.0f} minutes in all"
    if isinstance(model.target, Classes):
        sizes = Counter(clip.target for clip in clips)
        fitted_on += ": " + ", ".join(f"{sizes[i]} {_text(name)}" for i, name in enumerate(model.target.labels))
    subsystems = [["Subsystem", "Encoder", "Fusion weight"]]
    for name, subsystem in model.subsystems.items():
        encoder = model.embedder.encoders[subsystem.encoder]
        kind: str = encoder.kind
        if isinstance(encoder, Trunk | Network) and encoder.int8_error is not None:
            kind += f", int8 (its output is {encoder.int8_error:.1%} from fp32's on training audio)"
        subsystems.append([_text(name), kind, f"{model.fusion.weights[name]:.2f}"])
    windows = f"It scores windows of {grid.window_s} s, {grid.step_s} s apart, at {grid.sample_rate} Hz."
    if model.threshold is not None:
        windows += f" The threshold is {model.threshold}."
    sections = [
        f"# {_text(manifest.task)} {manifest.version}",
        *(f"**{_text(notice.message)}**" for notice in manifest.notices),
        windows,
        _table(subsystems),
        "## Data",
        about.data,
        f"{fitted_on}.",
        about.credit,
        "## Terms",
        about.terms,
        "## Results",
        "In brackets are 95% intervals, from resampling groups."
        + " The fused score is judged at the threshold, and a subsystem's at 0.5." * (model.threshold is not None),
        *map(figures_table, manifest.metrics.values()),
        about.trials,
        "## What not to trust it for",
        about.limits,
    ]
    return "\n\n".join(section.strip() for section in sections if section) + "\n"


def adapted_card(manifest: Manifest, findings: Sequence[str], parent_card: str) -> str:
    """The parent's card follows, since its data, terms and limits still hold."""
    weights = ", ".join(f"{_text(name)} {weight:.2f}" for name, weight in manifest.model.fusion.weights.items())
    threshold = manifest.model.threshold
    sections = [
        f"# {_text(manifest.task)} {manifest.version}",
        *(f"**{_text(notice.message)}**" for notice in manifest.notices),
        *findings,
        f"The fusion weights are: {weights}." + f" The threshold is {threshold}." * (threshold is not None),
        *map(figures_table, manifest.metrics.values()),
        "It has its parent's embedder, terms and limits. The figures below are the parent's, and not its own.",
        re.sub(r"(?m)^#", "##", parent_card),
    ]
    return "\n\n".join(sections)
