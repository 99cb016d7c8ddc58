"""Read one survey's trees, and keep what the grower measured in the field."""

from collections.abc import Mapping
from typing import Any

from ripemap_atlas.store.geopackage import GeoPackage
from ripemap_atlas.varieties import Varieties, read_varieties
from ripemap_schemas.errors import RipemapError

Tree = dict[str, Any]


def choose_orchard(atlas: GeoPackage, name: str | None) -> str:
    names = [
        row[0]
        for row in atlas.rows("SELECT orchard FROM orchards UNION SELECT orchard FROM flights")
    ]
    if name in names or (name is None and len(names) == 1):
        return name or names[0]
    if not names:
        raise RipemapError(f"{atlas.path}: holds no photos yet")
    raise RipemapError(f"{atlas.path}: choose an orchard with --orchard-name: {', '.join(names)}")


def survey_names(atlas: GeoPackage, orchard: str) -> list[str]:
    """Oldest first."""
    sql = (
        "SELECT survey FROM flights WHERE orchard = ? GROUP BY survey ORDER BY max(last_s), survey"
    )
    return [row[0] for row in atlas.rows(sql, orchard)]


def surveyed_trees(atlas: GeoPackage, orchard: str, survey: str | None) -> list[Tree]:
    """Every tree of the map, with its figures in a survey or, by default, as last seen.

    Unlike in the layers, a tree in doubt keeps its `fruit` here, for the sums of rows and blocks.
    """
    if survey is not None and survey not in (names := survey_names(atlas, orchard)):
        raise RipemapError(f"{atlas.path}: has no survey {survey!r}; it has {', '.join(names)}")
    rows = atlas.rows(
        """SELECT trees.tree_id, "row", trees.block, position, variety, lon, lat, found.survey,
            coalesce(found.status, 'not_seen') AS status, found.fruit, found.ripe_share,
            found.sides, found.confidence, found.sure_of, found.seen_at, holds.reason AS held
        FROM trees
        LEFT JOIN tree_surveys AS found ON found.orchard = trees.orchard
            AND found.tree_id = trees.tree_id AND found.survey = coalesce(?2, trees.survey)
        LEFT JOIN holds ON holds.orchard = trees.orchard AND holds.block IS trees.block
        WHERE trees.orchard = ?1 ORDER BY trees.fid""",
        *(orchard, survey),
    )
    if not rows:
        raise RipemapError(f"{atlas.path}: has no orchard map; give one with --orchard")
    return [dict(row) for row in rows]


def load_varieties(atlas: GeoPackage, orchard: str) -> Varieties:
    stored = atlas.value("SELECT varieties FROM orchards WHERE orchard = ?", orchard)
    return Varieties.model_validate_json(stored) if stored else read_varieties()


def save_holds(atlas: GeoPackage, orchard: str, reasons: Mapping[str | None, str | None]) -> None:
    """By block, why it is held back; None lifts a hold. Other blocks stay as they are."""
    for block, reason in reasons.items():
        atlas.execute("DELETE FROM holds WHERE orchard = ? AND block IS ?", orchard, block)
        if reason:
            atlas.insert("holds", {"block": [block]}, orchard=orchard, reason=reason)
