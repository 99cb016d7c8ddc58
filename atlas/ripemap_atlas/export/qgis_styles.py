"""Make the default styles that QGIS finds in an exported GeoPackage."""

from collections.abc import Collection

import pandas as pd

from ripemap_atlas.harvest.status import LOOKS, Look


def _symbol(number: int, kind: str, layer_class: str, **options: object) -> str:
    listed = "".join(
        f'<Option name="{key}" value="{value}" type="QString"/>' for key, value in options.items()
    )
    layer = f'<layer class="{layer_class}" enabled="1"><Option type="Map">{listed}</Option></layer>'
    return f'<symbol name="{number}" type="{kind}" alpha="1">{layer}</symbol>'


def _marker(number: int, look: Look) -> str:
    return _symbol(
        number,
        "marker",
        "SimpleMarker",
        name="circle",
        color=look.fill,
        outline_color=look.edge,
        size=3 * look.size,
    )


def _qml(renderer: str, symbols: str, categories: str = "") -> str:
    body = f"<renderer-v2 {renderer}>{categories}<symbols>{symbols}</symbols></renderer-v2>"
    return f'<qgis version="3.28" styleCategories="Symbology">{body}</qgis>'


def style_table(layers: Collection[str]) -> pd.DataFrame:
    """Give the rows of QGIS's `layer_styles` table for these layers."""
    categories = "".join(
        f'<category value="{status}" label="{look.label}" symbol="{number}" render="true"/>'
        for number, (status, look) in enumerate(LOOKS.items())
    )
    markers = "".join(_marker(number, look) for number, look in enumerate(LOOKS.values()))
    outline = _qml(
        'type="singleSymbol"', _symbol(0, "fill", "SimpleFill", style="no", outline_color="#8a97a5")
    )
    styles = {
        "trees": _qml(
            'type="categorizedSymbol" attr="status"',
            markers,
            f"<categories>{categories}</categories>",
        ),
        "detections": _qml('type="singleSymbol"', _marker(0, LOOKS["ready"]._replace(size=0.25))),
        "photos": outline,
        "cells": outline,
    }
    names = [name for name in styles if name in layers]
    blank = dict.fromkeys(
        ("f_table_catalog", "f_table_schema", "styleSLD", "description", "owner", "ui"), ""
    )
    table = pd.DataFrame(
        {"f_table_name": names, "styleName": names, "styleQML": [styles[name] for name in names]}
    )
    return table.assign(
        f_geometry_column="geom",
        useAsDefault=True,
        update_time=pd.Timestamp.now("UTC").floor("s"),
        **blank,
    )
