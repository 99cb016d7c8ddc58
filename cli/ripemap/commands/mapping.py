"""Commands for orchard maps, and for laying flights and points on them."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ripemap.commands import options as opt
from ripemap.output import counted, say, say_json, say_table, warn
from ripemap_common.errors import RipemapError

RequiredMap = Annotated[Path, Option("--orchard", help="The orchard map.")]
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
    row_bearing: Annotated[float | None, Option(help="Degrees from north.")] = None,
    tree_height: Annotated[float | None, Option(help="Metres; by default 3.")] = None,
    canopy_width: Annotated[
        float | None, Option(help="Metres; by default, from the spacing.")
    ] = None,
    terrain: Annotated[Path | None, Option(help="A GeoTIFF of ground heights in metres.")] = None,
) -> None:
    """Complete an orchard map, and write it as tree points to check and give to --orchard."""
    import shapely

    from ripemap_atlas.orchard.maps.reading import MapOptions, read_orchard_map
    from ripemap_atlas.orchard.maps.writing import write_features

    options = MapOptions(
        crs=crs,
        terrain=terrain,
        tree_spacing=tree_spacing,
        row_spacing=row_spacing,
        row_bearing=row_bearing,
        height_m=tree_height,
        width_m=canopy_width,
    )
    trees = read_orchard_map(file, options, warn)
    write_features(out, trees.drop(columns=["lon", "lat"]), shapely.points(trees[["lon", "lat"]]))
    rows = len(trees[["block", "row"]].drop_duplicates())
    say(f"Wrote {counted(len(trees), 'tree')} in {counted(rows, 'row')} to {out}.")


def add_orchard(
    name: Annotated[str, typer.Argument(help="As its drones give it in --orchard-name.")],
    orchard_map: RequiredMap,
    atlas: opt.Atlas,
    varieties: opt.Varieties = None,
    season_start: SeasonStart = None,
    replace_map: ReplaceMap = False,
) -> None:
    """Give an atlas an orchard's map. In PostGIS, a stream may be running."""
    from ripemap_app.atlas_setup import prepare_atlas
    from ripemap_atlas.derive.maps import save_season_month
    from ripemap_atlas.derive.scheduler import Deriver
    from ripemap_atlas.store.alignments import is_aligned

    opt.envelope_of(None, None, None, None, orchard=name)
    with prepare_atlas(
        atlas, name, orchard_map, varieties, streaming=False, any_place=replace_map
    ) as store:
        if season_start:
            save_season_month(store, name, season_start)
        Deriver(store, is_aligned(store, name)).finish_orchard(name)
        say(f"{atlas} has the map of {name}. Its drones send with --orchard-name {name}")


def rows(atlas: opt.Atlas, out: Out, orchard_name: opt.OrchardName = None) -> None:
    """Find the rows in the latest survey's fruit, and write them as a map to correct and use."""
    import numpy as np
    import pandas as pd
    import shapely

    from ripemap_atlas.derive.aligning import fruit_by_flight
    from ripemap_atlas.derive.opening import open_atlas
    from ripemap_atlas.geometry.frame import LocalFrame
    from ripemap_atlas.orchard.maps.writing import write_features
    from ripemap_atlas.orchard.row_detection import rows_of_flights
    from ripemap_atlas.store import surveys

    with open_atlas(atlas) as store:
        flights = fruit_by_flight(store, surveys.choose_orchard(store, orchard_name))
    if not flights:
        raise RipemapError(f"{atlas}: has no fruit to find rows by; `ripemap status` says why")
    frame = LocalFrame.around(np.concatenate(flights))
    found = rows_of_flights(map(frame.to_metres, flights))
    if not found:
        raise RipemapError(f"{atlas}: its fruit does not lie in rows")
    table = pd.DataFrame(
        {
            "row": [str(n + 1) for n in range(len(found))],
            "tree_spacing": [row.tree_spacing for row in found],
        }
    )
    write_features(out, table, [shapely.transform(row.line, frame.to_outline) for row in found])
    say(
        f"Wrote {counted(len(found), 'row')} to {out}. Check them, then: ripemap align --atlas "
        f"{atlas} --orchard {out}"
    )


def match(
    points: Annotated[Path, typer.Argument(help="Points from one flight, in any map format.")],
    orchard_map: RequiredMap,
    crs: Crs = None,
    as_json: opt.Json = False,
) -> None:
    """Find the shift that lays some points on the map, and give each its tree."""
    from ripemap_atlas.alignment.point_sets import match_shifted
    from ripemap_atlas.orchard.maps.features import read_points
    from ripemap_atlas.orchard.maps.nearness import check_near
    from ripemap_atlas.orchard.maps.reading import read_orchard_map
    from ripemap_atlas.orchard.trees import Orchard

    orchard, lon_lat = (
        Orchard(read_orchard_map(orchard_map, on_guess=warn)),
        read_points(points, crs),
    )
    check_near(orchard_map, orchard.trees, lon_lat)
    matches, (east, north) = match_shifted(orchard, orchard.frame.to_metres(lon_lat))
    columns = matches.named(orchard)
    found = zip(*columns.values(), strict=True)
    if as_json:
        say_json(*(dict(zip(columns, row, strict=True)) for row in found))
    else:
        say_table(list(columns), found)
    sure = sum(name is not None for name in columns["tree_id"])
    warn(
        f"Shifted {east:+.2f} m east and {north:+.2f} m north; {sure:,} of "
        f"{counted(len(lon_lat), 'point')} have a tree."
    )


def align(
    atlas: opt.Atlas,
    orchard_map: opt.OrchardMap = None,
    varieties: opt.Varieties = None,
    pin: Annotated[
        tuple[str, float, float] | None,
        Option(metavar="PHOTO X Y", help="A pixel that shows the foot of --tree, or --point."),
    ] = None,
    tree: Annotated[str | None, Option(help="The id of the pinned tree.")] = None,
    point: Annotated[
        tuple[float, float] | None, Option(metavar="LON LAT", help="The pinned ground point.")
    ] = None,
    unpin: Annotated[bool, Option("--unpin", help="Remove all pins.")] = False,
    season_start: SeasonStart = None,
    replace_map: ReplaceMap = False,
    orchard_name: opt.OrchardName = None,
    as_json: opt.Json = False,
) -> None:
    """Correct the stored flights' poses and match them again, with no model run."""
    from ripemap.summary import contents_lines
    from ripemap_app.atlas_setup import prepare_atlas
    from ripemap_atlas.derive.aligning import flight_reports
    from ripemap_atlas.derive.maps import save_season_month
    from ripemap_atlas.derive.opening import open_atlas
    from ripemap_atlas.derive.pins import add_pin
    from ripemap_atlas.derive.scheduler import Deriver
    from ripemap_atlas.store import alignments, flights, photos, surveys

    if (pin is not None) != ((tree is None) != (point is None)) or (tree and point):
        raise RipemapError("--pin goes with one of --tree and --point")
    with open_atlas(atlas) as store:
        orchard = surveys.choose_orchard(store, orchard_name)
        flown = photos.positions(store, orchard)
    with prepare_atlas(
        atlas, orchard, orchard_map, varieties, flown, streaming=False, any_place=replace_map
    ) as store:
        with store.writing():
            if unpin:
                alignments.remove_pins(store, orchard)
            if pin:
                add_pin(store, orchard, *pin, tree or point or "")
            if season_start:
                save_season_month(store, orchard, season_start)
            flights.unsettle(store, orchard)
        Deriver(store).finish_orchard(orchard)
        reports = flight_reports(store, orchard)
        if as_json:
            say_json(*reports)
        else:
            say(*map(_flight_line, reports), *contents_lines(store))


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
