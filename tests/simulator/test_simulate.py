"""The flights that `ripemap simulate` writes."""

from tests.support.commands import ripemap


def test_a_seed_always_gives_the_same_flight(tmp_path):
    def flown(name, seed):
        ripemap(
            "simulate",
            tmp_path / name,
            "--seed",
            seed,
            "--rows",
            1,
            "--trees",
            3,
            "--width",
            640,
            "--ordinary",
        )
        return [path.read_bytes() for path in sorted((tmp_path / name).rglob("*.*"))]

    assert flown("a", 1) == flown("b", 1) != flown("c", 2)
    assert "not empty" in ripemap("simulate", tmp_path / "a", status=1)[1]


def test_textures_are_cut_from_yolo_data_sets(tmp_path, data):
    size = "--rows", 1, "--trees", 3, "--width", 640

    def photos(name, *options):
        ripemap("simulate", tmp_path / name, *size, *options)
        return [path.read_bytes() for path in sorted((tmp_path / name).rglob("*.JPG"))]

    drawn, textured = photos("drawn"), photos("textured", "--textures", data / "fruit/pear")
    assert len(textured) == len(drawn) > 0
    assert set(textured).isdisjoint(drawn)

    (empty := tmp_path / "empty").mkdir()
    errors = ripemap("simulate", tmp_path / "refused", *size, "--textures", empty, status=1)[1]
    assert f"{empty}: no .jpg" in errors
