"""LightGBM's trees, fitted and written as an ONNX graph."""

from collections import defaultdict
from typing import Any

import lightgbm
import numpy as np
import onnx

from earbone.parts import Floats
from earbone.target import Target, Value


def fit_booster(embeddings: Floats, targets: Floats, target: Target, rounds: int, **settings: Any) -> lightgbm.Booster:
    """Cross entropy with balanced classes, or L1 for a value."""
    weights = None
    if isinstance(target, Value):
        settings["objective"] = "l1"
    else:
        sizes = np.bincount(targets.astype(int))
        weights = sizes.mean() / sizes[targets.astype(int)]
        settings |= {"objective": "binary" if target.outputs == 1 else "multiclass", "num_class": target.outputs}
    # Few bins and a bounded pool keep the histograms of 100,000 columns in memory.
    settings |= {"max_bin": 31, "histogram_pool_size": 512, "force_col_wise": True, "deterministic": True}
    settings |= {"use_missing": False, "min_data_in_leaf": min(20, max(1, len(targets) // 10)), "verbosity": -1}
    return lightgbm.train(settings, lightgbm.Dataset(embeddings, targets, weight=weights, params=settings), rounds)


def booster_graph(booster: lightgbm.Booster, outputs: int) -> bytes:
    """From embeddings (rows, dimensions) to the booster's raw scores (rows, outputs)."""
    columns: dict[str, list[Any]] = defaultdict(list)

    def add(prefix: str, **cells: object) -> None:
        for name, cell in cells.items():
            columns[f"{prefix}_{name}"].append(cell)

    for tree, info in enumerate(booster.dump_model()["tree_info"]):
        nodes = [info["tree_structure"]]
        for index, node in enumerate(nodes):  # grows as children are found
            is_leaf = "leaf_value" in node
            add("nodes", treeids=tree, nodeids=index, modes="LEAF" if is_leaf else "BRANCH_LEQ")
            if is_leaf:
                add("nodes", featureids=0, values=0.0, truenodeids=0, falsenodeids=0)
                add("target", treeids=tree, nodeids=index, ids=tree % outputs, weights=float(node["leaf_value"]))
            else:
                add("nodes", featureids=node["split_feature"], values=_rounded_down(node["threshold"]))
                add("nodes", truenodeids=len(nodes), falsenodeids=len(nodes) + 1)
                nodes += [node["left_child"], node["right_child"]]

    make, floats = onnx.helper, onnx.TensorProto.FLOAT
    ensemble = make.make_node(
        "TreeEnsembleRegressor",
        ["embeddings"],
        ["outputs"],
        None,
        None,
        "ai.onnx.ml",
        None,
        n_targets=outputs,
        **columns,
    )
    inputs = [make.make_tensor_value_info("embeddings", floats, [None, booster.num_feature()])]
    graph = make.make_graph(
        [ensemble], "trees", inputs, [make.make_tensor_value_info("outputs", floats, [None, outputs])]
    )
    opsets = [make.make_opsetid("", 18), make.make_opsetid("ai.onnx.ml", 3)]
    return bytes(make.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())


def _rounded_down(threshold: float) -> float:
    """In float32, such that every float32 falls on the same side of it."""
    rounded = np.float32(threshold)
    return float(rounded if float(rounded) <= threshold else np.nextafter(rounded, np.float32(-np.inf)))
