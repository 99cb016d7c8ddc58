"""The atlas's tables, for both kinds of database.

A change to what a release stored needs a new `FORMAT`, and a script in `migrations/`.
"""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import Column, Index, PrimaryKeyConstraint, Table, UniqueConstraint

from ripemap_atlas.store.column_types import BLOB, INTEGER, REAL, TEXT, WGS84, Day, Geometry

FORMAT = 3
# A detection's fid is its photo's fid times this, plus a count, so it needs no index.
DETECTIONS_PER_PHOTO = 2**20
INTERVALS = ("fruit_low", "fruit_high", "ripe_share_low", "ripe_share_high")
FRUIT_FIGURES = ("fruit", "ripe_share", *INTERVALS, "fallen")
"""The figures of a tree's own fruit, which are not shown while its match is in doubt."""
metadata = sa.MetaData()


def _columns(column_type: Any, *names: str) -> list[Column]:
    return [Column(name, column_type) for name in names]


def _photo_key() -> Column:
    return Column("photo", INTEGER, primary_key=True, autoincrement=False)


def _layer(name: str, shape: str | None, *parts: Any, spatial_index: bool = True) -> Table:
    """Define a table that GIS programs show. It has `fid` and, if it has a shape, `geom`."""
    table = Table(
        name,
        metadata,
        Column("fid", INTEGER, primary_key=True),
        *([Column("geom", Geometry(shape))] if shape else []),
        *parts,
        sqlite_autoincrement=True,
        info={"shape": shape, "spatial_index": bool(shape) and spatial_index},
    )
    if table.info["spatial_index"]:
        # A GeoPackage has an R-tree in its place.
        index = Index(f"{name}_geom_idx", table.c.geom, postgresql_using="gist")
        index.ddl_if(dialect="postgresql")
    return table


def name_prefix(name: Any) -> sa.ColumnElement:
    """Cut a file's name to the length that PostgreSQL can index."""
    return sa.func.substr(name, sa.literal_column("1"), sa.literal_column("200"))


# The public layers, which docs/atlas.md describes.

photos = _layer(
    "photos",
    "POLYGON",
    Column("photo_id", TEXT, nullable=False, unique=True),
    *_columns(TEXT, "name", "orchard", "drone", "flight", "survey", "taken_at"),
    *_columns(REAL, "clock_s", "lon", "lat", "height_m", "yaw", "pitch", "roll"),
    *_columns(REAL, "sigma_m", "shifted_m", "turned_deg"),
    *_columns(INTEGER, "size_bytes", "shrunk", "width", "height"),
    Column("focal_px", REAL),
    Column("tags", TEXT),
    Index("photos_of_flight", "orchard", "survey", "flight", "clock_s"),
)
detections = _layer(
    "detections",
    "POINT",
    *_columns(TEXT, "photo_id", "model", "model_version", "label"),
    *_columns(REAL, "score", "ripeness"),
    *_columns(TEXT, "tree_id", "row", "block"),
    *_columns(REAL, "confidence", "sigma_m", "x", "y", "r", "lon", "lat"),
    *_columns(INTEGER, "fallen", "track"),
    spatial_index=False,  # It would cost more than finding the fruit.
)
trees = _layer(
    "trees",
    "POINT",
    *_columns(TEXT, "orchard", "tree_id", "row", "block"),
    Column("status", TEXT, server_default="not_seen"),
    *_columns(REAL, "fruit", "ripe_share"),
    Column("views", INTEGER, server_default=sa.text("0")),
    Column("confidence", REAL),
    Column("seen_at", TEXT),
    Column("seen_s", REAL),
    *_columns(TEXT, "survey", "note"),
    *_columns(INTEGER, "sides", "position"),
    Column("variety", TEXT),
    *_columns(REAL, "height_m", "width_m", "ground_m", "lon", "lat"),
    # New columns go last, since a spreadsheet may read an export's columns by their places.
    *_columns(REAL, *INTERVALS, "fallen"),
    UniqueConstraint("orchard", "tree_id"),
)
cells = _layer(
    "cells",
    "POLYGON",
    *_columns(TEXT, "orchard", "survey", "cell"),
    Column("views", INTEGER),
    Column("label", TEXT),
    *_columns(REAL, "fruit", "ripe_share"),
    UniqueConstraint("orchard", "survey", "cell"),
)
rejects = _layer(
    "rejects",
    None,
    *_columns(TEXT, "name", "reason", "drone", "topic"),
    *_columns(INTEGER, "partition", "offset"),
    Column("photo_id", TEXT),
    Column("reject_key", TEXT, unique=True),
    Index("rejects_of_photo", "photo_id"),
)
Index("rejects_of_name", name_prefix(rejects.c.name))
LAYERS = {str(table.name): table for table in (photos, detections, trees, cells, rejects)}

# The atlas itself, and where it stands in Kafka.

ripemap = Table(
    "ripemap",
    metadata,
    Column("format", INTEGER, nullable=False),
    Column("atlas_id", TEXT, nullable=False),
    Column("beat_at", REAL),
    Column("waiting", INTEGER),
)
ledger = Table(
    "ledger",
    metadata,
    Column("entry", INTEGER, primary_key=True),
    Column("source", TEXT),
    *_columns(INTEGER, "partition", "offset"),
    *_columns(TEXT, "run", "outcome", "name", "reason"),
    *_columns(REAL, "sent_at", "recorded_at", "delay_s"),
    UniqueConstraint("source", "partition", "offset"),
    sqlite_autoincrement=True,
)
offsets = Table(
    "offsets",
    metadata,
    Column("source", TEXT),
    *_columns(INTEGER, "partition", "next_offset"),
    PrimaryKeyConstraint("source", "partition"),
)
tree_changes = Table(
    "tree_changes",
    metadata,
    Column("number", INTEGER, primary_key=True),
    *_columns(TEXT, "orchard", "tree_id"),
    UniqueConstraint("orchard", "tree_id"),
    sqlite_autoincrement=True,
)
published = Table(
    "published", metadata, Column("topic", TEXT, primary_key=True), Column("number", INTEGER)
)

# Evidence from photos. A column called `photo` holds a fid of `photos`.

flights = Table(
    "flights",
    metadata,
    *_columns(TEXT, "orchard", "flight", "drone", "survey", "named_flight", "named_survey"),
    Column("first_at", TEXT),
    *_columns(REAL, "first_s", "last_s", "changed_at"),
    Column("alignment_failure", TEXT),
    PrimaryKeyConstraint("orchard", "survey", "flight"),
    Index("flights_in_time", "orchard", "last_s"),
)
Index(
    "unsettled_flights",
    flights.c.changed_at,
    sqlite_where=flights.c.changed_at.is_not(None),
    postgresql_where=flights.c.changed_at.is_not(None),
)
predictions = Table(
    "predictions",
    metadata,
    Column("photo", INTEGER),
    *_columns(TEXT, "model", "version", "labels"),
    *_columns(REAL, "fruit_mm", "fruit_px", "highest_m"),
    Column("flaw", TEXT),
    Column("every_pixel", INTEGER),
    Column("fruit", BLOB),
    Column("grade", INTEGER),
    Column("counts", TEXT),
    Column("faint", BLOB),
    Column("found_px", REAL),
    PrimaryKeyConstraint("photo", "model"),
)
photo_notes = Table(
    "photo_notes",
    metadata,
    Column("photo", INTEGER),
    Column("note", TEXT),
    PrimaryKeyConstraint("photo", "note"),
)
previews = Table("previews", metadata, _photo_key(), Column("jpeg", BLOB))
features = Table("features", metadata, _photo_key(), Column("features", BLOB))

# Evidence from people.

orchards = Table(
    "orchards",
    metadata,
    Column("orchard", TEXT, primary_key=True),
    *_columns(TEXT, "map_digest", "varieties"),
    Column("season_month", INTEGER),  # In which a season starts; null for midwinter.
    Column("season_start", Day),  # Of the latest season that was flown. It is derived.
)
pins = Table("pins", metadata, _photo_key(), *_columns(REAL, "x", "y", "lon", "lat"))
picked = Table(
    "picked",
    metadata,
    *_columns(TEXT, "orchard", "tree_id", "survey"),
    Column("day", Day),
    PrimaryKeyConstraint("orchard", "tree_id", "survey"),
)
samples = Table(
    "samples",
    metadata,
    *_columns(TEXT, "orchard", "tree_id"),
    Column("day", Day),
    *_columns(REAL, "counted", "weight_g", "starch", "firmness_kg"),
    *_columns(INTEGER, "confirmed", "sheet", "undated"),
    Index("samples_of_orchard", "orchard"),
)

# What is derived from the evidence.

holds = Table(
    "holds",
    metadata,
    *_columns(TEXT, "orchard", "block", "reason"),
    Column("day", Day),
    Column("from_samples", INTEGER),  # Or else its readings, or their trees, are not known.
    Column("from_s", REAL),  # It holds trees that were seen since then; null once it has lapsed.
    UniqueConstraint("orchard", "block"),
)
pending = Table(
    "pending",
    metadata,
    Column("ticket", INTEGER, primary_key=True),
    Column("photo", INTEGER, unique=True),
    Column("orchard", TEXT),
    Index("pending_in_orchard", "orchard", "ticket"),
    sqlite_autoincrement=True,
)
georeferencing_failures = Table(
    "georeferencing_failures", metadata, _photo_key(), Column("reason", TEXT)
)
ties = Table(
    "ties",
    metadata,
    *_columns(INTEGER, "a", "b"),
    Column("pixels", BLOB),
    PrimaryKeyConstraint("a", "b"),
    Index("ties_to", "b"),
)
alignments = Table(
    "alignments", metadata, _photo_key(), Column("correction", TEXT), Column("tracks", BLOB)
)
tree_views = Table(
    "tree_views",
    metadata,
    Column("photo", INTEGER),
    *_columns(TEXT, "orchard", "survey", "tree_id"),
    *_columns(BLOB, "view", "points"),
    *_columns(REAL, "confidence", "row_confidence"),
    Column("doubt", TEXT),
    PrimaryKeyConstraint("photo", "tree_id"),
    Index("views_of_tree", "orchard", "tree_id", "survey"),
)
tree_surveys = Table(
    "tree_surveys",
    metadata,
    *_columns(TEXT, "orchard", "tree_id", "survey", "status", "note"),
    *_columns(REAL, *FRUIT_FIGURES),
    *_columns(INTEGER, "sides", "views"),
    Column("confidence", REAL),
    *_columns(TEXT, "sure_of", "doubt", "seen_at"),
    Column("seen_s", REAL),
    PrimaryKeyConstraint("orchard", "tree_id", "survey"),
    sqlite_with_rowid=False,
)
cell_views = Table(
    "cell_views",
    metadata,
    Column("photo", INTEGER),
    *_columns(TEXT, "orchard", "survey", "cell"),
    Column("share", REAL),
    Column("label", TEXT),
    *_columns(INTEGER, "fruit", "ripe"),
    PrimaryKeyConstraint("photo", "cell"),
    Index("views_of_cell", "orchard", "survey", "cell"),
    sqlite_with_rowid=False,
)

# The box around each photo's detections. In a GeoPackage it is an R-tree, which SQLAlchemy cannot
# create, so it stands outside `metadata`.
detection_extents = Table(
    "detection_extents",
    sa.MetaData(),
    Column("id", INTEGER, primary_key=True, autoincrement=False),
    *_columns(REAL, "minx", "maxx", "miny", "maxy"),
)


def envelope(west: Any, south: Any, east: Any, north: Any) -> sa.ColumnElement:
    """Make a box in PostGIS."""
    return sa.func.ST_MakeEnvelope(west, south, east, north, sa.literal_column(str(WGS84)))


EXTENT = envelope(*detection_extents.c["minx", "miny", "maxx", "maxy"])
Index("detection_extents_st_makeenvelope_idx", EXTENT, postgresql_using="gist")
