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

from earbone.errors import EarboneError
from earbone.parts import Floats
from earbone.progress import say
from earbone.runtime import open_session

_INPUT = "frames"
_MOST_FP32_ERROR = 1e-3
_MOST_INT8_ERROR = 0.15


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


def export(network: nn.Module, inputs: Sequence[Floats], *, any_length: bool) -> bytes:
    """A graph for inputs (1, planes, frames, bins)."""
    with _quietly():
        program = torch.onnx.export(
            network,
            (torch.from_numpy(max(inputs, key=np.size)),),
            input_names=[_INPUT],
            dynamic_shapes=({2: torch.export.Dim.AUTO},) if any_length else None,
            opset_version=20,  # the first in which GELU is one operator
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


def quantised_if_close(
    graph: bytes, typical: Sequence[Floats] | None, real: Sequence[Floats]
) -> tuple[bytes, float | None]:
    """The int8 graph and its error on real audio, or the fp32 one if that error is large."""
    small = _quantise(graph, typical)
    if (error := relative_error(run_graph(small, real), run_graph(graph, real))) < _MOST_INT8_ERROR:
        return small, error
    say(f"int8 would change the network's output by {error:.0%}, so it stays fp32, which is slower.")
    return graph, None


def _quantise(graph: bytes, typical: Sequence[Floats] | None) -> bytes:
    """Static int8 with ranges from typical inputs. With none, a transformer's ranges are found as it runs.

    Weights use 7 bits: on processors without VNNI, full 8-bit products overflow their 16-bit sums.
    """
    from onnxruntime import quantization  # after the core has turned telemetry off

    class Inputs(quantization.CalibrationDataReader):  # type: ignore[misc]
        feeds = iter(typical or [])

        def get_next(self) -> dict[str, Floats] | None:
            return next(({_INPUT: image} for image in self.feeds), None)

    with tempfile.TemporaryDirectory() as folder, _quietly():
        source, result = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
        source.write_bytes(graph)
        weights = {"per_channel": True, "reduce_range": True, "weight_type": quantization.QuantType.QInt8}
        if typical is None:
            quantization.quantize_dynamic(source, result, ["MatMul"], **weights)
        else:
            operators, unsigned = ["Conv", "Add", "Relu", "MaxPool"], quantization.QuantType.QUInt8
            quantization.quantize_static(
                source, result, Inputs(), op_types_to_quantize=operators, activation_type=unsigned, **weights
            )
        return result.read_bytes()
