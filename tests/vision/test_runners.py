"""The CPU runtimes give the same output for one graph."""

from importlib.util import find_spec

import numpy as np
import pytest

from ripemap_vision.model_file import FRUIT_MODEL, read_model
from ripemap_vision.runners import LiteRtRunner, runner_of


def test_each_cpu_runtime_gives_the_same_heat_even_on_white():
    if not find_spec("openvino"):
        pytest.skip("LiteRT is the only runtime here")
    graph = read_model(FRUIT_MODEL).graph
    pairs = np.random.default_rng(0).integers(90, 128, (64, 32, 6), np.int8)
    quickest, litert = (
        runner.run(pairs)["heat"] for runner in (runner_of(graph), LiteRtRunner(graph))
    )
    assert np.abs(quickest - litert).mean() < 0.15
