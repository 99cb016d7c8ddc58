"""What every command does with an `--atlas` that it cannot open."""

from sqlalchemy import text

from tests.support.commands import ripemap


def test_a_newer_atlas_is_refused_by_every_command(atlas, bootstrap):
    with atlas.writing():
        atlas.execute(text("UPDATE ripemap SET format = 99"))
    for command in (("status",), ("stream", "--bootstrap", bootstrap)):
        assert "newer Ripemap" in ripemap(*command, "--atlas", atlas.address, status=1)[1]
    assert atlas.value(text("SELECT count(*) FROM offsets")) == 0


def test_a_database_s_password_is_never_shown(postgres):
    for url in (
        postgres.url.replace("ripemap:", "ripemap:hunter2"),
        "postgresql://a:hunter2%zz@[x",
    ):
        assert "hunter2" not in "".join(ripemap("status", "--atlas", url, status=1))
