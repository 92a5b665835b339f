"""Compare a result with what ORT did, as tests/oracles/providers/record.py saved it."""

import gzip
import json
from collections import Counter
from functools import cache

import shapeviz
from tests import corpus

DATA = corpus.DATA / "placement"
PROBES = sorted(path.stem for path in (DATA / "probes").glob("*.onnx"))
SESSIONS = {
    "cuda": {"provider": "cuda"},
    "webgpu": {"provider": "webgpu", "provider_options": {"preferredLayout": "NCHW"}},
}
INSERTED = "InsertedPrecisionFreeCast_"


def read(relative):
    return json.loads(gzip.decompress((DATA / relative).read_bytes()))


@cache
def corpus_model(name):
    return shapeviz.load(corpus.model_path(name))


def probe(name, **settings):
    return shapeviz.load(DATA / "probes" / f"{name}.onnx", **settings)


def short(provider):
    return provider.lower().removesuffix("executionprovider")


def our_nodes(result):
    """The provider, and ORT's word for the reason, by graph path, first output and op type."""
    return {
        (node.graph, node.output, node.op_type): (provider, reason and _as_logged(reason.code))
        for node, provider, reason in zip(
            result.graph.network.nodes, result.providers, result.reasons, strict=True
        )
    }


def _as_logged(code):
    return "no_kernel" if code.startswith("no_kernel") else code


def their_nodes(recording, key="nodes"):
    """Without the Casts that ORT puts around float16 after partitioning."""
    return {
        (tuple(map(tuple, row["path"] or ())), _unwrapped(row["output"]), row["op_type"]): (
            short(row["provider"]),
            row.get("reason"),
        )
        for row in recording[key]
        if not row["name"].startswith(INSERTED)
    }


def _unwrapped(name):
    return name and name.removeprefix(INSERTED)


def disagreements(result, theirs):
    """Among the nodes that both have. ORT logs no reason for some, and then any will do."""
    ours = our_nodes(result)
    return [
        (key, ours[key], (provider, reason))
        for key, (provider, reason) in theirs.items()
        if key in ours and ours[key] != (provider, reason or ours[key][1])
    ]


def differences(result, recorded, is_complete):
    """From a recording of record_cases.py. Later fusions leave only some nodes to compare."""
    ours = {
        (node.output, node.op_type): provider
        for node, provider in zip(result.graph.network.nodes, result.providers, strict=True)
    }
    theirs = {(output, op_type): side for output, op_type, side in recorded["nodes"]}
    found = [key for key, side in theirs.items() if side not in ("either", ours.get(key, side))]
    if our_copies(result) != Counter(map(tuple, recorded["copies"])):
        found.append("copies")
    if is_complete:
        found += theirs.keys() - ours.keys()
        # ORT merges Casts after partitioning.
        found += [key for key in ours.keys() - theirs.keys() if key[1] != "Cast"]
        on_cpu = Counter(key[1] for key in theirs if ours.get(key) == "cpu")
        found += [op for op, count in recorded["on_cpu"].items() if on_cpu[op] != count]
    return found + [f.code for f in result.findings if f.code == "no_kernel_anywhere"]


def our_copies(result):
    return Counter((copy.tensor, copy.direction) for copy in result.copies)


def their_copies(recording):
    return Counter((_unwrapped(copy["tensor"]), copy["direction"]) for copy in recording["memcpy"])
