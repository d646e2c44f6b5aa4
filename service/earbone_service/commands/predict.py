"""Scores files for `earbone predict`."""

import json
import math
import sys
from collections.abc import Sequence
from pathlib import Path

from earbone.audio.blocks import blocks_between
from earbone.audio.decode import decode
from earbone.errors import AudioError, ParameterError
from earbone.parallel import ordered_map
from earbone.predictor import Predictor
from earbone.result import Event, Result, WindowScore
from earbone_service.commands.inputs import InputFile, Inputs, warn
from earbone_service.formats.names import Format
from earbone_service.formats.writer import Writer
from earbone_service.pages.spectrogram import Spectrogram
from earbone_service.pages.view import view_of

_END_SLACK_S = 0.05  # times are rounded


def print_predictions(
    predictor: Predictor, inputs: Inputs, form: Format, threads: int, *, windows: bool, png: Path | None
) -> bool:
    """Print each file's result, in order. Say whether every file was scored."""
    writer = Writer(form, predictor.manifest.model, windows=windows, study_columns=inputs.study_columns)
    files = inputs.files
    if form == Format.AUDACITY and len(files) > 1:
        raise ParameterError("invalid_parameter", "Audacity labels belong to one file. Name one, or use raven or csv.")
    if png and (len(files) > 1 or files[0].span or png.suffix.lower() != ".png"):
        raise ParameterError("invalid_parameter", "--plot draws one recording, into a file whose name ends in .png.")
    if form == Format.RAVEN and any(file.span for file in files):
        raise ParameterError("invalid_parameter", "A Raven table needs whole files, and the table has spans. Use csv.")
    files_at_once = min(threads, len(files))

    def predict(file: InputFile) -> Result | AudioError:
        try:
            if png:
                result = _predict_and_plot(predictor, file, threads, png)
                return result if windows else result.model_copy(update={"windows": None})
            return _predict(predictor, file, threads // files_at_once, windows=windows)
        except AudioError as error:
            return error

    all_scored = True
    _print(writer.header())
    for file, outcome in zip(files, ordered_map(predict, files, files_at_once), strict=True):
        if isinstance(outcome, AudioError):
            all_scored = False
            warn(file.name, outcome.message)
        if form == Format.JSON:
            _print(_json_line(file, outcome, inputs.study_columns))
        elif isinstance(outcome, AudioError):
            _print(writer.write_refusal(file.name, outcome, file.study_cells))
        else:
            _print(writer.write(file.name, outcome, file.study_cells))
            for notice in outcome.notices if form != Format.TABLE else []:  # the table shows them itself
                warn(file.name, notice.message)
    return all_scored


def _predict(predictor: Predictor, file: InputFile, threads: int, *, windows: bool) -> Result:
    if file.span is None:
        return predictor.predict(file.source, windows=windows, threads=threads)
    start_s, end_s = file.span
    blocks = blocks_between(decode(file.source, skip_s=start_s), start_s, end_s)
    result = predictor.predict_blocks(blocks, windows=windows, threads=threads)
    if math.isfinite(end_s) and start_s + result.audio.duration_s < end_s - _END_SLACK_S:
        cause = f"The table's span ends at {end_s:g} s, past the end of the file."
        raise AudioError("span_past_end", f"{cause} Check that start_s and end_s are in seconds.")
    timed: list[Event | WindowScore] = [*result.events, *(result.windows or [])]
    for part in timed:  # so that times count from the start of the file
        part.start_s = round(part.start_s + start_s, 3)
        part.end_s = round(part.end_s + start_s, 3)
    return result


def _predict_and_plot(predictor: Predictor, file: InputFile, threads: int, png: Path) -> Result:
    from earbone_service.pages.plot import plot  # matplotlib is slow to import

    model = predictor.manifest.model
    spectrogram = Spectrogram(model.embedder.grid.sample_rate)
    result = view_of(predictor, decode(file.source), spectrogram.add, threads=threads).result
    plot(result, spectrogram.image(), Path(file.name).name, model.target.score_range, png)
    return result


def _json_line(file: InputFile, outcome: Result | AudioError, study_columns: Sequence[str]) -> str:
    line: dict[str, object] = {"file": file.name}
    if isinstance(outcome, AudioError):
        line["error"] = {"code": outcome.code, "message": outcome.message}
    else:
        line |= outcome.model_dump()
    if study_columns:
        line["table"] = dict(zip(study_columns, file.study_cells, strict=True))
    return json.dumps(line) + "\n"


def _print(text: str) -> None:
    """UTF-8 on every system, and a file name that is not valid text as its own bytes."""
    sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
    sys.stdout.buffer.flush()
