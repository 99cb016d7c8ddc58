"""Reading, checking and splitting what users train on."""

import gzip
import json
import re
import shutil
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ripemap_common.errors import RipemapError
from ripemap_vision.training.data_sets.box_data import load_boxes, split_boxes
from ripemap_vision.training.data_sets.box_listing import classes_in, list_boxes
from ripemap_vision.training.data_sets.class_data import load_classes
from ripemap_vision.training.data_sets.splitting import hold_out
from tests.support.commands import json_lines
from tests.support.data_sets import write_classes, write_plums
from tests.support.photos import jpeg, noise, xmp_packet


def load(folder, by=None, group=None, seed=0):
    return load_classes([folder], by, group and re.compile(group), seed, lambda *_: None)


def rated(seed, stars):
    return jpeg(noise(seed), xmp={"xmp:Rating": stars})


def test_ratings_are_sorted_as_each_editor_writes_them(tmp_path):
    files = {
        "a/same.jpg": rated(1, 5),
        "b/deep/same.jpg": rated(2, 5),
        "windows.jpg": jpeg(noise(3), elements="<xmp:Rating>4</xmp:Rating>"),
        "exif.jpg": jpeg(noise(4), main={"Rating": 4}),
        "lightroom.JPG": rated(5, 1),
        "lightroom.XMP": b"\xef\xbb\xbf" + xmp_packet({"xmp:Rating": 2}),
        "darktable.jpg": jpeg(noise(6)),
        "darktable.jpg.xmp": xmp_packet({"xmp:Rating": 3}),
        "rejected.jpg": rated(7, -1),
        "zero.jpg": rated(8, 0),
        "broken.jpg": b"no",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    for _ in range(2):
        assert json_lines("sort-by-rating", ".", "out", cwd=tmp_path) == [
            {"cat1": 0, "cat2": 1, "cat3": 1, "cat4": 2, "cat5": 2, "unlabelled": 3}
        ]
    assert sorted(p.read_bytes() for p in tmp_path.glob("out/cat5/*")) == sorted(
        [rated(1, 5), rated(2, 5)]
    )
    listed = (tmp_path / "out/unlabelled.txt").read_text().split()
    assert listed == ["broken.jpg", "rejected.jpg", "zero.jpg"]
    assert all((tmp_path / name).read_bytes() == content for name, content in files.items())


def test_folders_and_ratings_that_differ_need_a_choice(tmp_path):
    for n in range(12):
        (tmp_path / f"day{n % 3}").mkdir(exist_ok=True)
        (tmp_path / f"day{n % 3}/{n}.jpg").write_bytes(rated(n, 1 + n % 2))
    with pytest.raises(RipemapError, match="--by rating"):
        load(tmp_path)
    assert load(tmp_path, "rating").classes == load(tmp_path / "day0").classes == ["cat1", "cat2"]
    assert load(tmp_path, "folder").classes == ["day0", "day1", "day2"]


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 40)), min_size=1), st.integers(0, 9)
)
def test_a_split_keeps_groups_whole_and_every_class_on_both_sides(pictures, seed):
    labels, groups = map(np.array, zip(*pictures, strict=True))
    try:
        held = hold_out(labels, groups, seed)
    except RipemapError:
        own_groups = [set(groups[labels == c]) - set(groups[labels != c]) for c in set(labels)]
        assert min(map(len, own_groups)) < 2
    else:
        assert set(labels[held]) == set(labels[~held])
        assert not set(groups[held]) & set(groups[~held])


def test_a_tenth_of_each_class_is_held_out_by_the_seed():
    labels = np.repeat(["a", "b"], [200, 50])
    first, again, other = (hold_out(labels, np.arange(250), seed) for seed in (1, 1, 2))
    assert (first[:200].sum(), first[200:].sum()) == (20, 5)
    assert first.tolist() == again.tolist() != other.tolist()


@pytest.mark.parametrize("seed", range(3))
def test_copies_and_named_groups_stay_on_one_side(tmp_path, seed):
    for path in list(write_classes(tmp_path, 10).glob("*/*")):
        shutil.copy(path, path.with_name(f"{path.stem}-copy.jpg"))
        Image.open(path).resize((124, 93)).save(path.with_name(f"{path.stem}-small.jpg"))
        noise(int(path.stem) + 50 * len(path.parent.name)).save(
            path.with_name(f"{path.stem}-tile.png")
        )
    for group, wanted in ((None, 3), (r"\w+/\d+(?=[-.][^/]*$)", 4)):
        held = load(tmp_path, group=group, seed=seed).validation
        origins = [
            re.sub(r"(-\w+)?\.\w+$", "", e.name) for e in held if group or "tile" not in e.name
        ]
        assert {origins.count(origin) for origin in origins} == {wanted}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: shutil.rmtree(folder / "dots"), "only one class, stripes"),
        (lambda folder: (folder / "plums").mkdir(), "plums is empty"),
        (lambda folder: [p.write_bytes(b"") for p in folder.glob("dots/*")], "dots is empty"),
        (lambda folder: [p.unlink() for p in folder.glob("dots/[12]*")], "dots: too few"),
    ],
)
def test_data_that_cannot_be_trained_on_says_why(tmp_path, spoil, message):
    spoil(write_classes(tmp_path, 3))
    with pytest.raises(RipemapError, match=message):
        load(tmp_path)


def test_train_and_test_folders_are_not_classes(tmp_path):
    write_classes(tmp_path / "train", 10)
    write_classes(tmp_path / "Test", 2, first_seed=50)
    data = load(tmp_path)
    assert (data.classes, *map(len, data[1:4])) == (["dots", "stripes"], 18, 2, 4)


def test_idx_and_npz_read_alike(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (40, 6, 6), np.uint8)
    labels = np.arange(40, dtype=np.uint8) % 2
    np.savez(tmp_path / "a.npz", X_train=pixels.reshape(40, -1) / 255, Y_train=np.eye(2)[labels])
    (tmp_path / "idx").mkdir()
    for name, array in (("images-idx3-ubyte.gz", pixels), ("labels.idx1-ubyte", labels)):
        content = (
            bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()
        )
        (path := tmp_path / f"idx/train-{name}").write_bytes(
            gzip.compress(content) if "gz" in name else content
        )
    for data in (load(tmp_path / "a.npz"), load(tmp_path / "idx")):
        assert data.training
        for example in data.training:
            number = int(example.name.rpartition("[")[2][:-1])
            assert (example.label, example.source.tolist()) == (
                str(number % 2),
                pixels[number].tolist(),
            )
        assert len(data.training) == 36
    path.write_bytes(content[:-1])
    with pytest.raises(RipemapError, match=r"labels.*cut off"):
        load(tmp_path / "idx")


def test_pickled_arrays_are_refused(tmp_path):
    np.savez(tmp_path / "a.npz", x_train=np.array([{}]), y_train=[1])
    with pytest.raises(RipemapError, match="plain arrays"):
        load(tmp_path / "a.npz")


def test_coco_and_yolo_give_the_same_boxes(tmp_path):
    coco = write_plums(tmp_path / "set", 4)
    from_coco = load_boxes([coco / "boxes.json"], None, 0, pytest.fail)
    for file in (*from_coco.training, *from_coco.validation):
        np.savetxt(file.path.with_suffix(".txt"), np.pad(file.boxes / 256, ((0, 0), (1, 0))))
    (coco / "boxes.json").unlink()
    (coco / "images").mkdir()
    (from_yolo,) = load_boxes([coco], None, 0, pytest.fail).validation
    assert from_yolo.path == from_coco.validation[0].path
    assert from_yolo.boxes == pytest.approx(from_coco.validation[0].boxes)


def test_a_coco_box_outside_its_picture_is_named(tmp_path):
    file = write_plums(tmp_path / "set", 3) / "boxes.json"
    coco = json.loads(file.read_text())
    coco["annotations"][-1]["bbox"][0] = 900
    file.write_text(json.dumps(coco))
    with pytest.raises(RipemapError, match=r"2\.jpg: .*outside its picture"):
        load_boxes([file.parent], None, 0, pytest.fail)


def test_parts_of_a_coco_export_keep_their_split(tmp_path):
    parts = [
        write_plums(tmp_path / part, 3, first_seed=10 * n) / "boxes.json"
        for n, part in enumerate(("train", "valid", "test"))
    ]
    training, validation = load_boxes(parts, None, 0, pytest.fail)
    assert [file.path.parent.name for file in training + validation] == ["train"] * 3 + [
        "valid"
    ] * 3


def test_pictures_on_both_sides_of_a_given_split_are_not_scored(tmp_path):
    for n, part in enumerate(("train", "val", "test")):
        write_classes(tmp_path / part, 3, first_seed=10 * n)
    shutil.copy(tmp_path / "train/dots/0.jpg", tmp_path / "val/dots/copy.jpg")
    shutil.copy(tmp_path / "val/dots/1.jpg", tmp_path / "test/dots/copy.jpg")
    picture = Image.open(tmp_path / "train/stripes/0.jpg")
    picture.resize((124, 93)).save(tmp_path / "test/stripes/small.png")
    noise(1).save(tmp_path / "train/dots/tree7-a.png")
    noise(2).save(tmp_path / "test/dots/tree7-b.png")
    skipped = {}
    with pytest.warns(match="left out of the scores"):
        data = load_classes([tmp_path], None, re.compile(r"tree\d"), 0, skipped.__setitem__)
    assert list(map(len, data[1:4])) == [7, 6, 6]
    assert all(example.source.stem.isdigit() for example in data.validation + data.test)
    assert len(skipped) == 4
    assert "train/dots/0.jpg" in skipped[str(tmp_path / "val/dots/copy.jpg")]


def test_reading_pictures_in_threads_silences_no_later_warning(tmp_path):
    filters = list(warnings.filters)
    for path in list(write_classes(tmp_path, 30).glob("*/*")):
        Image.open(path).save(path.with_suffix(".png"))
    load(tmp_path)
    assert warnings.filters == filters


def test_arrays_whose_test_set_is_all_copies_are_scored_on_others(tmp_path):
    pixels, labels = np.random.default_rng(0).integers(0, 256, (40, 6, 6)), np.arange(40) % 2
    np.savez(tmp_path / "a.npz", x_train=pixels, y_train=labels, x_test=pixels, y_test=labels)
    with pytest.warns(match="40 of the 40 .* Other pictures are scored"):
        assert list(map(len, load(tmp_path / "a.npz")[1:4])) == [36, 4, 0]


@pytest.mark.parametrize(("first_seed", "scored"), [(0, ["train"]), (10, ["valid", "valid"])])
def test_a_detector_is_not_scored_on_what_it_learnt(tmp_path, first_seed, scored):
    write_plums(tmp_path / "train", 4)
    write_plums(tmp_path / "valid", 3, first_seed)
    # Too plain for a thumbnail to tell that they are one picture.
    for part in ("train", "valid"):
        Image.new("RGB", (256, 256), "green").save(tmp_path / part / "2.jpg")
    with pytest.warns(match="left out of the scores"):
        training, validation = load_boxes([tmp_path], None, 0, lambda *_: None)
    assert [file.path.parent.name for file in validation] == scored
    assert {file.path.parent.name for file in training} == {"train"}
    learnt = {file.path.read_bytes() for file in training}
    assert learnt.isdisjoint(file.path.read_bytes() for file in validation)


@pytest.mark.parametrize(
    ("file", "text", "names"),
    [
        ("data.yaml", "names:\n  0: plum\n  1: no\n", {"plum", "no"}),
        ("orchard.yml", "\ufeffnc: 2\r\nnames: ['plum', trunk]\r\n", {"plum", "trunk"}),
        ("obj.names", "plum\ntrunk\n", {"plum", "trunk"}),
        ("labels/classes.txt", "plum \r\ntrunk", {"plum", "trunk"}),
        ("notes.yaml", "by: nobody", {"0", "1"}),
    ],
)
def test_yolo_s_classes_get_their_names(tmp_path, file, text, names):
    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    (tmp_path / "images/a.jpg").write_bytes(jpeg())
    (tmp_path / "labels/a.txt").write_text("0 .5 .5 .1 .1\n1.0 .2 .2 .1 .1\n")
    (tmp_path / file).write_text(text)
    assert classes_in(list_boxes([tmp_path], pytest.fail)) == names


def test_only_the_boxes_of_the_chosen_classes_are_learnt(tmp_path):
    file = write_plums(tmp_path / "set", 3) / "boxes.json"
    coco = json.loads(file.read_text())
    coco["categories"] = [{"id": n, "name": n_} for n, n_ in enumerate(("unused", "plum", "trunk"))]
    for box in coco["annotations"][::4]:
        box["category_id"] = 2
    file.write_text(json.dumps(coco))
    listing = list_boxes([file], pytest.fail)
    assert classes_in(listing) == {"plum", "trunk"}
    training, validation = split_boxes(listing, {"plum"}, None, 0, pytest.fail)
    assert [len(each.boxes) for each in training + validation] == [12] * 3
    with pytest.raises(RipemapError, match="has boxes only of plum, trunk"):
        split_boxes(listing, {"pear"}, None, 0, pytest.fail)
