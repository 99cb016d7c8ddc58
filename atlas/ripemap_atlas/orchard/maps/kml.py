"""Read KML's placemarks with their folders and attributes.

GDAL's drivers flatten the folders, pass over descriptions and turn overlays into outlines.
"""

import posixpath
import re
from collections.abc import Collection, Iterator
from itertools import compress
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element, TreeBuilder, tostring
from xml.parsers import expat

import numpy as np
import shapely

from ripemap_atlas.orchard.maps.columns import COLUMNS, Layer
from ripemap_atlas.orchard.maps.descriptions import Description
from ripemap_atlas.orchard.maps.notices import Notify, listed
from ripemap_common.errors import RipemapError
from ripemap_common.sheets.tables import Table, match_columns

DEEPEST_NESTING = 200
CONTAINERS = ("Document", "Folder")
NUMBER_TYPES = ("int", "uint", "short", "ushort", "float", "double")
OVERLAYS = ("GroundOverlay", "ScreenOverlay", "PhotoOverlay")


def read_kml(
    path: Path, content: bytes, notify: Notify, member: str = "", members: Collection[str] = ()
) -> Iterator[Layer]:
    """Read KML as a layer for each folder that has placemarks.

    In a KMZ, this is the file `member` among `members`, each of which is read in its turn.
    """
    root = _parse(path, content)
    _report_unread(root, member, members, notify)
    numeric = {f.get("name") for f in root.iter("SimpleField") if f.get("type") in NUMBER_TYPES}
    number_of = {placemark: n for n, placemark in enumerate(root.iter("Placemark"), 1)}
    for folders, placemarks in _folders(root, ()):
        if len(members) > 1 and not any(folders[:1]):
            folders = (Path(member).stem, *folders[1:])
        records = [_record(placemark, numeric) for placemark in placemarks]
        names = list(dict.fromkeys(key for each in records for key, value in each.items() if value))
        cells = {
            column: [record.get(names[index], "") for record in records]
            for column, index in match_columns(names, COLUMNS).items()
        }
        geometry = np.array([_geometry(placemark) for placemark in placemarks], object)
        is_point = shapely.get_dimensions(geometry) == 0
        if "plant_id" not in cells and any(
            {"id", "name"} <= record.keys() for record in compress(records, is_point)
        ):
            notify(
                "its trees are called by their placemarks' ids and not by their names; a `tree_id` "
                "field would be used before either"
            )
        table = Table(path, [number_of[placemark] for placemark in placemarks], cells, "placemark")
        yield Layer(table, geometry, None, folders, is_folder=True)


def _parse(path: Path, content: bytes) -> Element:
    """Parse XML without namespaces, since some exports use a prefix that they never declare."""
    builder, parser, depth = TreeBuilder(), expat.ParserCreate(), 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        if (depth := depth + 1) > DEEPEST_NESTING:
            raise RipemapError(f"{path}: is nested more than {DEEPEST_NESTING} deep")
        builder.start(tag.rpartition(":")[2], attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag.rpartition(":")[2])

    def refuse_entity(*_: object) -> None:
        raise RipemapError(f"{path}: not a readable map (KML may not declare entities)")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse_entity
    try:
        parser.Parse(content.lstrip(), True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise RipemapError(f"{path}: not a readable map ({error})") from error
    return builder.close()


def _text(element: Element, child: str) -> str:
    return (element.findtext(child) or "").strip()


def _report_unread(root: Element, member: str, members: Collection[str], notify: Notify) -> None:
    """Report the overlays, and the network links that lead outside the file."""

    def names(elements: list[Element]) -> str:
        return listed(f'"{_text(element, "name") or element.tag}"' for element in elements)

    def is_inside(link: Element) -> bool:
        target = posixpath.join(posixpath.dirname(member), unquote(_text(link, "*/href")))
        return posixpath.normpath(target) in members

    if overlays := [element for tag in OVERLAYS for element in root.iter(tag)]:
        notify(f"left out overlays, which are pictures: {names(overlays)}")
    if links := [link for link in root.iter("NetworkLink") if not is_inside(link)]:
        notify(
            f"left out network links, which are never followed: {names(links)}. Export or save "
            "the linked map itself as KML"
        )


def _folders(
    container: Element, folders: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], list[Element]]]:
    """Yield a folder's placemarks, then its subfolders'. Made-up tree ids depend on this order."""
    if placemarks := container.findall("Placemark"):
        yield folders, placemarks
    for child in container:
        if child.tag in CONTAINERS:
            yield from _folders(child, (*folders, _text(child, "name")))


def _record(placemark: Element, numeric: Collection[str | None]) -> dict[str, str]:
    """Read a placemark's attributes. Its data outranks its name, which outranks its description."""
    description = Description(_inner_html(placemark.find("description")))
    data = {}
    for field in placemark.iterfind("ExtendedData//Data"):
        for name in (field.get("name", ""), _text(field, "displayName")):
            data[name] = _text(field, "value")
    for field in placemark.iterfind("ExtendedData//SimpleData"):
        name, value = field.get("name", ""), (field.text or "").strip()
        whole = name in numeric and re.fullmatch(r"0*(\d+)(\.0*)?", value)
        data[name] = whole[1] if whole else value
    own = {"name": _text(placemark, "name"), "description": description.text.strip()}
    record = {
        name.casefold(): value
        for source in (description.values, own, data)
        for name, value in source.items()
        if value
    }
    # Atlases know trees by the placemark's id, but beside a table it is only ArcGIS's counter.
    field_id = record.pop("id", "")
    if "id" in placemark.attrib and not description.tabled:
        record["id"] = placemark.attrib["id"]
    elif "name" not in record:
        record["id"] = field_id
    return record


def _inner_html(element: Element | None) -> str:
    if element is None:
        return ""
    return (element.text or "") + "".join(tostring(child, "unicode") for child in element)


def _geometry(placemark: Element) -> shapely.Geometry | None:
    """Read a placemark's shapes; None if it has none, or if any of them is malformed."""
    try:
        parts = list(_parts(placemark))
    except (ValueError, IndexError, shapely.errors.GEOSException):
        return None
    return shapely.GeometryCollection(parts) if len(parts) > 1 else next(iter(parts), None)


def _parts(parent: Element) -> Iterator[shapely.Geometry]:
    for element in parent:
        if element.tag == "MultiGeometry":
            yield from _parts(element)
        elif element.tag == "Point":
            yield shapely.Point(_coordinates(element, element)[0])
        elif element.tag == "LineString":
            yield shapely.LineString(_coordinates(element, element))
        elif element.tag == "LinearRing":
            yield shapely.Polygon(_coordinates(element, element))
        elif element.tag == "Polygon":
            sides = ("outerBoundaryIs/LinearRing", "innerBoundaryIs/LinearRing")
            rings = (ring for side in sides for ring in element.iterfind(side))
            shell, *holes = (_coordinates(ring, element) for ring in rings)
            yield shapely.Polygon(shell, holes)


def _coordinates(element: Element, shape: Element) -> list[list[float]]:
    """Read a list of (lon, lat, altitude). The altitude is 0 if it is not that of the ground."""
    above_ground = _text(shape, "altitudeMode").startswith("relative")
    rows = []
    for triple in re.sub(r"\s*,\s*", ",", _text(element, "coordinates")).split():
        lon, lat, *altitude = map(float, triple.rstrip(",").split(","))
        if len(altitude) > 1:
            raise ValueError("more than three coordinates")
        rows.append([lon, lat, 0.0 if above_ground else sum(altitude)])
    return rows
