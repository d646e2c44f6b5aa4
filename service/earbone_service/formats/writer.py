"""Results as a table to read, CSV, Raven selection tables and Audacity labels."""

from collections.abc import Collection, Iterator, Sequence

from earbone.cells import csv_text, file_cell, label_cell
from earbone.errors import AudioError, ParameterError
from earbone.model import Model
from earbone.result import Event, Result, WindowScore
from earbone.target import MultiLabel
from earbone_service.formats.names import Format, printable
from earbone_service.formats.raven import RAVEN_COLUMNS, Selections


class Writer:
    """Writes one result after another in a text format."""

    def __init__(self, form: Format, model: Model, *, windows: bool, study_columns: Sequence[str] = ()) -> None:
        """`study_columns` are the user's own, which follow ours in CSV."""
        self._form = form
        self._study_columns = study_columns
        self._subsystems = list(model.subsystems)
        self._windows = windows
        self._has_events = model.event_target is not None
        self._window_classes = model.target.labels if isinstance(model.target, MultiLabel) else ()
        self._model_rate = model.embedder.grid.sample_rate
        self._selections = Selections()
        if form in (Format.RAVEN, Format.AUDACITY) and (windows or not self._has_events):
            cause = "it cannot hold windows" if windows else "this task scores whole clips"
            raise ParameterError("invalid_parameter", f"The {form} format lists events, and {cause}. Use csv or json.")

    def header(self) -> str:
        if self._form == Format.RAVEN:
            return csv_text([RAVEN_COLUMNS], "\t")
        if self._form == Format.CSV:
            ours = ["file", *self._csv_columns()]
            taken = {*ours, *self._study_columns}
            theirs = [_unused_name(name, taken) if name in ours else name for name in self._study_columns]
            return csv_text([[*ours, *map(label_cell, theirs)]])
        return ""

    def write(self, file: str, result: Result, study_cells: Sequence[str] = ()) -> str:
        if self._form == Format.CSV:
            return csv_text([file_cell(file), *row, *map(label_cell, study_cells)] for row in self._csv_rows(result))
        if self._form == Format.RAVEN:
            return csv_text(self._raven_rows(file, result), "\t")
        if self._form == Format.AUDACITY:
            return csv_text(map(_audacity_row, result.events), "\t")
        return _table(file, result)

    def write_refusal(self, file: str, error: AudioError, study_cells: Sequence[str]) -> str:
        """Where each file has one row, a file that was refused has its row too."""
        self._selections.pass_file(error.duration_s)
        if self._form != Format.CSV or self._windows or self._has_events:
            return ""
        blanks = [None] * (len(self._csv_columns()) - 1)
        return csv_text([[file_cell(file), *blanks, error.code, *map(label_cell, study_cells)]])

    def _csv_columns(self) -> list[str]:
        if self._windows:
            return ["start_s", "end_s", "score", *(f"score_{label}" for label in self._window_classes)]
        if self._has_events:
            return ["start_s", "end_s", "score", "channel", "label"]
        subsystems = [f"score_{name}" for name in self._subsystems]
        return ["score", "label", "version", "speech_s", *subsystems, "notices", "error"]

    def _csv_rows(self, result: Result) -> list[Sequence[object]]:
        if self._windows:
            return [self._window_row(window) for window in result.windows or []]
        if self._has_events:
            return [[e.start_s, e.end_s, e.score, e.channel, label_cell(e.label)] for e in result.events]
        subsystems = [result.subsystems[name].score for name in self._subsystems]
        notices = label_cell(" ".join(notice.code for notice in result.notices))
        overall = [result.score, label_cell(result.label), result.version, result.audio.speech_s]
        return [[*overall, *subsystems, notices, ""]]

    def _window_row(self, window: WindowScore) -> list[object]:
        probabilities = window.probabilities or {}
        return [window.start_s, window.end_s, window.score, *map(probabilities.get, self._window_classes)]

    def _raven_rows(self, file: str, result: Result) -> list[list[object]]:
        band_hz = (0.0, min(result.audio.sample_rate, self._model_rate) / 2)
        rows = [
            self._selections.row((e.start_s, e.end_s), band_hz, e.channel, file, e.start_s, e.label, e.score)
            for e in result.events
        ]
        self._selections.pass_file(result.audio.duration_s)
        return rows


def _unused_name(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name = f"table_{name}"
    return name


def _audacity_row(event: Event) -> list[str]:
    return [f"{event.start_s:.6f}", f"{event.end_s:.6f}", label_cell(event.label)]


def headline(result: Result) -> str:
    text = f"{result.label}, score {result.score:.3f}" if result.label else f"{result.task} {result.score:.2f}"
    return text if result.threshold is None else f"{text} (threshold {result.threshold:g})"


def _table(file: str, result: Result) -> str:
    lines = [f"{file}: {headline(result)}", *(f"  {kind:<10} {text}" for kind, text in _table_rows(result))]
    return "".join(printable(line) + "\n" for line in lines)


def _table_rows(result: Result) -> Iterator[tuple[str, str]]:
    audio = result.audio
    yield "audio", f"{audio.analysed_s:.1f} s analysed of {audio.duration_s:.1f} s, at {audio.sample_rate} Hz"
    if audio.speech_s is not None:
        yield "speech", f"{audio.speech_s:.1f} s"
    for name, subsystem in result.subsystems.items():
        yield "subsystem", f"{name} {subsystem.score:.3f} (weight {subsystem.weight:.2f})"
    for label, probability in (result.probabilities or {}).items():
        threshold = f" (threshold {result.thresholds[label]:g})" if result.thresholds else ""
        yield "class", f"{label} {probability:.3f}{threshold}"
    if audio.channels > 1:
        for channel in result.channels:
            yield "channel", f"{channel.channel}: {_score(channel.score)}"
    for event in result.events:
        span = f"{event.start_s:.1f} to {event.end_s:.1f} s"
        yield "event", f"{span}, {event.label} {event.score:.3f}, channel {event.channel}"
    for window in result.windows or []:
        yield "window", f"{window.start_s:.1f} to {window.end_s:.1f} s, {_score(window.score)}"
    for notice in result.notices:
        yield "notice", notice.message


def _score(score: float | None) -> str:
    return "-" if score is None else f"{score:.3f}"
