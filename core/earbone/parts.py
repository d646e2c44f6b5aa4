"""The base of everything that a manifest describes, and how its arrays and graphs become files.

Dumping a part with `context=files` adds them to that dictionary, named by content, and leaves the
names in the JSON. Validating with the same context brings them back.
"""

import hashlib
import io
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, SerializationInfo, ValidationInfo

from earbone.arrays import read_array

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Context(NamedTuple):
    """The whole seconds of audio, on each side of a second, that its output depends on."""

    before_s: int
    after_s: int

    @classmethod
    def widest(cls, contexts: "list[Context]") -> "Context":
        return cls(*map(max, zip((0, 0), *contexts, strict=True))) if contexts else cls(0, 0)


def _store(content: bytes, suffix: str, info: SerializationInfo[Any]) -> str:
    name = hashlib.sha256(content).hexdigest()[:12] + suffix
    info.context[name] = content
    return name


def _fetch(name: object, info: ValidationInfo[Any]) -> bytes:
    if not isinstance(name, str) or name not in (info.context or {}):
        raise ValueError(f"the bundle has no file {name!r}")
    return bytes(info.context[name])


def _store_array(array: NDArray[Any], info: SerializationInfo[Any]) -> str:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return _store(buffer.getvalue(), ".npy", info)


def _fetch_array(value: object, info: ValidationInfo[Any]) -> NDArray[Any]:
    if not isinstance(value, np.ndarray):
        value = read_array(io.BytesIO(_fetch(value, info)))
    return np.ascontiguousarray(value)


def _fetch_floats(value: object, info: ValidationInfo[Any]) -> Floats:
    return _fetch_array(value, info).astype(np.float32, copy=False)


def _store_graph(graph: bytes, info: SerializationInfo[Any]) -> str:
    return _store(graph, ".onnx", info)


def _fetch_graph(value: object, info: ValidationInfo[Any]) -> bytes:
    return value if isinstance(value, bytes) else _fetch(value, info)


Array = Annotated[NDArray[Any], PlainValidator(_fetch_array), PlainSerializer(_store_array)]
FloatArray = Annotated[Floats, PlainValidator(_fetch_floats), PlainSerializer(_store_array)]
Graph = Annotated[bytes, PlainValidator(_fetch_graph), PlainSerializer(_store_graph)]
