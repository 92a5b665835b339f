"""Damaged models give a result or a ShapevizError. SHAPEVIZ_MUTATIONS sets how many are tried."""

import os
import random

import pytest

import shapeviz
from shapeviz.reading.weights import first_values
from shapeviz.settings import Settings
from tests.mutations import MODELS, with_bytes_changed, with_fields_changed

COUNT = int(os.environ.get("SHAPEVIZ_MUTATIONS", "600"))


def use(data):
    model = shapeviz.load(data)
    workspace = model._workspace
    for node in workspace.network.nodes:
        assert all(isinstance(name, str) for name in (node.label, *node.attributes))
    for value in workspace.network.values.values():
        if value.constant:
            first_values(value.constant, 4)
    for graph in (workspace.partitioned(Settings()), workspace.executed(Settings())):
        assert len(graph.origins.fates) == len(workspace.network.nodes)
    assert str(model.constants())


@pytest.mark.parametrize("mutate", [with_bytes_changed, with_fields_changed])
@pytest.mark.parametrize("name", MODELS)
def test_a_damaged_model_gives_a_result_or_a_clear_error(name, mutate):
    opened = 0
    for seed in range(COUNT // (2 * len(MODELS))):
        try:
            use(mutate(MODELS[name], random.Random(seed)))
            opened += 1
        except shapeviz.ShapevizError:
            continue
        except Exception as error:
            raise AssertionError(f"seed {seed}") from error
    assert opened
