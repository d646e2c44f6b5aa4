"""The page's picture as a PNG file."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from earbone.target import Target, Value
from earbone_service.formats import printable, verdict
from earbone_service.pages.spectrogram import peaks
from earbone_service.pages.view import View

_MOST_COLUMNS = 1400
_INK, _EVENT = "#0b5a7a", "#f2a33c"


def plot(view: View, name: str, target: Target, path: Path) -> None:
    result, picture, figure = view.result, view.picture, Figure((12, 5), dpi=130, layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=[5, 2])
    cells, windows = picture.cells(), result.windows or []
    extent = (0, len(cells) * picture.column_s, 0, picture.top_hz / 1000)
    shown = peaks(cells, 1 + len(cells) // _MOST_COLUMNS).T
    above.imshow(shown, "magma", aspect="auto", origin="lower", extent=extent, vmin=0, vmax=255)
    above.set_title(printable(f"{name}: {verdict(result)}"), loc="left", parse_math=False)
    above.set(ylabel="kHz")
    scores = np.array([window.score for window in windows], float)
    below.plot([(w.start_s + w.end_s) / 2 for w in windows], scores, color=_INK, marker="." * (len(scores) < 200))
    scale = (target.lowest, target.highest) if isinstance(target, Value) else (0, 1.02)
    below.set(xlabel="Seconds", ylabel="Score", xlim=(0, result.audio.duration_s), ylim=scale)
    below.broken_barh([(e.start_s, e.end_s - e.start_s) for e in result.events], (0, 1.02), color=_EVENT, alpha=0.35)
    if result.threshold is not None:
        below.axhline(result.threshold, color="grey", ls="--", lw=1)
    notes = [f"{result.task} {result.version}", *(notice.message for notice in result.notices)]
    figure.supxlabel("\n".join(notes), x=0.01, ha="left", size=8, parse_math=False)
    figure.savefig(path, format="png")
