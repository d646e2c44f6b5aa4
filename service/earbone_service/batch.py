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
from earbone_service.format_names import Format
from earbone_service.formats import Writer, printable
from earbone_service.pages.view import view_of


def print_predictions(
    predictor: Predictor,
    files: Sequence[str],
    form: Format,
    threshold: float | None,
    threads: int,
    *,
    windows: bool,
    picture: Path | None,
) -> bool:
    """Print each file's result, in order. Say whether every file was scored."""
    threshold = predictor.checked_threshold(threshold)
    writer = Writer(form, predictor.manifest.model, windows=windows)
    if form == Format.AUDACITY and len(files) > 1:
        raise ParameterError("invalid_parameter", "Audacity labels belong to one file. Name one, or use raven or csv.")
    if picture and (len(files) > 1 or picture.suffix.lower() != ".png"):
        raise ParameterError("invalid_parameter", "--plot draws one recording, into a file whose name ends in .png.")
    at_once = min(threads, len(files))

    def predict(file: str) -> Result | AudioError:
        source = sys.stdin.buffer if file == "-" else file
        try:
            if picture:
                result = _plotted(predictor, source, file, threshold, threads, picture)
                return result if windows else result.model_copy(update={"windows": None})
            return predictor.predict(source, threshold=threshold, windows=windows, threads=threads // at_once)
        except AudioError as error:
            return error

    all_scored = True
    _print(writer.header())
    for file, outcome in zip(files, ordered_map(predict, files, at_once), strict=True):
        if isinstance(outcome, AudioError):
            all_scored = False
            _warn(file, outcome.message)
            if form == Format.JSON:
                _print(json.dumps({"file": file, "error": {"code": outcome.code, "message": outcome.message}}) + "\n")
        elif form == Format.JSON:
            _print(json.dumps({"file": file, **outcome.model_dump()}) + "\n")
        else:
            _print(writer.write(file, outcome))
            for notice in outcome.notices if form != Format.TABLE else []:
                _warn(file, notice.message)
    return all_scored


def _plotted(
    predictor: Predictor, source: str | BinaryIO, name: str, threshold: float | None, threads: int, picture: Path
) -> Result:
    from earbone_service.pages.plot import plot  # matplotlib is slow to import

    view = view_of(predictor, decode(source), threshold, threads=threads)
    plot(view, Path(name).name, predictor.manifest.model.target, picture)
    return view.result


def _print(text: str) -> None:
    """UTF-8 on every system, and a file name that is not valid text as its own bytes."""
    sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
    sys.stdout.buffer.flush()


def _warn(file: str, message: str) -> None:
    print(printable(f"{file}: {message}"), file=sys.stderr)
