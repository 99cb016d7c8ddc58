"""Load an orchard's map and variety rules in the form that the algorithms take."""

from typing import TYPE_CHECKING

from ripemap_atlas.orchard.varieties import Varieties, read_varieties
from ripemap_atlas.store import maps
from ripemap_atlas.store.base import Store

if TYPE_CHECKING:
    from ripemap_atlas.orchard.trees import Orchard


def load_map(atlas: Store, orchard: str) -> "Orchard | None":
    """Load an orchard's trees, or give None if it has no map."""
    # It brings pandas and SciPy, which would treble the time that `status` takes.
    from ripemap_atlas.orchard.trees import Orchard

    table = maps.map_table(atlas, orchard)
    return Orchard(table) if len(table) else None


def load_varieties(atlas: Store, orchard: str) -> Varieties:
    """Load the rules that the grower gave for an orchard, or else the built-in ones."""
    _, stored = maps.edition(atlas, orchard)
    return Varieties.model_validate_json(stored) if stored else read_varieties()
