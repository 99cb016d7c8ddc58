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
