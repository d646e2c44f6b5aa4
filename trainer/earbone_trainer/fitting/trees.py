"""LightGBM's trees, fitted and written as an ONNX graph."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import lightgbm
import numpy as np
import onnx
from numpy.typing import NDArray
from sklearn.utils.class_weight import compute_sample_weight

from earbone.parallel import usable_cores
from earbone.parts import Floats
from earbone.target import MultiClass, Target, Value
from earbone_trainer.recipes.back_ends import TreesRecipe

_SETTINGS = {
    # Few bins and a bounded pool keep the histograms of 100,000 columns in memory.
    "max_bin": 31,
    "histogram_pool_size": 512,
    "force_col_wise": True,
    "deterministic": True,
    "use_missing": False,
    "verbosity": -1,
}


def fit_boosters(
    recipe: TreesRecipe, embeddings: Floats, targets: Floats, target: Target, seed: int
) -> list[lightgbm.Booster]:
    """Cross entropy with balanced classes, or L1 for a value. Their outputs, side by side, are the target's."""

    def fit(rows: Floats, labels: NDArray[Any], weights: NDArray[Any] | None, **objective: object) -> lightgbm.Booster:
        settings = {
            **_SETTINGS,
            **objective,
            "num_leaves": recipe.leaves,
            "learning_rate": recipe.learning_rate,
            "feature_fraction": recipe.feature_fraction,
            "min_data_in_leaf": min(20, max(1, len(labels) // 10)),
            "num_threads": usable_cores(),
            "seed": seed % 2**31,
        }
        return lightgbm.train(settings, lightgbm.Dataset(rows, labels, weight=weights, params=settings), recipe.rounds)

    if isinstance(target, Value):
        return [fit(embeddings, targets.ravel(), None, objective="l1")]
    if isinstance(target, MultiClass):
        labels = targets.argmax(axis=1)
        weights = compute_sample_weight("balanced", labels)
        return [fit(embeddings, labels, weights, objective="multiclass", num_class=target.outputs)]
    boosters = []
    for wanted in targets.T:
        known = ~np.isnan(wanted)
        rows = embeddings if known.all() else embeddings[known]  # a copy would bring them from the disk into memory
        boosters.append(fit(rows, wanted[known], compute_sample_weight("balanced", wanted[known]), objective="binary"))
    return boosters


def boosters_graph(boosters: Sequence[lightgbm.Booster]) -> bytes:
    """From embeddings (rows, dimensions) to the boosters' raw scores (rows, outputs)."""
    attributes: dict[str, Any] = defaultdict(list)
    trees = 0
    outputs = 0
    for booster in boosters:
        own_outputs = booster.num_model_per_iteration()
        for index, info in enumerate(booster.dump_model()["tree_info"]):
            _add_tree(attributes, info["tree_structure"], trees, outputs + index % own_outputs)
            trees += 1
        outputs += own_outputs

    make = onnx.helper
    ensemble = make.make_node(
        "TreeEnsembleRegressor", ["embeddings"], ["outputs"], domain="ai.onnx.ml", n_targets=outputs, **attributes
    )
    taken = make.make_tensor_value_info("embeddings", onnx.TensorProto.FLOAT, [None, boosters[0].num_feature()])
    given = make.make_tensor_value_info("outputs", onnx.TensorProto.FLOAT, [None, outputs])
    graph = make.make_graph([ensemble], "trees", [taken], [given])
    opsets = [make.make_opsetid("", 18), make.make_opsetid("ai.onnx.ml", 3)]
    return bytes(make.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())


def _add_tree(attributes: dict[str, list[Any]], root: dict[str, Any], tree: int, output: int) -> None:
    def add(prefix: str, **cells: object) -> None:
        for name, cell in cells.items():
            attributes[f"{prefix}_{name}"].append(cell)

    nodes = [root]
    for index, node in enumerate(nodes):  # grows as children are found
        is_leaf = "leaf_value" in node
        add("nodes", treeids=tree, nodeids=index, modes="LEAF" if is_leaf else "BRANCH_LEQ")
        if is_leaf:
            add("nodes", featureids=0, values=0.0, truenodeids=0, falsenodeids=0)
            add("target", treeids=tree, nodeids=index, ids=output, weights=float(node["leaf_value"]))
        else:
            add("nodes", featureids=node["split_feature"], values=_rounded_down(node["threshold"]))
            add("nodes", truenodeids=len(nodes), falsenodeids=len(nodes) + 1)
            nodes += [node["left_child"], node["right_child"]]


def _rounded_down(threshold: float) -> float:
    """In float32, such that every float32 falls on the same side of it."""
    rounded = np.float32(threshold)
    return float(rounded if float(rounded) <= threshold else np.nextafter(rounded, np.float32(-np.inf)))
