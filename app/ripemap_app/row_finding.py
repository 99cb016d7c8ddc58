"""Make a map for an orchard that has none, from the rows in which its fruit lies."""

from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from ripemap_atlas.derive.alignment_results import fruit_by_flight
from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.geometry.frame import LocalFrame
from ripemap_atlas.orchard.maps.writing import write_features
from ripemap_atlas.orchard.row_detection import rows_of_flights
from ripemap_atlas.store import surveys
from ripemap_atlas.store.address import Address
from ripemap_common.errors import RipemapError


def write_found_rows(address: Address, out: Path, orchard_name: str | None = None) -> int:
    """Find the rows in the latest survey, write them as lines, and say how many there are."""
    with open_atlas(address) as atlas:
        flights = fruit_by_flight(atlas, surveys.choose_orchard(atlas, orchard_name))
    if not flights:
        raise RipemapError(f"{address}: has no fruit to find rows by; `ripemap status` says why")
    frame = LocalFrame.around(np.concatenate(flights))
    rows = rows_of_flights(map(frame.to_metres, flights))
    if not rows:
        raise RipemapError(f"{address}: its fruit does not lie in rows")
    table = pd.DataFrame(
        {
            "row": [str(n + 1) for n in range(len(rows))],
            "tree_spacing": [row.tree_spacing for row in rows],
        }
    )
    write_features(out, table, [shapely.transform(row.line, frame.to_outline) for row in rows])
    return len(rows)
