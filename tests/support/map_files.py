"""Write small maps in metres east and north of the tests' origin, and read them with notices."""

import geopandas
import numpy as np
import shapely

from ripemap_atlas.orchard.maps.reading import MapOptions, read_orchard_map
from tests.support.orchards import FRAME

SPACED = {"row_spacing": 4, "tree_spacing": 2}


def read(path, varieties=None, **options):
    """Read a map. Returns its trees, and all the notices as one text."""
    notices = []
    trees = read_orchard_map(path, MapOptions(**options), notices.append, varieties=varieties)
    assert trees.tree_id.is_unique
    return trees, "\n".join(notices)


def sizes(trees, *columns):
    """Count the trees for each value of these columns."""
    return trees.fillna(dict.fromkeys(columns, "")).groupby(list(columns)).size().to_dict()


def line(east, length=10, south=0):
    """Make a line that runs north."""
    return shapely.LineString([(east, south), (east, south + length)])


def points(east, count=6, south=0):
    """Make points that run north, 1 m apart."""
    return [shapely.Point(east, south + north) for north in range(count)]


def write_layer(path, shapes, layer=None, crs=4326, **columns):
    """Write shapes and their columns through GDAL, in the format that the suffix names."""
    geometry = shapely.transform(np.array(shapes, object), FRAME.to_degrees)
    table = geopandas.GeoDataFrame(columns, geometry=geometry, crs=4326).to_crs(crs)
    table.to_file(path, layer=layer, driver="KML" if path.suffix == ".kml" else None)
    return path


def kml_shape(shape):
    """Give the KML of a shape."""
    if hasattr(shape, "geoms"):
        return f"<MultiGeometry>{''.join(map(kml_shape, shape.geoms))}</MultiGeometry>"
    lon_lat = FRAME.to_degrees(shapely.get_coordinates(shape))
    text = f"<coordinates>{' '.join(f'{lon},{lat},0' for lon, lat in lon_lat)}</coordinates>"
    if shape.geom_type == "Polygon":
        text = f"<outerBoundaryIs><LinearRing>{text}</LinearRing></outerBoundaryIs>"
    return f"<{shape.geom_type}>{text}</{shape.geom_type}>"


def placemark(name, shape, more="", attributes=""):
    title = f"<name>{name}</name>" if name else ""
    return f"<Placemark {attributes}>{title}{more}{kml_shape(shape)}</Placemark>"


def pins(prefix, shapes, more=""):
    """Give the KML of placemarks, numbered from 1 after the prefix, or unnamed if it is None."""
    names = (None if prefix is None else f"{prefix}{n + 1}" for n in range(len(shapes)))
    return "".join(placemark(name, shape, more) for name, shape in zip(names, shapes, strict=True))


def folder(name, *content):
    return f"<Folder><name>{name}</name>{''.join(content)}</Folder>"


def kml(*content, name="Home farm"):
    document = f"<Document><name>{name}</name>{''.join(content)}</Document>"
    return f'<?xml version="1.0"?><kml xmlns="http://www.opengis.net/kml/2.2">{document}</kml>'


def write_kml(tmp_path, *content):
    (tmp_path / "m.kml").write_text(kml(*content))
    return tmp_path / "m.kml"
