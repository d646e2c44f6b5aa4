"""Results as text: a table to read, CSV, Raven selection tables and Audacity labels."""

import csv
import io
from collections.abc import Iterable, Sequence

from earbone.cells import file_cell, label_cell
from earbone.errors import ParameterError
from earbone.model import Model
from earbone.result import AudioSummary, Event, Result
from earbone_service.format_names import Format

_RAVEN_COLUMNS = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"),
    *("Begin Path", "File Offset (s)", "Annotation", "Score"),
)


def printable(text: str) -> str:
    """On one line, with nothing that a terminal would obey."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def _lines(rows: Iterable[Sequence[object]], separator: str = ",") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _number(score: float | None) -> str:
    return "-" if score is None else f"{score:.3f}"


class Writer:
    """Writes one result after another in a text format."""

    def __init__(self, form: Format, model: Model, *, windows: bool) -> None:
        if form in (Format.RAVEN, Format.AUDACITY) and (model.scope != "events" or windows):
            cause = "it cannot hold windows" if windows else "this task scores whole clips"
            raise ParameterError("invalid_parameter", f"The {form} format lists events, and {cause}. Use csv or json.")
        self._form, self._model, self._windows = form, model, windows
        self._selections, self._elapsed_s = 0, 0.0

    def header(self) -> str:
        if self._form == Format.RAVEN:
            return _lines([_RAVEN_COLUMNS], "\t")
        if self._form != Format.CSV:
            return ""
        if self._windows:
            return "file,start_s,end_s,score\n"
        return "file,start_s,end_s,score,channel,label\n" if self._model.scope == "events" else "file,score,label\n"

    def write(self, file: str, result: Result) -> str:
        label = label_cell(result.label)
        if self._form == Format.CSV:
            return _lines([file_cell(file), *row] for row in self._csv_rows(result, label))
        if self._form == Format.RAVEN:
            return self.raven_rows(file, result.events, result.audio, result.label)
        if self._form == Format.AUDACITY:
            return _lines(([f"{e.start_s:.6f}", f"{e.end_s:.6f}", label] for e in result.events), "\t")
        return _table(file, result)

    def _csv_rows(self, result: Result, label: str) -> list[Sequence[object]]:
        if self._windows:
            return [[window.start_s, window.end_s, window.score] for window in result.windows or []]
        if self._model.scope == "events":
            return [[event.start_s, event.end_s, event.score, event.channel, label] for event in result.events]
        return [[result.score, label]]

    def raven_rows(self, file: str, events: Sequence[Event], audio: AudioSummary, label: str | None) -> str:
        """Begin and End run on across files, as Raven expects. File Offset is the place in a file."""
        top_hz = min(audio.sample_rate, self._model.embedder.grid.sample_rate) / 2
        rows = []
        for event in events:
            self._selections += 1
            span = [round(self._elapsed_s + time_s, 3) for time_s in (event.start_s, event.end_s)]
            box = [self._selections, "Spectrogram 1", event.channel, *span, 0.0, top_hz]
            rows.append([*box, file_cell(printable(file)), event.start_s, label_cell(label), event.score])
        self._elapsed_s += audio.duration_s
        return _lines(rows, "\t")


def verdict(result: Result) -> str:
    text = f"{result.label}, score {result.score:.3f}" if result.label else f"{result.task} {result.score:.2f}"
    return text if result.threshold is None else f"{text} (threshold {result.threshold:g})"


def _table(file: str, result: Result) -> str:
    audio = result.audio
    parts = (f"{name} {part.score:.3f} (weight {part.weight:.2f})" for name, part in result.subsystems.items())
    rows = [
        ("audio", f"{audio.analysed_s:.1f} s analysed of {audio.duration_s:.1f} s, at {audio.sample_rate} Hz"),
        *(("subsystem", part) for part in parts),
        *(("class", f"{name} {chance:.3f}") for name, chance in (result.probabilities or {}).items()),
        *(("channel", f"{c.channel}: {_number(c.score)}") for c in result.channels if audio.channels > 1),
        *(("event", f"{e.start_s:.1f} to {e.end_s:.1f} s, {e.score:.3f}, channel {e.channel}") for e in result.events),
        *(("window", f"{w.start_s:.1f} to {w.end_s:.1f} s, {_number(w.score)}") for w in result.windows or []),
        *(("notice", notice.message) for notice in result.notices),
    ]
    lines = [f"{file}: {verdict(result)}", *(f"  {kind:<10} {text}" for kind, text in rows)]
    return "".join(printable(line) + "\n" for line in lines)
