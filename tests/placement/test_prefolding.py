from shapeviz import Settings
from shapeviz.pipeline.workspace import Workspace
from shapeviz.reading.source import Source
from shapeviz.runtime.graphs import optimise
from shapeviz.runtime.prefolding import prefolded
from tests.corpus import model_path


def described(network):
    nodes = [(node.name, node.op_type, node.inputs, node.outputs) for node in network.nodes]
    return nodes, {v.id: v.constant.shape for v in network.values.values() if v.constant}


def test_folding_tied_embeddings_beforehand_leaves_the_graph_that_ort_makes():
    workspace = Workspace(Source(model_path("smollm2")))
    model = workspace.read()[0]

    by_ort = workspace.from_ort(*optimise("partitioned_graph", workspace.standin(), "basic"))
    ours = workspace.partitioned(Settings())

    assert len(prefolded(model, workspace.network).graph.node) == len(model.graph.node) - 1
    assert described(ours.network) == described(by_ort.network)
    assert ours.origins.fates == by_ort.origins.fates
