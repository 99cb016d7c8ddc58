"""Take evidence out of an atlas, and derive its answers again."""

from collections.abc import Callable

from ripemap_app.atlas_setup import open_for_writing
from ripemap_app.summaries import AtlasSummary, summarise_atlas
from ripemap_atlas.derive import removing
from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.derive.scheduler import Deriver, writer_of
from ripemap_atlas.store.address import Address
from ripemap_atlas.store.alignments import is_aligned
from ripemap_common.errors import RipemapError


def remove_evidence(
    address: Address, selection: removing.Selection, confirm: Callable[[str], bool]
) -> AtlasSummary | None:
    """Remove what is selected, and sum up what is left.

    `confirm` is first told in words what would go. If it says no, the result is None.
    """
    if not any(selection) or "" in selection:
        raise RipemapError(
            "name what to remove: --flight, --survey, --photo, --model or --orchard-name"
        )
    # Opening it to write would create an atlas that is not there.
    open_atlas(address).close()
    with open_for_writing(address) as atlas:
        removal = removing.plan_removal(atlas, selection)
        if not confirm(removal.description):
            return None
        for orchard in removal.orchards:
            atlas.claim(writer_of(orchard), wait=True)
        # What was stored with --no-align stays that way.
        derivers = {name: Deriver(atlas, is_aligned(atlas, name)) for name in removal.orchards}
        removing.remove(atlas, selection, removal)
        for orchard, deriver in derivers.items():
            deriver.finish_orchard(orchard)
        return summarise_atlas(atlas)
