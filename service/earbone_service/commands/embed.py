"""Writes embeddings for `earbone embed`."""

import zipfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbone.errors import AudioError, ParameterError
from earbone.parallel import ordered_map
from earbone.predictor import Predictor
from earbone.progress import progress, say
from earbone.scoring.embeddings import Embeddings
from earbone_service.commands.inputs import InputFile, warn
from earbone_service.storage.files import replacing


def write_embeddings(
    predictor: Predictor, files: Sequence[InputFile], out: Path, threads: int, *, windows: bool
) -> bool:
    """Say whether every file was embedded."""
    if out.suffix != ".npz" or not out.parent.is_dir():
        raise ParameterError("invalid_parameter", "--out must end in .npz, and be in a folder that exists.")
    files_at_once = min(threads, len(files))

    def embed(file: InputFile) -> Embeddings | AudioError:
        try:
            return predictor.embed(file.source, threads=threads // files_at_once)
        except AudioError as error:
            return error

    columns = defaultdict(list)
    outcomes = progress(ordered_map(embed, files, files_at_once), "Embedding", len(files))
    for file, outcome in zip(files, outcomes, strict=True):
        if isinstance(outcome, AudioError):
            warn(file.name, outcome.message)
            continue
        rows = _window_rows(file.name, outcome) if windows else _clip_row(file.name, outcome)
        for name, values in rows.items():
            columns[name].append(values)

    embedded = len(columns["file"])
    if embedded:
        arrays = {name: np.concatenate(parts) for name, parts in columns.items()}
        _save(
            out, {"task": np.array(predictor.manifest.task), "version": np.array(predictor.manifest.version), **arrays}
        )
        say(f"{out} has {len(arrays['file'])} rows, from {embedded} of {len(files)} files.")
    return embedded == len(files)


def _save(path: Path, arrays: dict[str, NDArray[Any]]) -> None:
    """`np.savez` cannot name an array `file`."""
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def _clip_row(file: str, embeddings: Embeddings) -> dict[str, NDArray[Any]]:
    by_encoder = {f"embedding_{name}": mean[None] for name, mean in embeddings.clip.items()}
    return {"file": np.array([file]), **by_encoder}


def _window_rows(file: str, embeddings: Embeddings) -> dict[str, NDArray[Any]]:
    return {
        "file": np.repeat(file, len(embeddings.start_s)),
        "channel": embeddings.channel,
        "start_s": embeddings.start_s,
        "end_s": embeddings.end_s,
        **{f"embedding_{name}": rows for name, rows in embeddings.windows.items()},
    }
