"""The model card."""

import re
from collections.abc import Sequence
from pathlib import Path

from earbone.bundle.manifest import Evaluation, Manifest
from earbone.encoders import Network, Trunk
from earbone.model import Model
from earbone.parts import Part
from earbone.target import MultiLabel, Target, TwoClasses
from earbone_trainer.corpus.clips import Clip, by_class
from earbone_trainer.recipes.loading import read_toml, validated
from earbone_trainer.reporting.tables import metrics_table
from earbone_trainer.reporting.text import markdown_table, markdown_text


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


def model_card(manifest: Manifest, about: About, clips: Sequence[Clip], evaluations: Sequence[Evaluation]) -> str:
    model = manifest.model
    grid = model.embedder.grid
    windows = f"It scores windows of {grid.window_s} s, {grid.step_s} s apart, at {grid.sample_rate} Hz."
    sections = [
        *_title(manifest),
        f"{windows} {_thresholds(model.target)}",
        _voice(model),
        _subsystems_table(model),
        "## Data",
        about.data,
        _fitted_on(clips, model.target),
        about.credit,
        "## Terms",
        about.terms,
        _pretrained(manifest),
        "## Results",
        "In brackets are 95% intervals, over groups.",
        *map(metrics_table, evaluations),
        about.trials,
        "## What not to trust it for",
        about.limits,
    ]
    return "\n\n".join(section.strip() for section in sections if section) + "\n"


def adapted_card(
    manifest: Manifest, findings: Sequence[str], evaluations: Sequence[Evaluation], parent_card: str
) -> str:
    """The parent's card follows, since its data, terms and limits still hold."""
    model = manifest.model
    weights = ", ".join(f"{markdown_text(name)} {weight:.2f}" for name, weight in model.fusion.weights.items())
    sections = [
        *_title(manifest),
        *map(markdown_text, findings),
        f"The fusion weights are: {weights}. {_thresholds(model.target)}".strip(),
        *map(metrics_table, evaluations),
        "It has its parent's embedder, terms and limits. The figures below are the parent's, and not its own.",
        re.sub(r"(?m)^#", "##", parent_card),
    ]
    return "\n\n".join(sections)


def _title(manifest: Manifest) -> list[str]:
    notices = [f"**{markdown_text(notice.message)}**" for notice in manifest.notices]
    return [f"# {markdown_text(manifest.task)} {manifest.version}", *notices]


def _thresholds(target: Target) -> str:
    if isinstance(target, TwoClasses):
        return f"The threshold is {target.threshold}."
    if isinstance(target, MultiLabel):
        each = (f"{markdown_text(label)} {threshold}" for label, threshold in target.class_thresholds.items())
        return f"The thresholds are: {', '.join(each)}."
    return ""


def _voice(model: Model) -> str:
    if model.voice is None:
        return ""
    text = f"It scores only the voice, with pauses of up to {model.voice.longest_pause_s:g} s."
    if model.voice.learned:
        text += " Sounds like those of its training clips that hold no running speech count as voice too."
    return text


def _pretrained(manifest: Manifest) -> str:
    if not manifest.pretrained:
        return ""
    rows = [["Stage", "Pretrained model", "Its licence"]]
    for stage, origin in manifest.pretrained.items():
        rows.append([markdown_text(stage), markdown_text(origin.name), markdown_text(origin.licence)])
    return markdown_table(rows)


def _subsystems_table(model: Model) -> str:
    rows = [["Subsystem", "Encoder", "Fusion weight"]]
    for name, subsystem in model.subsystems.items():
        encoder = model.embedder.encoders[subsystem.encoder]
        kind: str = encoder.kind
        if isinstance(encoder, Trunk | Network) and encoder.int8_error is not None:
            kind += f", int8 (its output is {encoder.int8_error:.1%} from fp32's)"
        rows.append([markdown_text(name), kind, f"{model.fusion.weights[name]:.2f}"])
    return markdown_table(rows)


def _fitted_on(clips: Sequence[Clip], target: Target) -> str:
    groups = len({clip.group for clip in clips})
    minutes = sum(clip.duration_s for clip in clips) / 60
    text = f"Fitted on {len(clips)} clips in {groups} groups, {minutes:.0f} minutes in all"
    sizes = [f"{len(members)} {markdown_text(label)}" for label, members in by_class(clips, target).items()]
    return f"{text}: {', '.join(sizes)}." if sizes else f"{text}."
