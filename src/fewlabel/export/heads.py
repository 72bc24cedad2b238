"""The heads of `learn` as ONNX graphs."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from fewlabel.core.arrays import one_hot, squared_lengths
from fewlabel.core.errors import FewlabelError
from fewlabel.core.graph import STEEPNESS
from fewlabel.core.space import Space, View
from fewlabel.learn import heads
from fewlabel.learn.auto import PoolModel
from fewlabel.model import Model

OPSET = helper.make_opsetid("", 18)


class Graph:
    """`graph.Add(a, b)` adds that node and gives its output's name. An input that is not a name is a constant."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def __getattr__(self, operator: str) -> Any:
        def add(*inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
            names = [f"{operator}_{len(self.nodes)}_{number}" for number in range(outputs)]
            self.nodes.append(helper.make_node(operator, list(map(self._named, inputs)), names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def _named(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.int64 if array.dtype.kind in "iu" else np.float32)
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name


def write_head(model: Model, path: Path) -> None:
    graph = Graph()
    last = helper.make_node("Identity", [_apply(graph, model.head, "vectors")], ["probabilities"])
    given, made = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", width])]
        for name, width in (("vectors", model.width), ("probabilities", len(model.classes)))
    )
    whole = helper.make_graph([*graph.nodes, last], "classifier", given, made, graph.constants)
    onnx.save(helper.make_model_gen_version(whole, opset_imports=[OPSET], producer_name="fewlabel"), path)


def _apply(graph: Graph, head: object, vectors: str) -> str:
    match head:
        case View():
            centred = graph.Sub(graph.Slice(vectors, [head.start], [head.start + len(head.centre)], [1]), head.centre)
            return graph.Div(centred, head.scale or graph.Max(graph.ReduceL2(centred, [1]), 1e-20))
        case Space():
            return graph.MatMul(graph.Concat(*(_apply(graph, view, vectors) for view in head.views), axis=1), head.axes)
        case heads.Constant():
            return graph.Add(graph.Mul(graph.Slice(vectors, [0], [1], [1]), 0.0), head.probabilities)
        case heads.Linear():
            return graph.Softmax(_scores(graph, head, vectors))
        case heads.Mixture():
            return graph.MatMul(_apply(graph, head.components, vectors), one_hot(head.owners, head.owners.max() + 1))
        case heads.Neighbours():
            votes = _mean_nearby(graph, vectors, head.anchors, head.count, head.probabilities)[0]
            return graph.Div(votes, graph.ReduceSum(votes, [1]))
        case heads.Product():
            views = (graph.Gather(vectors, view, axis=1) for view in head.views)
            opinions = (_apply(graph, each, view) for each, view in zip(head.heads, views, strict=True))
            return graph.Softmax(graph.Sum(*(graph.Log(graph.Max(opinion, 1e-30)) for opinion in opinions)))
        case heads.Perceptron():
            values = _apply(graph, head.prepare, vectors)
            for layer in head.layers[:-1]:
                values = graph.Relu(_scores(graph, layer, values))
            return _apply(graph, head.layers[-1], values)
        case heads.Reader():
            return _apply(
                graph, head.head, graph.Mul(graph.Slice(vectors, [head.start], [head.stop], [1]), head.factor)
            )
        case heads.Blend():
            return graph.Mean(*(_apply(graph, each, vectors) for each in head.heads))
        case PoolModel():
            points = _apply(graph, head.space, vectors)
            nearby, nearest = _mean_nearby(graph, points, head.anchors.astype(np.float32), head.count, head.remainders)
            scores = graph.Add(graph.MatMul(points, head.weights), nearby)
            return graph.Softmax(graph.Mul(scores, graph.Div(head.reach, graph.Max(nearest, head.reach))))
    raise FewlabelError("A model that holds your own estimator or module cannot be exported; convert that yourself.")


def _scores(graph: Graph, linear: heads.Linear, vectors: str) -> str:
    return graph.Add(graph.MatMul(graph.Sub(vectors, linear.centre), linear.weights), linear.bias)


def _mean_nearby(graph: Graph, rows: str, anchors: np.ndarray, count: int, values: np.ndarray) -> tuple[str, str]:
    """The nearest anchors' values, weighted by `closeness`; and the squared distance to the very nearest."""
    centre = anchors.mean(axis=0)
    rows, anchors = graph.Sub(rows, centre), anchors - centre
    partial = graph.Add(graph.MatMul(rows, -2 * anchors.T), squared_lengths(anchors))
    smallest, positions = graph.TopK(partial, [min(count, len(anchors))], largest=0, outputs=2)
    distances = graph.Relu(graph.Add(smallest, graph.ReduceSumSquare(rows, [1])))
    shares = graph.Softmax(
        graph.Mul(graph.Div(distances, graph.Max(graph.ReduceMax(distances, [1]), 1e-12)), -STEEPNESS)
    )
    return graph.Einsum(shares, graph.Gather(values, positions), equation="rn,rnc->rc"), graph.ReduceMin(distances, [1])
