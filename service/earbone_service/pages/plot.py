"""The page's picture as a PNG file."""

from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from earbone.result import Result
from earbone_service.formats.names import printable
from earbone_service.formats.writer import headline
from earbone_service.pages.spectrogram import SpectrogramImage, peaks

_MOST_COLUMNS = 1400
_MOST_MARKED_WINDOWS = 200
_INK, _EVENT = "#0b5a7a", "#f2a33c"
_CLASS_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")  # Okabe and Ito's


def plot(result: Result, image: SpectrogramImage, name: str, score_range: tuple[float, float], path: Path) -> None:
    figure = Figure((12, 5), dpi=130, layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=[5, 2])
    _draw_spectrogram(above, image)
    above.set_title(printable(f"{name}: {headline(result)}"), loc="left", parse_math=False)

    lowest, highest = score_range
    below.set(xlabel="Seconds", ylabel="Score", xlim=(0, result.audio.duration_s))
    below.set_ylim(lowest, highest + 0.02 * (highest - lowest))
    if result.probabilities:
        _draw_classes(below, result, list(result.probabilities))
    else:
        _draw_scores(below, result, [window.score for window in result.windows or []], _INK, result.threshold)
        _shade_events(below, result, result.label, _EVENT)

    notes = [f"{result.task} {result.version}", *(notice.message for notice in result.notices)]
    figure.supxlabel("\n".join(notes), x=0.01, ha="left", size=8, parse_math=False)
    figure.savefig(path, format="png")


def _draw_spectrogram(axes: Axes, image: SpectrogramImage) -> None:
    cells = image.cells()
    extent = (0, len(cells) * image.column_s, 0, image.top_hz / 1000)
    shown = peaks(cells, 1 + len(cells) // _MOST_COLUMNS).T
    axes.imshow(shown, "magma", aspect="auto", origin="lower", extent=extent, vmin=0, vmax=255)
    axes.set(ylabel="kHz")


def _draw_classes(axes: Axes, result: Result, labels: list[str]) -> None:
    lines = []
    for label, colour in zip(labels, cycle(_CLASS_COLOURS)):
        scores = [(window.probabilities or {}).get(label) for window in result.windows or []]
        _draw_scores(axes, result, scores, colour, (result.thresholds or {}).get(label))
        _shade_events(axes, result, label, colour)
        lines.append(axes.lines[-1])
    legend = axes.legend(lines, map(printable, labels), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)


def _draw_scores(axes: Axes, result: Result, scores: list[float | None], colour: str, threshold: float | None) -> None:
    if threshold is not None:
        axes.axhline(threshold, color=colour, ls="--", lw=0.8)
    middles_s = [(window.start_s + window.end_s) / 2 for window in result.windows or []]
    marker = "." if len(scores) < _MOST_MARKED_WINDOWS else ""
    axes.plot(middles_s, np.array(scores, float), color=colour, marker=marker)


def _shade_events(axes: Axes, result: Result, label: str | None, colour: str) -> None:
    spans = [(event.start_s, event.end_s - event.start_s) for event in result.events if event.label == label]
    axes.broken_barh(spans, (0, 1.02), color=colour, alpha=0.35, lw=0)
