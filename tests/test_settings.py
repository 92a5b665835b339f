from pathlib import Path

import numpy as np
import pytest

from shapeviz import Settings
from shapeviz.errors import SettingsError
from shapeviz.settings import NamedSize


def test_spellings_of_one_session_are_one_cache_key():
    first = Settings(provider="CUDAExecutionProvider", level=" ALL", sizes={"x": [1, 2]})
    second = Settings(provider="cuda", sizes=[{"x": np.array([1, 2])}])

    assert len({first, second, first.replace()}) == 1


def test_each_analysis_has_its_own_default_provider():
    assert (Settings().placement_provider, Settings().memory_provider) == ("cuda", "cpu")
    assert Settings(provider="WebGPU").memory_provider == "webgpu"


def test_sizes_keep_their_order():
    settings = Settings(sizes=["a=1", {"b": 2}, [Path("s.yaml")]])

    assert settings.size_items == ("a=1", NamedSize("b", 2), "s.yaml")


def test_an_override_may_be_a_numpy_integer():
    assert Settings(free_dimension_overrides={"n": np.int64(2)}) == Settings(
        free_dimension_overrides=[("n", 2)]
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"level": "max"}, "Use one of: disabled, basic, extended, all"),
        ({"levle": "all"}, "No setting named 'levle'"),
        ({"sizes": 3}, "Give a shape string or a dict"),
        ({"free_dimension_overrides": {"n": -1}}, "Give a whole number"),
        ({"free_dimension_overrides": {"n": 2**70}}, "Give a whole number"),
        ({"free_dimension_overrides": "n=2"}, "Give a dict"),
        ({"provider_options": "a=b"}, "Give a dict"),
    ],
)
def test_a_wrong_setting_says_what_would_work(changes, message):
    with pytest.raises(SettingsError, match=message):
        Settings().replace(**changes)
