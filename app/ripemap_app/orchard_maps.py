"""Complete an orchard map, or match points to one. Neither needs an atlas."""

import logging
from pathlib import Path
from typing import NamedTuple

import shapely

from ripemap_atlas.orchard.maps.features import read_points
from ripemap_atlas.orchard.maps.nearness import check_near
from ripemap_atlas.orchard.maps.reading import MapOptions, read_orchard_map
from ripemap_atlas.orchard.maps.writing import write_features
from ripemap_atlas.orchard.trees import Orchard
from ripemap_atlas.records import MatchColumns

log = logging.getLogger(__name__)


class MapSize(NamedTuple):
    trees: int
    rows: int


class MatchedPoints(NamedTuple):
    """The tree of each point, and the shift that laid the points on the map."""

    columns: MatchColumns
    """`tree_id`, `row`, `block` and `confidence`, each with a value for every point."""
    east_m: float
    north_m: float


def read_orchard(orchard_map: Path) -> Orchard:
    """Read a map, and log each guess that had to be made."""
    return Orchard(read_orchard_map(orchard_map, on_guess=log.warning))


def complete_map(file: Path, out: Path, options: MapOptions) -> MapSize:
    """Read tree points, row lines or block outlines, and write a point for each tree."""
    trees = read_orchard_map(file, options, log.warning)
    write_features(out, trees.drop(columns=["lon", "lat"]), shapely.points(trees[["lon", "lat"]]))
    return MapSize(len(trees), len(trees[["block", "row"]].drop_duplicates()))


def match_points(points: Path, orchard_map: Path, crs: str | None = None) -> MatchedPoints:
    """Register one flight's points to the map, and give each its tree."""
    from ripemap_atlas.alignment.point_sets import match_shifted  # Slow to import.

    orchard, lon_lat = read_orchard(orchard_map), read_points(points, crs)
    check_near(orchard_map, orchard.trees, lon_lat)
    matches, (east, north) = match_shifted(orchard, orchard.frame.to_metres(lon_lat))
    return MatchedPoints(matches.named(orchard), east, north)
