"""A network small enough to build in a test, which still tells the demo's generated voices apart."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

DIM = 48
SHERPA = {"framework": "3d-speaker", "sample_rate": "16000", "feature_normalize_type": "global-mean"}


def tiny_network(path, name="x", metadata=SHERPA, shape=("N", "T", 80), seed=0, **saving):
    """It pools the mean of the rectified filter banks and their deviation, and projects both. Gives the path."""
    filters = shape[-1] if isinstance(shape[-1], int) else 80
    # The steps between neighbouring filters under 4 kHz show a voice's harmonics and formants.
    steps = np.diff(np.eye(filters))[:, :DIM]
    projection = (steps * np.random.default_rng(seed).uniform(0.5, 1, (2, 1, DIM))).astype(np.float32)
    nodes = [
        helper.make_node("Relu", [name], ["rectified"]),
        helper.make_node("ReduceMean", ["rectified"], ["mean"], axes=[1], keepdims=0),
        helper.make_node("Mul", [name, name], ["squares"]),
        helper.make_node("ReduceMean", ["squares"], ["variance"], axes=[1], keepdims=0),
        helper.make_node("Sqrt", ["variance"], ["deviation"]),
        helper.make_node("Concat", ["mean", "deviation"], ["pooled"], axis=-1),
        helper.make_node("MatMul", ["pooled", "projection"], ["embedding"]),
    ]
    weights = {"projection": projection.reshape(-1, DIM)}
    return save_graph(path, nodes, weights, name, metadata, shape, **saving)


def save_graph(path, nodes, weights, name="x", metadata=SHERPA, shape=("N", "T", 80), opset=13, **saving):
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("embedding", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(array, key) for key, array in weights.items()],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", opset)])
    helper.set_model_props(model, metadata)
    onnx.save(model, path, **saving)
    return path
