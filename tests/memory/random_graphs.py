"""Seeded graphs full of what the planner tells apart: views, in-place work, unread outputs, Ifs."""

import itertools
import random
from typing import NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

FLOAT = TensorProto.FLOAT
_CONSTANTS = {"flat": [-1], "axis": [0], "twice": [2, 1], "one": [1]}


class Made(NamedTuple):
    name: str
    shape: tuple[int, ...]


def random_model(seed):
    """A model, and its inputs as the oracle takes them."""
    chance = random.Random(seed)
    rows = chance.randint(2, 40)
    shapes = {"x": (rows, 4), "y": (rows, 4), "z": (chance.randint(2, 40), 4), "w": (4, 4)}
    declared = {"x": ["n", 4], "y": [chance.choice(["n", "m"]), 4], "z": [None, 4], "w": [4, 4]}
    pool = [Made(*item) for item in shapes.items()]
    nodes = _Generator(chance).nodes(pool, chance.randint(5, 40), depth=0)
    read = {name for node in nodes for name in node.input}
    results = [made for made in pool[4:] if chance.random() < (0.1 if made.name in read else 0.6)]
    inputs = [helper.make_tensor_value_info(name, FLOAT, dims) for name, dims in declared.items()]
    graph = helper.make_graph(
        nodes,
        "random",
        [*inputs, helper.make_tensor_value_info("flag", TensorProto.BOOL, [])],
        [_output(made) for made in dict.fromkeys([*results, pool[-1]])],
        [numpy_helper.from_array(np.array(values), name) for name, values in _CONSTANTS.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    specs = {name: {"shape": list(shape), "fill": [0.5]} for name, shape in shapes.items()}
    return model, specs | {"flag": {"shape": [], "fill": [seed % 2]}}


def _output(made):
    return helper.make_tensor_value_info(made.name, FLOAT, [None] * len(made.shape))


class _Generator:
    def __init__(self, chance):
        self.chance, self.names = chance, (f"t{number}" for number in itertools.count())

    def nodes(self, pool, count, depth):
        """Adds the float tensors that it makes to `pool`."""
        nodes = []

        def add(op, inputs, shape, outputs=1, **attributes):
            names = [next(self.names) for _ in range(outputs)]
            nodes.append(helper.make_node(op, inputs, names, f"n_{names[0]}", **attributes))
            return Made(names[0], shape)

        for _ in range(count):
            name, shape = self.chance.choice(pool[-6:] if self.chance.random() < 0.8 else pool)
            other = self.chance.choice([made.name for made in pool if made.shape == shape])
            kinds = ["unary"] * 5 + ["binary"] * 3 + ["cast", "flat", "reduce"]
            kinds += ["transpose", "tile", "topk", "unsqueeze"] * (
                len(shape) == 2 and shape[0] < 200
            )
            match self.chance.choice(kinds + ["if"] * (depth < 2)):
                case "unary":
                    op = self.chance.choice(["Sin", "Cos", "Relu", "Tanh", "Sigmoid", "Identity"])
                    made = add(op, [name], shape)
                case "binary":
                    made = add(self.chance.choice(["Add", "Mul"]), [name, other], shape)
                case "cast":
                    to = self.chance.choice([TensorProto.INT32, TensorProto.DOUBLE])
                    negated = add("Neg", [add("Cast", [name], shape, to=to).name], shape)
                    made = add("Cast", [negated.name], shape, to=FLOAT)
                case "flat":
                    made = add("Reshape", [name, "flat"], (int(np.prod(shape)),))
                case "reduce":
                    made = add("ReduceMax", [name], (), keepdims=0)
                case "transpose":
                    made = add("Transpose", [name], shape[::-1])
                case "tile":
                    made = add("Tile", [name, "twice"], (2 * shape[0], shape[1]))
                case "topk":
                    made = add("TopK", [name, "one"], (shape[0], 1), outputs=2)
                case "unsqueeze":
                    made = add("Unsqueeze", [name, "axis"], (1, *shape))
                case "if":
                    sides = ("then_branch", "else_branch")
                    made = add(
                        "If", ["flag"], shape, **{s: self.branch(pool, shape, depth) for s in sides}
                    )
            pool.append(made)
        return nodes

    def branch(self, outer, shape, depth):
        pool = list(outer)
        nodes = self.nodes(pool, self.chance.randint(0, 6), depth + 1)
        result = Made(next(self.names), shape)
        source = [made.name for made in pool if made.shape == shape][-1]
        op = self.chance.choice(["Sin", "Relu", "Identity"])
        nodes.append(helper.make_node(op, [source], [result.name], f"n_{result.name}"))
        return helper.make_graph(nodes, result.name, [], [_output(result)])
