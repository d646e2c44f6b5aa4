"""Scores files for `earbone predict`."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from earbone.audio.decode import decode
from earbone.errors import AudioError, ParameterError
from earbone.parallel import ordered_map
from earbone.predictor import Predictor
from earbone.result import Result
from earbone_service.formats.names import Format
from earbone_service.formats.writer import Writer, printable
from earbone_service.pages.view import view_of


def print_predictions(
    predictor: Predictor, files: Sequence[str], form: Format, threads: int, *, windows: bool, png: Path | None
) -> bool:
    """Print each file's result, in order. Say whether every file was scored."""
    writer = Writer(form, predictor.manifest.model, windows=windows)
    if form == Format.AUDACITY and len(files) > 1:
        raise ParameterError("invalid_parameter", "Audacity labels belong to one file. Name one, or use raven or csv.")
    if png and (len(files) > 1 or png.suffix.lower() != ".png"):
        raise ParameterError("invalid_parameter", "--plot draws one recording, into a file whose name ends in .png.")
    files_at_once = min(threads, len(files))

    def predict(file: str) -> Result | AudioError:
        source = sys.stdin.buffer if file == "-" else file
        try:
            if png:
                result = _predict_and_plot(predictor, source, file, threads, png)
                return result if windows else result.model_copy(update={"windows": None})
            return predictor.predict(source, windows=windows, threads=threads // files_at_once)
        except AudioError as error:
            return error

    all_scored = True
    _print(writer.header())
    for file, outcome in zip(files, ordered_map(predict, files, files_at_once), strict=True):
        if isinstance(outcome, AudioError):
            all_scored = False
            _print_refusal(file, outcome, form)
        else:
            _print_result(file, outcome, form, writer)
    return all_scored


def _predict_and_plot(predictor: Predictor, source: str | BinaryIO, name: str, threads: int, png: Path) -> Result:
    from earbone_service.pages.plot import plot  # matplotlib is slow to import

    view = view_of(predictor, decode(source), threads=threads)
    plot(view, Path(name).name, predictor.manifest.model.target.score_range, png)
    return view.result


def _print_result(file: str, result: Result, form: Format, writer: Writer) -> None:
    if form == Format.JSON:
        _print(json.dumps({"file": file, **result.model_dump()}) + "\n")
        return
    _print(writer.write(file, result))
    if form != Format.TABLE:  # the table shows them itself
        for notice in result.notices:
            _warn(file, notice.message)


def _print_refusal(file: str, error: AudioError, form: Format) -> None:
    _warn(file, error.message)
    if form == Format.JSON:
        _print(json.dumps({"file": file, "error": {"code": error.code, "message": error.message}}) + "\n")


def _print(text: str) -> None:
    """UTF-8 on every system, and a file name that is not valid text as its own bytes."""
    sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
    sys.stdout.buffer.flush()


def _warn(file: str, message: str) -> None:
    print(printable(f"{file}: {message}"), file=sys.stderr)
