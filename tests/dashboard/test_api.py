"""The dashboard's HTTP API: features, events, marks and who may call it."""

import json

import httpx
import pyogrio
import pytest
from prometheus_client.parser import text_string_to_metric_families

from ripemap_atlas.derive.opening import open_atlas
from ripemap_dashboard.server import serving
from tests.support.commands import finish, json_lines, start
from tests.support.marks import FILE_ONLY
from tests.support.orchards import received_photo, record_and_derive
from tests.support.photos import LAT, LON
from tests.support.sample_atlas import add_view, two_surveys
from tests.support.saved_figures import MEASURED, with_intervals

AROUND_FIRST_TREES = (LON - 1e-5, LAT - 1e-6, LON + 1e-5, LAT + 2e-5)


@pytest.fixture
def surveyed(address):
    return two_surveys(address)


@pytest.fixture
def client(surveyed):
    with serving(surveyed) as link, httpx.Client(base_url=link, timeout=30) as client:
        yield client


@pytest.fixture
def source(surveyed):
    """The `serve` command. GDAL holds Python's lock, so a server in a thread would never answer."""
    server = start("serve", "--atlas", surveyed, "--port", 0, "--json")
    yield f"OAPIF:{json.loads(server.stdout.readline())['url'].rstrip('/')}"
    server.terminate()
    finish(server)


def test_gdal_reads_the_layers_by_pages_and_by_box(source):
    assert {"trees", "photos", "detections", "rejects"} <= set(pyogrio.list_layers(source)[:, 0])
    trees = pyogrio.read_dataframe(source, layer="trees", PAGE_SIZE=7)
    assert (len(trees), trees.geometry[0].x, trees.geometry[0].y) == (
        30,
        pytest.approx(LON),
        pytest.approx(LAT),
    )
    assert pyogrio.read_dataframe(
        source, layer="trees", bbox=AROUND_FIRST_TREES
    ).tree_id.tolist() == ["1-1", "1-2", "1-3"]
    fruit = pyogrio.read_dataframe(
        source, layer="detections", bbox=(LON - 1e-4, LAT, LON + 1e-4, LAT + 1e-4), PAGE_SIZE=9
    )
    assert (fruit.label == "fruit").sum() == 40
    assert pyogrio.read_dataframe(source, layer="detections", bbox=AROUND_FIRST_TREES).empty


@pytest.mark.parametrize(
    ("when", "names"),
    [
        ("2026-09-14", ["september.jpg"]),
        ("../2026-08-02T00:00:00Z", ["august.jpg"]),
        ("2026-10-01T00:00:00Z/..", []),
    ],
)
def test_datetime(client, when, names):
    found = client.get("collections/photos/items", params={"datetime": when}).json()["features"]
    assert [feature["properties"]["name"] for feature in found] == names


@pytest.mark.parametrize(
    ("route", "status", "named"),
    [
        ("collections/trees/items?bbox=1,2,3", 400, "bbox"),
        ("collections/trees/items?bbox=nan,0,1,1", 400, "bbox"),
        ("collections/trees/items?datetime=soon", 400, "datetime"),
        ("collections/trees/items?limit=0", 400, "limit"),
        (f"collections/trees/items?after={10**30}", 400, "after"),
        ("collections/trees/items?colour=red", 400, "colour"),
        ("collections/ledger/items", 404, "ledger"),
        ("collections/trees/items/999", 404, "999"),
        ("api/summary?survey=x", 404, "survey"),
        ("api/tree?tree_id=' OR 1 --", 404, "no tree"),
    ],
)
def test_bad_parameters_are_named(client, route, status, named):
    response = client.get(route)
    assert (response.status_code, named in response.json()["detail"]) == (status, True)


def test_other_hosts_and_sites_are_refused(client, surveyed):
    assert client.get("health", headers={"Host": "other.example"}).status_code == 400
    mark, elsewhere = {"trees": ["1-6"], "picked": True}, {"Origin": "http://other.example"}
    assert client.put("api/picked", json=mark, headers=elsewhere).status_code == 403
    assert "access-control-allow-origin" not in client.get("collections", headers=elsewhere).headers
    assert json_lines("picklist", "--atlas", surveyed)
    assert client.put("api/picked", json=mark).status_code == 204
    assert not json_lines("picklist", "--atlas", surveyed)


def test_any_other_address_needs_the_token(surveyed):
    with serving(surveyed, "0.0.0.0") as link:
        link = httpx.URL(link).copy_with(host="127.0.0.1")
        with httpx.Client(base_url=link.copy_with(query=None)) as client:
            assert {
                client.get(a).status_code for a in ("", "health", "static/main.js", "?token=wrong")
            } == {401}
            assert client.get(link, headers={"Accept": "text/html"}).headers["location"] == "/"
            assert client.get("health").status_code == 200


@FILE_ONLY
def test_features_and_events_have_intervals_and_fallen_fruit(address):
    with serving(with_intervals(address)) as link:
        feature = httpx.get(f"{link}collections/trees/items").json()["features"][0]
        with httpx.stream("GET", f"{link}api/events") as response:
            lines = response.iter_lines()
            event = json.loads(next(line for line in lines if '"tree_id":"1-1"' in line)[6:])
    assert feature["properties"].items() >= MEASURED.items() <= event.items()


def events_after(client, last_id):
    """The tree events up to the first `change`."""
    found = []
    with client.stream("GET", "api/events", headers={"Last-Event-ID": str(last_id)}) as response:
        for line in response.iter_lines():
            if line == "event: change":
                break
            if line.startswith("id: "):
                last_id = int(line[4:])
            elif line.startswith("data: "):
                found.append(json.loads(line[6:]))
    return last_id, {tree["tree_id"]: tree["status"] for tree in found}


def test_events_resume_where_a_client_left_off(client, surveyed):
    last_id, trees = events_after(client, 0)
    assert (len(trees), trees["1-6"]) == (30, "ready")
    with open_atlas(surveyed, write=True) as atlas:
        add_view(atlas, 3, "later.jpg", day="09-20", count=0)
    _, missed = events_after(client, last_id)
    assert missed["1-6"] == "no_fruit"
    assert "1-30" not in missed


def test_a_tree_that_ripens_after_it_was_picked_is_still_to_pick(client, surveyed):
    client.put("api/picked", json={"trees": ["1-6"], "picked": True})
    assert [run["picked"] for run in client.get("api/picklist").json()["runs"]] == [True]
    with open_atlas(surveyed, write=True) as atlas:
        add_view(atlas, 3, "later.jpg", day="09-20", north=1.5)
    assert [run["picked"] for run in client.get("api/picklist").json()["runs"]] == [False]


def test_an_atlas_of_rejects_alone_shows_them(atlas):
    record_and_derive(atlas, received_photo(0, "a.jpg", None, reason="empty file"))
    with serving(atlas.address) as link:
        assert httpx.get(f"{link}api/summary").json()["rejects"][0]["reason"] == "empty file"


def test_metrics_and_docs(client):
    samples = [
        s
        for family in text_string_to_metric_families(client.get("metrics").text)
        for s in family.samples
    ]
    assert {s.labels["outcome"]: s.value for s in samples if s.labels} == {
        "stored": 2,
        "duplicates": 0,
        "rejected": 1,
    }
    assert "/collections/{layer}/items" in client.get("docs").text
