"""The commands for orchard maps, and for laying flights and points on them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ripemap.commands import option_groups as groups
from ripemap.commands import options as opt
from ripemap.output import say, say_json, say_table, warn
from ripemap.summary import atlas_lines
from ripemap_common.errors import RipemapError
from ripemap_common.words import counted

Crs = Annotated[str | None, Option(help="The file's coordinate system, such as EPSG:32632.")]
SeasonStart = Annotated[
    int | None,
    Option(min=1, max=12, help="The month in which a season starts; by default midwinter."),
]
ReplaceMap = Annotated[
    bool, Option("--replace-map", help="Take the map even if the stored one is of another place.")
]
Out = Annotated[Path, Option(help="A new .geojson, .gpkg or .kml file.")]


def map_(
    file: Annotated[Path, typer.Argument(help="Tree points, row lines or block outlines.")],
    out: Out,
    crs: Crs = None,
    tree_spacing: Annotated[float | None, Option(help="Metres along a row.")] = None,
    row_spacing: Annotated[float | None, Option(help="Metres between rows.")] = None,
    row_bearing: Annotated[float | None, Option(help="The rows' degrees from north.")] = None,
    tree_height: Annotated[float | None, Option(help="In metres; by default 3.")] = None,
    canopy_width: Annotated[
        float | None, Option(help="In metres; by default, from the spacing.")
    ] = None,
    terrain: Annotated[Path | None, Option(help="A GeoTIFF of ground heights in metres.")] = None,
) -> None:
    """Turn row lines or block outlines into a map of trees.

    It writes a point for each tree, to check and then give to --orchard.
    """
    from ripemap_app.orchard_maps import complete_map
    from ripemap_atlas.orchard.maps.reading import MapOptions

    options = MapOptions(
        crs=crs,
        terrain=terrain,
        tree_spacing=tree_spacing,
        row_spacing=row_spacing,
        row_bearing=row_bearing,
        height_m=tree_height,
        width_m=canopy_width,
    )
    size = complete_map(file, out, options)
    say(f"Wrote {counted(size.trees, 'tree')} in {counted(size.rows, 'row')} to {out}.")


def add_orchard(
    name: Annotated[str, typer.Argument(help="As its drones give it in --orchard-name.")],
    orchard_map: opt.RequiredMap,
    atlas: opt.Atlas,
    varieties: opt.Varieties = None,
    season_start: SeasonStart = None,
    replace_map: ReplaceMap = False,
) -> None:
    """Give an atlas the map of another orchard.

    In PostGIS, a stream may be running meanwhile.
    """
    from ripemap_app import aligning

    # The name must be one that a drone's envelope can carry.
    groups.MissingTags().envelope(orchard=name)
    orchard = groups.Orchard(orchard_map, varieties, name).setup(replace_map)
    aligning.add_orchard(atlas, orchard, season_start)
    say(f"{atlas} has the map of {name}. Its drones send with --orchard-name {name}")


def rows(atlas: opt.Atlas, out: Out, orchard_name: opt.OrchardName = None) -> None:
    """Find the rows from the fruit, for an orchard with no map.

    It uses the latest survey, and writes the rows as a map to correct and use.
    """
    from ripemap_app.row_finding import write_found_rows

    count = write_found_rows(atlas, out, orchard_name)
    say(
        f"Wrote {counted(count, 'row')} to {out}. Check them, then: ripemap align --atlas "
        f"{atlas} --orchard {out}"
    )


def match(
    points: Annotated[Path, typer.Argument(help="Points from one flight, in any map format.")],
    orchard_map: opt.RequiredMap,
    crs: Crs = None,
    as_json: opt.Json = False,
) -> None:
    """Shift GPS points onto the map, and give each its tree."""
    from ripemap_app.orchard_maps import match_points

    columns, east, north = match_points(points, orchard_map, crs)
    found = zip(*columns.values(), strict=True)
    if as_json:
        say_json(*(dict(zip(columns, row, strict=True)) for row in found))
    else:
        say_table(list(columns), found)
    tree_ids = columns["tree_id"]
    matched = sum(tree_id is not None for tree_id in tree_ids)
    warn(
        f"Shifted {east:+.2f} m east and {north:+.2f} m north; {matched:,} of "
        f"{counted(len(tree_ids), 'point')} have a tree."
    )


@dataclass(frozen=True)
class Pinning:
    heading = "Pinning a photo to a known place"
    pin: Annotated[
        tuple[str, float, float] | None,
        Option(metavar="PHOTO X Y", help="A pixel that shows the foot of --tree, or --point."),
    ] = None
    tree: Annotated[str | None, Option(help="The id of the pinned tree.")] = None
    point: Annotated[
        tuple[float, float] | None, Option(metavar="LON LAT", help="The pinned ground point.")
    ] = None
    unpin: Annotated[bool, Option("--unpin", help="Remove all pins.")] = False


def align(
    *,
    atlas: opt.Atlas,
    season_start: SeasonStart = None,
    replace_map: ReplaceMap = False,
    orchard: groups.Orchard,
    pinning: Pinning,
    as_json: opt.Json = False,
) -> None:
    """Lay the stored flights on the map again, or on a new map.

    It corrects their poses and matches their fruit to trees. No model is run.
    """
    from ripemap_app.aligning import PinRequest, align_orchard

    pixel, tree, point = pinning.pin, pinning.tree, pinning.point
    has_one_target = (tree is None) != (point is None)
    if (pixel is not None) != has_one_target or (tree and point):
        raise RipemapError("--pin goes with one of --tree and --point")
    pin = PinRequest(*pixel, tree or point or "") if pixel else None
    result = align_orchard(atlas, orchard.setup(replace_map), pin, pinning.unpin, season_start)
    if as_json:
        say_json(*result.flights)
    else:
        say(*map(_flight_line, result.flights), *atlas_lines(result.atlas))


def _flight_line(report: dict) -> str:
    if report["failure"]:
        return f"{report['flight']}: could not be aligned."
    line = (
        f"{report['flight']}: {report['tied']:,} of {counted(report['photos'], 'photo')} tied "
        f"together, moved by {report['shifted_m']:.1f} m"
    )
    if report["tree_confidence"] is not None:
        line += f", {report['tree_confidence']:.0%} sure of lying on the right trees"
    return line + (
        f". The yaw was far out in {', '.join(report['turned'])}." if report["turned"] else "."
    )
