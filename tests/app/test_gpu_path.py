"""The path for GPUs, run on the CPU: Keras graphs, in batches and half precision."""

import pytest

from ripemap_app.models import float_weights, model_files
from ripemap_schemas.examined import unpack_fruit
from ripemap_streaming.examining import Examiner, ExaminerOptions
from ripemap_vision.training.evaluation.box_scoring import count_hits
from tests.support.apple_photos import apple_photo
from tests.support.commands import ripemap, table


@pytest.mark.fleet
def test_it_finds_what_the_int8_path_finds():
    models, photos = model_files((), None), [apple_photo(0, 0), b"broken", apple_photo(0, 1)]
    usual, half = (
        Examiner(models, ExaminerOptions(gpu=gpu), float_weights(models, None)).examine_all(
            photos, [None] * 3
        )
        for gpu in (False, True)
    )
    assert [each.reason for each in half] == [None, "not a JPEG", None]
    for wanted, found in zip(usual[::2], half[::2], strict=True):
        fruit, boxes = (
            unpack_fruit(found.predictions[0].fruit),
            unpack_fruit(wanted.predictions[0].fruit),
        )
        assert count_hits(fruit, boxes[:, [0, 1, 2, 2]]) >= max(len(fruit), len(boxes), 4) - 1
        assert found.predictions[1].labels[0].index in [
            x.index for x in wanted.predictions[1].labels
        ]


@pytest.mark.fleet
def test_run_takes_it_with_the_built_in_models(bootstrap, tmp_path):
    (tmp_path / "a.jpg").write_bytes(apple_photo(0, 0))
    options = "--atlas", "a.gpkg", "--bootstrap", bootstrap, "--device", "gpu"
    ripemap("run", "a.jpg", *options, cwd=tmp_path)
    found = table(tmp_path / "a.gpkg", "detections")
    assert {row["model"] for row in found} == {"fruit", "inception-v3"}
