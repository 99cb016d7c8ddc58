"""Photos that are shrunk for a slow link stand for their originals."""

import numpy as np

from ripemap_producers.message_builder import MessageBuilder
from ripemap_producers.outgoing import EnvelopeBuilder
from ripemap_producers.source_files import SourceFile
from ripemap_schemas.examined import unpack_fruit
from ripemap_simulator.flight import Flight
from ripemap_simulator.scenario import Scenario
from ripemap_streaming.examining import Examiner, ExaminerOptions
from ripemap_vision.decoding import DecodedImage
from ripemap_vision.model_file import FRUIT_MODEL
from ripemap_vision.training.evaluation.box_scoring import count_hits
from tests.support.photos import jpeg, noise


def test_a_shrunk_photo_gives_the_original_s_id_pose_and_fruit(tmp_path):
    scenario = Scenario(rows=2, trees_per_row=8, height_m=6, view="down", drones=1)
    path = next(iter(Flight(scenario, tmp_path / "flight").photos()))
    sent = MessageBuilder(70).build(EnvelopeBuilder().outgoing_photo(SourceFile(path)))
    assert len(sent.jpeg) < path.stat().st_size / 3
    examiner = Examiner([FRUIT_MODEL], ExaminerOptions())
    small, whole = (
        examiner.examine(sent.jpeg, sent.envelope.to_header()),
        examiner.examine(path.read_bytes(), None),
    )
    assert (small.photo_id, small.tags) == (whole.photo_id, whole.tags)
    found, wanted = (unpack_fruit(e.predictions[0].fruit) for e in (small, whole))
    assert count_hits(found, wanted[:, [0, 1, 2, 2]]) > 0.85 * max(len(found), len(wanted)) > 10


def test_a_shrunk_photo_is_turned_as_its_original_is(tmp_path):
    (tmp_path / "a.jpg").write_bytes(jpeg(noise(0, (3200, 2400)), main={"Orientation": 6}))
    photo = EnvelopeBuilder().outgoing_photo(SourceFile(tmp_path / "a.jpg"))
    small = DecodedImage.of_shrunk_copy(MessageBuilder(5).build(photo).jpeg, photo.tags).scaled(
        1 / 8
    )
    assert np.abs(small.astype(int) - DecodedImage(photo.read()).scaled(1 / 8)).mean() < 3
