"""Where a stream resumes, when the offsets in the atlas and in Kafka disagree."""

from ripemap_atlas.derive.recording import record
from ripemap_atlas.store import offsets
from ripemap_streaming.resuming import resume
from tests.support.commands import table
from tests.support.orchards import posed_tags, received_photo


def test_offsets_that_cannot_be_trusted_are_noticed(atlas):
    assert resume(atlas, "a/t/1", "t", {0: 0}, {0: 0}) == ({0: 0}, [])
    offsets.advance(atlas, "a/t/1", {0: 5})
    assert resume(atlas, "a/t/1", "t", {0: 2}, {0: 9}) == ({0: 5}, [])
    start, (notice,) = resume(atlas, "b/t/2", "t", {0: 0}, {0: 9})
    assert (start, "another broker" in notice) == ({0: 0}, True)
    record(atlas, "a/t/1", [received_photo(0, "a", posed_tags())])
    start, (notice,) = resume(atlas, "a/t/1", "t", {0: 0}, {0: 3})
    assert (start, "back in time" in notice) == ({0: 0}, True)
    record(atlas, "a/t/1", [received_photo(0, "b", posed_tags())])
    assert len(table(atlas.address, "photos")) == 2
    record(
        atlas, "a/t/1", [received_photo(1, "c", posed_tags()).model_copy(update={"sent_at": 7.0})]
    )
    offsets.advance(atlas, "a/t/1", {0: 2})
    for timestamp, start in ((7.0, 2), (8.0, 0)):
        assert resume(atlas, "a/t/1", "t", {0: 0}, {0: 9}, lambda *_, t=timestamp: t)[0] == {
            0: start
        }
