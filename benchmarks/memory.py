"""The memory plan's speed, and its tight plan on MiniMalloc's hard instances.

python -m benchmarks.memory [FOLDER], where FOLDER is MiniMalloc's benchmarks/challenging.
"""

import argparse
import csv
import gc
import statistics
import time
from pathlib import Path

from onnx import TensorProto, helper

import shapeviz
from shapeviz.analysis.memory.pattern import Need, height, pattern_offsets
from shapeviz.analysis.memory.planner import make_plan
from shapeviz.analysis.memory.program import build_program, on_host
from shapeviz.analysis.memory.schedule import make_schedule
from shapeviz.analysis.memory.tight import lower_bound, tight_offsets
from shapeviz.analysis.memory.timeline import Timeline
from shapeviz.graph import ValueType
from shapeviz.pipeline.cache import collector_paused
from shapeviz.pipeline.workspace import NO_FILES
from shapeviz.reading.build import build_network
from tests.corpus import RECORDED, model_path


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def print_table(columns, rows):
    for row in (columns, ["---"] + ["--:"] * (len(columns) - 1), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()


def residual_chain(count):
    """Blocks of new buffers, in-place work, views and reuse."""
    nodes = []
    for at in range(0, count, 4):
        nodes += [
            helper.make_node("Sin", [f"t{at}"], [f"t{at + 1}"]),
            helper.make_node("Relu", [f"t{at + 1}"], [f"t{at + 2}"]),
            helper.make_node("Identity", [f"t{at + 2}"], [f"t{at + 3}"]),
            helper.make_node("Add", [f"t{at}", f"t{at + 3}"], [f"t{at + 4}"]),
        ]
    ends = [[helper.make_tensor_value_info(f"t{at}", TensorProto.FLOAT, None)] for at in (0, count)]
    opsets = [helper.make_opsetid("", 17)]
    model = helper.make_model(helper.make_graph(nodes, "chain", *ends), opset_imports=opsets)
    return build_network(model, NO_FILES)


@collector_paused()  # As it is in the explorer and on the command line.
def plan(network):
    """Order, owners, lifetimes, peak and pattern. Every fifth block's dim is unnamed."""
    types = [ValueType.tensor(TensorProto.FLOAT, (dim, 64)) for dim in (None, "a", "a", "b", "b")]

    def type_of(name):
        return types[int(name[1:]) // 4 % 5]

    program = build_program(network, network.graphs, type_of, on_host(network))
    schedule = make_schedule(make_plan(program, type_of, reuse=True), {})
    timeline = Timeline(schedule, "cpu", lambda name: 256 * (1 + int(name[1:]) // 4 % 5))
    return timeline.peak_bytes, timeline.pattern


def growth():
    earlier = None
    for count in (1_000, 10_000, 100_000):
        network = residual_chain(count)
        gc.collect()
        taken = statistics.median(seconds(lambda n=network: plan(n)) for _ in range(7))
        yield f"{count:,}", f"{taken * 1000:.0f}", f"{taken / earlier:.1f}x" if earlier else ""
        earlier = taken


def slider_move(model, sizes):
    result = model.memory(sizes)
    return result.verdict, result.findings


def corpus():
    for name in RECORDED:
        model = shapeviz.load(model_path(name))
        first = model.memory()
        free, sizes = first.sizes.free, dict.fromkeys(first.missing_dims, 100)
        result = model.memory(sizes)
        moves = [
            seconds(lambda m=model, s=sizes | {dim.name: size}: slider_move(m, s))
            for dim in free
            if dim.kind == "dim" and dim.value
            for size in range(dim.value + dim.step, dim.value + 4 * dim.step, dim.step)
        ]
        sentences = seconds(lambda r=result: r.explanations)
        packing = seconds(lambda r=result: r.tight)
        tight = result.tight
        yield (
            name,
            f"{len(result.steps):,}",
            f"{statistics.median(moves) * 1000:.0f}" if moves else "fixed",
            f"{sentences * 1000:.0f}",
            f"{packing * 1000:.0f}",
            *(
                above(size, tight.lower_bound_bytes)
                for size in (result.pattern_bytes, tight.size_bytes)
            ),
        )


def above(size, bound):
    return f"{size / bound - 1:.1%}" if size and bound else "unknown"


def minimalloc(folder):
    for path in sorted(folder.glob("*.csv")):
        with path.open(newline="") as file:
            rows = list(csv.DictReader(file))
        needs = [Need(int(row["size"]), int(row["lower"]), int(row["upper"]) - 1) for row in rows]
        needs.sort(key=lambda need: need.first_step)
        pattern, start = pattern_offsets(needs), time.process_time()
        tight = tight_offsets(needs, pattern)
        taken, bound = time.process_time() - start, lower_bound(needs)
        packings = pattern, tight_offsets(needs, pattern, effort=0), tight
        overs = [above(height(needs, offsets), bound) for offsets in packings]
        yield path.name[0], len(needs), *overs, f"{height(needs, tight):,}", f"{taken:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    folder = parser.parse_args().folder
    print_table(["Nodes", "Planning (ms)", "Growth"], growth())
    times = ["Slider move (ms)", "Sentences (ms)", "Tight plan (ms)"]
    print_table(["Model", "Steps", *times, "Pattern above bound", "Tight above bound"], corpus())
    if folder:
        packings = ["ORT's best fit", "No search", "Tight plan"]
        print_table(["Instance", "Buffers", *packings, "Bytes", "Seconds"], minimalloc(folder))


if __name__ == "__main__":
    main()
