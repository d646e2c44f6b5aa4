"""From PyTorch to a one-file ONNX graph, checked against its source."""

import logging
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn

from earbone.encoders.runtime import open_session
from earbone.errors import EarboneError
from earbone.parts import Floats

_INPUT = "frames"
_MOST_FP32_ERROR = 1e-3


@contextmanager
def _quietly() -> Iterator[None]:
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def relative_error(outputs: Sequence[Floats], references: Sequence[Floats]) -> float:
    found, wanted = (np.concatenate([part.ravel() for part in parts]) for parts in (outputs, references))
    return float(np.linalg.norm(found - wanted) / (np.linalg.norm(wanted) + 1e-30))


def run_graph(graph: bytes, inputs: Sequence[Floats]) -> list[Floats]:
    session = open_session(graph)
    return [session.run(None, {_INPUT: image})[0] for image in inputs]


def export(network: nn.Module, inputs: Sequence[Floats]) -> bytes:
    """A graph for inputs (1, planes, frames, bins) with any number of frames."""
    with _quietly():
        program = torch.onnx.export(
            network,
            (torch.from_numpy(inputs[0]),),
            input_names=[_INPUT],
            dynamic_shapes=({2: torch.export.Dim.AUTO},),
            opset_version=18,
            external_data=False,
            verbose=False,
        )
    assert program is not None
    graph = _without_provenance(program.model_proto)
    with torch.no_grad():
        references = [network(torch.from_numpy(image)).numpy() for image in inputs[:4]]
    if not (error := relative_error(run_graph(graph, inputs[:4]), references)) < _MOST_FP32_ERROR:
        cause = f"The exported network differs from the trained one by {error:.1%}."
        raise EarboneError("export_failed", f"{cause} Try other versions of torch and onnxruntime.")
    return graph


def _without_provenance(model: onnx.ModelProto) -> bytes:
    """The exporter records stack traces, which hold the paths of the machine that trained."""
    graph = model.graph
    entries: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info]
    for entry in (*entries, *graph.initializer):
        entry.ClearField("metadata_props")
    return bytes(model.SerializeToString())


def quantise(graph: bytes, inputs: Sequence[Floats]) -> bytes:
    """Static int8, with activation ranges taken from these inputs.

    Weights use 7 bits: on processors without VNNI, full 8-bit products overflow their 16-bit sums.
    """
    from onnxruntime import quantization  # after the core has turned telemetry off

    class Inputs(quantization.CalibrationDataReader):  # type: ignore[misc]
        feeds = iter(inputs)

        def get_next(self) -> dict[str, Floats] | None:
            return next(({_INPUT: image} for image in self.feeds), None)

    with tempfile.TemporaryDirectory() as folder, _quietly():
        source, result = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
        source.write_bytes(graph)
        quantization.quantize_static(
            source,
            result,
            Inputs(),
            op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool"],
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )
        return result.read_bytes()
