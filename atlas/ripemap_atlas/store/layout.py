"""The atlas's tables. A change to what a release stored needs a new `FORMAT` and a migration."""

from typing import NamedTuple

FORMAT = 1
WGS84 = 4326
# A detection's fid is its photo's fid times this, plus a count, so it needs no index.
DETECTIONS_PER_PHOTO = 2**20


class Layer(NamedTuple):
    """A table that GIS programs show. Each also has `fid`, and `geom` if it has a `geometry`."""

    geometry: str | None
    columns: str
    spatial_index: bool = True


LAYERS = {
    "photos": Layer(
        "POLYGON",
        """photo_id TEXT NOT NULL UNIQUE, name TEXT, orchard TEXT, drone TEXT, flight TEXT,
        survey TEXT, taken_at TEXT, clock_s REAL, lon REAL, lat REAL, height_m REAL, yaw REAL,
        pitch REAL, roll REAL, sigma_m REAL, shifted_m REAL, turned_deg REAL, size_bytes INTEGER,
        shrunk INTEGER, width INTEGER, height INTEGER, focal_px REAL, tags TEXT""",
    ),
    "detections": Layer(
        "POINT",
        """photo_id TEXT, model TEXT, model_version TEXT, label TEXT, score REAL, ripeness REAL,
        tree_id TEXT, "row" TEXT, block TEXT, confidence REAL, sigma_m REAL, x REAL, y REAL,
        r REAL, lon REAL, lat REAL""",
        spatial_index=False,  # It would cost more than finding the fruit.
    ),
    "trees": Layer(
        "POINT",
        """orchard TEXT, tree_id TEXT, "row" TEXT, block TEXT, status TEXT DEFAULT 'not_seen',
        fruit REAL, ripe_share REAL, views INTEGER DEFAULT 0, confidence REAL, seen_at TEXT,
        seen_s REAL, survey TEXT,
        note TEXT, sides INTEGER, position INTEGER, variety TEXT, height_m REAL,
        width_m REAL, ground_m REAL, lon REAL, lat REAL, UNIQUE (orchard, tree_id)""",
    ),
    "cells": Layer(
        "POLYGON",
        """orchard TEXT, survey TEXT, cell TEXT, views INTEGER, label TEXT, fruit REAL,
        ripe_share REAL, UNIQUE (orchard, survey, cell)""",
    ),
    "rejects": Layer(
        None,
        """name TEXT, reason TEXT, drone TEXT, topic TEXT, "partition" INTEGER, "offset" INTEGER,
        photo_id TEXT, reject_key TEXT UNIQUE""",
    ),
}

INNER_TABLES = """
CREATE TABLE ripemap (
    format INTEGER NOT NULL, atlas_id TEXT NOT NULL, beat_at REAL, waiting INTEGER);
CREATE TABLE orchards (orchard TEXT PRIMARY KEY, map_digest TEXT, varieties TEXT);
CREATE TABLE holds (orchard TEXT, block TEXT, reason TEXT, UNIQUE (orchard, block));
CREATE TABLE ledger (
    entry INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT, "partition" INTEGER, "offset" INTEGER,
    run TEXT, outcome TEXT, name TEXT, reason TEXT, sent_at REAL, recorded_at REAL, delay_s REAL,
    UNIQUE (source, "partition", "offset"));
CREATE TABLE offsets (
    source TEXT, "partition" INTEGER, next_offset INTEGER, PRIMARY KEY (source, "partition"));
CREATE INDEX rejects_of_photo ON rejects (photo_id);
CREATE INDEX rejects_of_name ON rejects (substr(name, 1, 200));
CREATE TABLE flights (
    orchard TEXT, flight TEXT, drone TEXT, survey TEXT, named_flight TEXT, named_survey TEXT,
    first_at TEXT, first_s REAL, last_s REAL, changed_at REAL,
    PRIMARY KEY (orchard, survey, flight));
CREATE INDEX flights_in_time ON flights (orchard, last_s);
CREATE INDEX photos_of_flight ON photos (orchard, survey, flight, clock_s);
CREATE INDEX unsettled_flights ON flights (changed_at) WHERE changed_at IS NOT NULL;
CREATE TABLE findings (
    photo INTEGER, model TEXT, version TEXT, labels TEXT, fruit_mm REAL, fruit_px REAL,
    highest_m REAL, flaw TEXT, every_pixel INTEGER, fruit BLOB, grade INTEGER,
    PRIMARY KEY (photo, model));
CREATE TABLE previews (photo INTEGER PRIMARY KEY, jpeg BLOB);
CREATE TABLE picked (
    orchard TEXT, tree_id TEXT, survey TEXT, PRIMARY KEY (orchard, tree_id, survey));
CREATE TABLE tree_changes (
    number INTEGER PRIMARY KEY AUTOINCREMENT, orchard TEXT, tree_id TEXT,
    UNIQUE (orchard, tree_id));
CREATE TABLE published (topic TEXT PRIMARY KEY, number INTEGER);
CREATE TABLE features (photo INTEGER PRIMARY KEY, features BLOB);
CREATE TABLE ties (a INTEGER, b INTEGER, pixels BLOB, PRIMARY KEY (a, b));
CREATE INDEX ties_to ON ties (b);
CREATE TABLE pins (photo INTEGER PRIMARY KEY, x REAL, y REAL, lon REAL, lat REAL);
CREATE TABLE alignments (photo INTEGER PRIMARY KEY, correction TEXT, depths BLOB);
CREATE TABLE pending (
    ticket INTEGER PRIMARY KEY AUTOINCREMENT, photo INTEGER UNIQUE, orchard TEXT);
CREATE INDEX pending_in_orchard ON pending (orchard, ticket);
CREATE TABLE tree_views (
    photo INTEGER, orchard TEXT, survey TEXT, tree_id TEXT, view BLOB, points BLOB,
    confidence REAL, row_confidence REAL, PRIMARY KEY (photo, tree_id));
CREATE INDEX views_of_tree ON tree_views (orchard, tree_id, survey);
CREATE TABLE tree_surveys (
    orchard TEXT, tree_id TEXT, survey TEXT, status TEXT, note TEXT, fruit REAL, ripe_share REAL,
    sides INTEGER, views INTEGER, confidence REAL, sure_of TEXT, seen_at TEXT, seen_s REAL,
    PRIMARY KEY (orchard, tree_id, survey)) WITHOUT ROWID;
-- As the grower is told it: no figures for a tree in doubt, and none ready in a held block.
CREATE VIEW tree_history AS SELECT
    found.orchard, found.tree_id, found.survey, found.sides, found.views, found.confidence,
    found.seen_at, found.seen_s, found.fruit IS NOT NULL AS counted,
    CASE WHEN found.status = 'ready' AND reason IS NOT NULL THEN 'nearly'
        ELSE found.status END AS status,
    CASE WHEN found.status = 'ready' AND reason IS NOT NULL THEN 'held back: ' || reason
        ELSE found.note END AS note,
    CASE WHEN sure_of = 'tree' THEN found.fruit END AS fruit,
    CASE WHEN sure_of = 'tree' THEN found.ripe_share END AS ripe_share
FROM tree_surveys AS found JOIN trees USING (orchard, tree_id)
LEFT JOIN holds ON holds.orchard = trees.orchard AND holds.block IS trees.block;
CREATE TABLE cell_views (
    photo INTEGER, orchard TEXT, survey TEXT, cell TEXT, share REAL, label TEXT, fruit INTEGER,
    ripe INTEGER, PRIMARY KEY (photo, cell)) WITHOUT ROWID;
CREATE INDEX views_of_cell ON cell_views (orchard, survey, cell);
"""
