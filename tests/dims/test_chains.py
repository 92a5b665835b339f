"""Random chains of ops that change shapes, against ORT's runs at small sizes."""

import contextlib
import math
import random

import numpy as np
import onnx
import pytest

import shapeviz
from shapeviz import limits
from shapeviz.pipeline.dims import sizes_of
from shapeviz.settings import Settings
from tests.dims.real_runs import REFUSALS, inferred, run, session_of, sizes_at
from tests.models import text_model

ENDS = [2**63 - 1, -(2**63), 2**31 - 1, 10**9]
MOST_ELEMENTS = 20_000


class Chain:
    """Each step takes the latest tensor, which has three axes, and makes another such."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick, self.between = self.random.choice, self.random.randint
        self.nodes, self.weights, self.tensors = [], {}, ["x"]
        self.has_bounds = True

    def op(self, op, *inputs, outputs=1, **attributes):
        """An input that is not a name becomes a constant."""
        names = []
        for item in inputs:
            names.append(item if isinstance(item, str) else f"c{len(self.weights)}")
            if not isinstance(item, str):
                self.weights[names[-1]] = item
        made = [f"v{len(self.nodes)}_{at}" for at in range(outputs)]
        self.nodes.append(onnx.helper.make_node(op, names, made, **attributes))
        return self.pick(made)

    def model(self):
        proto = text_model("g (float[a,b,c] x) => () {}", 19, **self.weights)
        proto.graph.node.extend(self.nodes)
        made = (n for node in self.nodes if "Sequence" not in node.op_type for n in node.output)
        proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in made)
        return proto

    def dim(self):
        shape = self.op("Shape", self.pick(self.tensors))
        return self.op("Gather", shape, [self.between(-3, 2)])

    def number(self, low=-4, high=6):
        """A constant, or an integer that is worked out from sizes."""
        kind, small = self.between(0, 9), [self.pick([-3, -2, -1, 1, 2, 2, 3, 4])]
        if kind < 4:
            return [self.between(low, high)]
        value = self.dim()
        for _ in range(self.between(0, 2)):
            other = self.pick([self.dim, lambda: small, lambda: small])()
            match self.between(0, 6):
                case 0 | 1:
                    value = self.op(self.pick(["Add", "Sub", "Mul", "Min", "Max"]), value, other)
                case 2:
                    value = self.op("Div", value, other)
                case 3:
                    value = self.op("Mod", value, other, fmod=self.between(0, 1))
                case 4:
                    value = self.pick([self.op("Neg", value), self.op("Clip", value, 2, 5)])
                case 5:
                    test = self.op(self.pick(["Less", "Equal", "GreaterOrEqual"]), value, other)
                    value = self.op("Where", test, small, value)
                case 6:
                    factor = np.float32(self.pick([0.5, 1.5, 2, 3, 0.1, 0.7, -2]))
                    real = self.op(self.pick(["Mul", "Div"]), self.op("Cast", value, to=1), factor)
                    real = self.op(self.pick(["Floor", "Ceil", "Identity"]), real)
                    value = self.op("Cast", real, to=7)
        return value

    def vector(self, *items):
        return self.op("Concat", *items, axis=0)

    def window(self, size):
        options = {"strides": [self.between(1, 3)], "dilations": [self.pick([1, 1, 2])]}
        if self.between(0, 2):
            return options | {"pads": [self.between(0, size - 1), self.between(0, size - 1)]}
        return options | {"auto_pad": self.pick(["VALID", "SAME_UPPER", "SAME_LOWER"])}

    def step_slice(self, x, axis):
        start, end = (self.pick([self.number(), self.number(), [self.pick(ENDS)]]) for _ in "se")
        return self.op("Slice", x, start, end, [axis], [self.pick([1, 1, 2, 3, -1, -2])])

    def step_reshape(self, x, axis):
        target = [self.pick([[0], [0], [1], [2], self.dim()]) for _ in range(3)]
        if not self.between(0, 3):
            # Bounds do not allow for a target that works out to 0 or -1.
            target[self.between(0, 2)], self.has_bounds = self.number(), False
        if self.between(0, 4):
            target[axis] = [-1]
        return self.op("Reshape", x, self.vector(*target))

    def step_pad(self, x, axis):
        pads = self.vector(self.number(-2, 3), self.number(-2, 3))
        return self.op("Pad", x, pads, "", [axis], mode=self.pick(["constant", "reflect", "edge"]))

    def step_pool(self, x, axis):
        size, op = self.between(1, 4), self.pick(["MaxPool", "AveragePool", "LpPool"])
        return self.op(op, x, kernel_shape=[size], ceil_mode=axis % 2, **self.window(size))

    def step_convolve(self, x, axis):
        size, op = self.between(1, 4), self.pick(["Conv", "ConvTranspose"])
        one, weights = self.op("ReduceSum", x, [1]), np.ones((1, 1, size), np.float32)
        return self.op(op, one, weights, **self.window(size))

    def step_resize(self, x, axis):
        if self.between(0, 1):
            return self.op("Resize", x, "", "", self.number(1, 6), axes=[axis % 3])
        scale = np.float32([self.between(1, 7) / self.between(1, 7)])
        return self.op("Resize", x, "", scale, axes=[axis % 3])

    def step_range(self, x, axis):
        ends = [self.op("Squeeze", self.number()) for _ in "sl"]
        places = self.op("Range", *ends, self.pick([1, 1, 2, -1, -3]))
        if self.between(0, 1):
            return self.op("Gather", x, places, axis=axis)
        return self.op("Add", x, self.op("Cast", places, to=1))

    def step_split(self, x, axis):
        if self.between(0, 1):
            count = self.between(2, 3)
            return self.op("Split", x, outputs=count, axis=axis, num_outputs=count)
        first = self.number(0, 3)
        rest = self.op("Sub", self.op("Gather", self.op("Shape", x), [axis]), first)
        return self.op("Split", x, self.vector(first, rest), outputs=2, axis=axis)

    def step_repeat(self, x, axis):
        counts = [[1]] * 3
        counts[axis] = self.number(0, 3)
        return self.op(self.pick(["Tile", "Expand"]), x, self.vector(*counts))

    def step_join(self, x, axis):
        op = self.pick(["Add", "Add", "MatMul", "Concat"])
        attributes = {"axis": axis} if op == "Concat" else {}
        return self.op(op, *self.random.sample([x, self.pick(self.tensors)], 2), **attributes)

    def step_rearrange(self, x, axis):
        match self.between(0, 3):
            case 0:
                return self.op("Transpose", x, perm=self.random.sample(range(3), 3))
            case 1:
                return self.op("Unsqueeze", self.op("Flatten", x, axis=axis), [axis])
            case 2:
                return self.op("ReduceSum", x, [axis])
        return self.op("TopK", x, self.number(1, 3), outputs=2, axis=axis)[:-1] + "0"

    def step_sequence(self, x, axis):
        x = self.op("Slice", x, [0], [9], [axis])
        parts = self.op("SplitToSequence", x, self.between(1, 3), axis=axis)
        if self.between(0, 1):
            parts = self.op("SequenceErase", parts, self.between(-1, 1))
        if self.between(0, 1):
            parts = self.op("SequenceInsert", parts, x)
        if self.between(0, 1):
            return self.op("Relu", self.op("SequenceAt", parts, self.between(-1, 1)))
        return self.op("Relu", self.op("ConcatFromSequence", parts, axis=axis))

    def grow(self, feeds):
        """Add a step, unless ORT runs it at none of the sizes. Gives the runs."""
        step = getattr(self, self.pick([name for name in dir(self) if name.startswith("step_")]))
        count, runs = len(self.nodes), []
        tensor = step(self.tensors[-1], self.between(-3, 2))
        with contextlib.suppress(*REFUSALS):
            session = session_of(self.model())
            for feed in feeds:
                with contextlib.suppress(*REFUSALS):
                    runs.append((feed, run(session, feed)))
        elements = [math.prod(real[tensor][0]) for _, real in runs]
        if 0 < max(elements, default=0) < MOST_ELEMENTS:
            self.tensors.append(tensor)
            return runs
        del self.nodes[count:]
        return []


def faults(seed):
    """What differs from ORT after each step, and how many runs were compared."""
    chain, found, count = Chain(seed), [], 0
    shapes = [(1, 1, 1), *([chain.pick([1, 2, 3, 4, 6, 7, 12]) for _ in "abc"] for _ in range(6))]
    feeds = [{"x": np.ones(shape, np.float32)} for shape in shapes]
    for _ in range(6):
        if found or not (runs := chain.grow(feeds)):
            continue
        feeds, model = [feed for feed, _ in runs], shapeviz.load(chain.model())
        ranged = sizes_of(model._workspace, Settings(sizes="x[1..12,1..12,1..12]"))
        for feed, real in runs:
            sizes, count, at = sizes_at(model, feed), count + 1, feed["x"].shape
            ours = inferred(sizes, real)
            found += [("shape", at, n, ours[n], real[n]) for n in real if ours[n] != real[n]]
            has_bounds = chain.has_bounds and all(0 not in shape for shape, _ in real.values())
            for name, (shape, _) in real.items() if has_bounds else ():
                bounds = zip(ranged.upper_shape(name) or shape, shape, strict=True)
                if any(bound is not None and bound < size for bound, size in bounds):
                    found.append(("bound", at, name, ranged.upper_shape(name), shape))
            untrue = ("sizes_refused", "size_from_data")
            found += [(f.code, at, f.text) for f in sizes.findings if f.code in untrue]
        assert model.dims().classes
    return found, count


@pytest.mark.parametrize(("first", "formula_size"), [(0, 100), (50, 100), (100, 100), (150, 6)])
def test_sizes_are_orts_and_within_their_bounds(first, formula_size, monkeypatch):
    monkeypatch.setattr(limits, "FORMULA_SIZE", formula_size)
    results = {seed: faults(seed) for seed in range(first, first + 50)}
    assert {seed: found[0] for seed, (found, _) in results.items() if found} == {}
    assert sum(count for _, count in results.values()) > 500
