"""Raven's selection tables, over a sequence of files."""

from collections.abc import Sequence

from earbone.cells import file_cell, label_cell
from earbone_service.formats.names import printable

RAVEN_COLUMNS = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"),
    *("Begin Path", "File Offset (s)", "Annotation", "Score"),
)


class Selections:
    """Begin and End run on across every file that Raven opens. File Offset is the place in one."""

    def __init__(self) -> None:
        self._count = 0
        self._elapsed_s = 0.0

    def row(
        self,
        span_s: Sequence[float],
        band_hz: Sequence[float],
        channel: int,
        file: str,
        offset_s: float,
        label: str,
        score: float,
    ) -> list[object]:
        """`span_s` counts from the end of the files that have been passed."""
        self._count += 1
        times_s = [round(self._elapsed_s + time_s, 3) for time_s in span_s]
        box = [self._count, "Spectrogram 1", channel, *times_s, *band_hz]
        return [*box, file_cell(printable(file)), offset_s, label_cell(label), score]

    def pass_file(self, duration_s: float) -> None:
        self._elapsed_s += duration_s
