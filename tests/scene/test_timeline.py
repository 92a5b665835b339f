from itertools import combinations

import shapeviz
from tests.corpus import model_path


def test_a_subgraphs_buffers_are_drawn_clear_of_its_parents():
    timeline, _ = shapeviz.load(model_path("silero_vad")).show()._presenter.finished().timeline()
    (device,) = timeline["devices"]
    placed = [buffer for buffer in device["buffers"] if buffer[3] is not None]

    assert device["patternText"] == "ORT's pattern, 256 B, and 14.5 KiB for subgraphs"
    for (size, first, last, offset), (size2, first2, last2, offset2) in combinations(placed, 2):
        is_at_once = first <= last2 and first2 <= last
        assert not (is_at_once and offset < offset2 + size2 and offset2 < offset + size)
