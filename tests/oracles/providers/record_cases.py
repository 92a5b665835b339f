"""Record where a provider puts the nodes of ONNX's node tests, or of seeded random graphs.

Usage: ENV/python-PROVIDER record_cases.py PROVIDER {node_tests | COUNT} OUT.json.gz

For each test that ORT loads, and each level: `nodes` as [first output, op type, side], `copies` as
[tensor, direction], and `on_cpu`, the count by op type. ORT's log cannot tell apart the unnamed
nodes of an expanded function, so where one op type is on both sides, the side is "either".
"""

import collections
import json
import re
import sys
import warnings
from pathlib import Path

import onnxruntime as ort
from onnx.backend.test.case.node import collect_testcases
from random_graphs import random_graph
from record import COPIES, CPU, name_uniquely, observe, placements, versions, walk, write_gzip

INSERTED = "InsertedPrecisionFreeCast_"


def recorded(model, provider, level):
    final, log, _ = observe(model, provider, level)
    provider_of = placements(log)
    nodes, copies = [], []
    for _, graph in walk(final):
        renamed = {n.input[0]: n.output[0] for n in graph.node if n.op_type == "MemcpyToHost"}
        for node in graph.node:
            output = next(filter(None, node.output))
            if node.op_type in COPIES:
                tensor = output if node.op_type == "MemcpyToHost" else node.input[0]
                copies.append([tensor.removeprefix(INSERTED), COPIES[node.op_type]])
            elif not node.name.startswith(INSERTED):
                try:
                    side = "cpu" if provider_of(node.op_type, node.name) == CPU else provider
                except RuntimeError:
                    side = "either"
                output = renamed.get(output, output).removeprefix(INSERTED)
                nodes.append([output, node.op_type, side])
    listed = re.search(rf"Node\(s\) placed on \[{CPU}\](.*?)(?:placed on|$)", log, re.DOTALL)
    lines = re.findall(r"AnEp\]   (\S+) \((.*)\)", listed[1]) if listed else []
    mixed = {op_type for _, op_type, side in nodes if side == "either"}
    on_cpu = collections.Counter(
        op_type for op_type, name in lines if op_type in mixed and not name.startswith(INSERTED)
    )
    return {"nodes": nodes, "copies": sorted(copies), "on_cpu": on_cpu}


def models(cases):
    if cases != "node_tests":
        return {str(seed): random_graph(seed) for seed in range(int(cases))}
    with warnings.catch_warnings(action="ignore"):
        return {case.name: case.model for case in collect_testcases(None)}


if __name__ == "__main__":
    _, provider, cases, target = sys.argv
    ort.set_default_logger_severity(4)
    tests = {}
    for name, model in models(cases).items():
        name_uniquely(model)
        try:
            tests[name] = {level: recorded(model, provider, level) for level in ("disabled", "all")}
        except Exception as error:
            print(name, "is not loaded:", " ".join(str(error).split())[:200], flush=True)
    text = json.dumps({"versions": versions(provider), "tests": tests}, separators=(",", ":"))
    write_gzip(Path(target), text)
    print(len(tests), "recorded")
