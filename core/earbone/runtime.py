"""ONNX Runtime, set up to be quiet and to use one core for each call, or the GPU that `EARBONE_DEVICE` asks for."""

import os
from typing import Any

from earbone.errors import BundleError

# ONNX Runtime reads this once, as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

# Covers a program that imported ONNX Runtime before Earbone.
onnxruntime.disable_telemetry_events()

_CUDA = "CUDAExecutionProvider"
# TF32 would move scores, and cuDNN's full search would run again for every length of input.
_PROVIDERS = {
    "cpu": ["CPUExecutionProvider"],
    "cuda": [(_CUDA, {"use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"})],
}


def open_session(graph: bytes) -> Any:
    """Parallel work comes from scoring several runs at once, which scales better than threads here."""
    if (device := os.environ.get("EARBONE_DEVICE") or "cpu") not in _PROVIDERS:
        raise BundleError("device_unusable", f"EARBONE_DEVICE is '{device}'. Set it to cpu or cuda.")
    if device == "cuda" and _CUDA not in onnxruntime.get_available_providers():
        raise _no_cuda("this ONNX Runtime is for the CPU. Install onnxruntime-gpu in place of onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for every input length
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(graph, options, providers=_PROVIDERS[device])
    if device == "cuda" and _CUDA not in session.get_providers():  # it falls back to the CPU by itself
        raise _no_cuda("CUDA does not start. Check the GPU, its driver, and the CUDA and cuDNN libraries")
    return session


def _no_cuda(cause: str) -> BundleError:
    return BundleError("device_unusable", f"EARBONE_DEVICE is 'cuda', but {cause}.")
