"""Photos that are sent as links to a bucket, a web server or a mount."""

import socket

import fsspec
import pytest
from moto.server import ThreadedMotoServer

from ripemap_common.errors import UnreachableError
from ripemap_schemas.envelope import Envelope, Link
from ripemap_schemas.examined import photo_id_of
from ripemap_streaming.examining import Examiner, ExaminerOptions
from tests.support.commands import ripemap, table, wait_for, watching
from tests.support.photos import jpeg, noise
from tests.support.topics import inbox


@pytest.fixture
def bucket():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = "http://{}:{}".format(*server.get_host_and_port())
    files = fsspec.filesystem("s3", endpoint_url=endpoint, key="k", secret="s")
    files.mkdir("farm")
    yield (
        files,
        {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": "k",
            "AWS_SECRET_ACCESS_KEY": "s",
            "AWS_EC2_METADATA_DISABLED": "true",
        },
    )
    server.stop()


@pytest.mark.fleet
def test_a_bucket_is_replayed_as_a_swarm_followed_and_linked_to(bucket, bootstrap, tmp_path):
    (files, env), kafka = bucket, ("--bootstrap", bootstrap, "--topic", "links")
    for n, name in enumerate(["open/a/0", "open/a/1", "open/b/0", "open/b/1", "openly/0"]):
        files.pipe(f"farm/{name}.JPG", jpeg(noise(n), time=f"{10 + n // 2}:00:0{n % 2}"))
    ripemap("send", "s3://farm/open/a", "s3://farm/open/b", "--swarm", "--link", *kafka, env=env)
    uploading = "--upload-to", "s3://farm/open/up", "--drone", "local"
    (tmp_path / "a.jpg").write_bytes(jpeg(noise(9)))
    ripemap("send", tmp_path / "a.jpg", *uploading, *kafka, env=env)
    with (
        watching("s3://farm/openly", "--link", *kafka, env=env),
        inbox(bootstrap, "links") as messages,
    ):
        wait_for(lambda: len(messages()) == 6)
        files.pipe("farm/openly/1.JPG", jpeg(noise(7)))
        wait_for(lambda: len(messages()) == 7)
        assert not any(message.value for message in messages())
    files.pipe("farm/open/b/1.JPG", jpeg(noise(8)))
    atlas, allowed = tmp_path / "a.gpkg", ("--allow-links", "s3://farm/open", "--model", "fruit")
    ripemap("stream", "--atlas", atlas, *kafka, *allowed, "--drain", env=env)
    assert sorted(p["drone"] for p in table(atlas, "photos")) == [
        "DJI #1",
        "DJI #1",
        "DJI #2",
        "local",
    ]
    reasons = sorted(row["reason"][-9:] for row in table(atlas, "rejects"))
    assert reasons == [" its hash", "ks` names", "ks` names"]


@pytest.mark.parametrize("way", ["../b.jpg", "%2e%2e/b.jpg", "x::file://{}/b.jpg"])
def test_a_link_cannot_leave_its_prefix(tmp_path, way):
    (tmp_path / "open").mkdir()
    (tmp_path / "b.jpg").write_bytes(jpeg())
    url = f"file://{tmp_path}/open/{way.format(tmp_path)}"
    header = Envelope(link=Link(url=url, sha256=photo_id_of(jpeg()))).to_header()
    examiner = Examiner([], ExaminerOptions(link_prefixes=(f"file://{tmp_path}/open",)))
    assert "no prefix" in examiner.examine(None, header).reason


def test_a_store_that_is_down_is_waited_for_and_a_hopeless_link_is_not(tmp_path):
    def follow(prefix, name):
        header = Envelope(link=Link(url=f"{prefix}/{name}", sha256="0" * 64)).to_header()
        return Examiner([], ExaminerOptions(link_prefixes=(prefix,))).examine(None, header).reason

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for prefix in (f"http://127.0.0.1:{deaf.getsockname()[1]}", f"file://{tmp_path}"):
            with pytest.raises(UnreachableError):
                follow(prefix, "a.jpg")
    (tmp_path / "mounted").touch()
    assert all("cannot be read" in follow(f"file://{tmp_path}", name) for name in ("a", "a" * 300))
