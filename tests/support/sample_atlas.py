"""A small atlas with two surveys, a reject and awkward names, to show, export and copy."""

from ripemap_atlas.derive.maps import save_map
from ripemap_atlas.derive.opening import open_atlas
from tests.support.orchards import (
    LABELS,
    WEST,
    grid_trees,
    received_photo,
    record_and_derive,
    view_of_tree,
)
from tests.support.photos import jpeg

ODD_NAME = "=<img src=x onerror=alert(1)>'--"


def add_view(atlas, offset, name, **view):
    """Record and derive a photo of tree 1-6, with its fruit, a label and a preview."""
    name, tags, predictions = view_of_tree(name, WEST, **view)
    sent = received_photo(offset, name, tags, [*predictions, LABELS], drone=ODD_NAME)
    record_and_derive(
        atlas,
        sent.model_copy(update={"examined": sent.examined.model_copy(update={"preview": jpeg()})}),
    )


def two_surveys(address):
    """Write an atlas in which tree 1-6 was not ready in August, and is in September."""
    trees = grid_trees(1, 30)
    trees.loc[6, "tree_id"] = ODD_NAME
    with open_atlas(address, write=True) as atlas:
        save_map(atlas, "orchard", trees)
        add_view(atlas, 0, "august.jpg", day="08-01", ripeness=0.1)
        add_view(atlas, 1, "september.jpg")
        record_and_derive(atlas, received_photo(2, ODD_NAME, None, reason="empty file"))
    return address
