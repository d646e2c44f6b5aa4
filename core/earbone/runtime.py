"""ONNX Runtime, set up to be quiet and to use one core for each call."""

import os
from typing import Any

# ONNX Runtime reads this once, as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

# Covers a program that imported ONNX Runtime before Earbone.
onnxruntime.disable_telemetry_events()


def open_session(graph: bytes) -> Any:
    """Parallel work comes from scoring several runs at once, which scales better than threads here."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for every input length
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
