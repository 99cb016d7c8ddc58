"""Give an atlas a map, rules or pins, and derive its answers again. No model is run."""

from dataclasses import replace
from typing import NamedTuple

from ripemap_app.atlas_setup import OrchardSetup, prepare_atlas
from ripemap_app.summaries import AtlasSummary, summarise_atlas
from ripemap_atlas.derive.alignment_results import flight_reports
from ripemap_atlas.derive.maps import save_season_month
from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.derive.pins import add_pin
from ripemap_atlas.derive.scheduler import Deriver
from ripemap_atlas.store import alignments, flights, photos, surveys
from ripemap_atlas.store.address import Address


class PinRequest(NamedTuple):
    """A ground control point: a pixel of a photo, and what it shows."""

    photo: str
    x: float
    y: float
    target: str | tuple[float, float]
    """A tree's id, or a (lon, lat) on the ground."""


class AlignResult(NamedTuple):
    flights: list[dict]
    """What alignment did to each flight, as `ripemap align --json` prints it."""
    atlas: AtlasSummary


def align_orchard(
    address: Address,
    orchard: OrchardSetup,
    pin: PinRequest | None = None,
    unpin: bool = False,
    season_start: int | None = None,
) -> AlignResult:
    """Align all of an orchard's flights again. `unpin` first removes its earlier pins."""
    with open_atlas(address) as atlas:
        name = surveys.choose_orchard(atlas, orchard.name)
        positions = photos.positions(atlas, name)
    with prepare_atlas(address, replace(orchard, name=name), positions, streaming=False) as atlas:
        with atlas.writing():
            if unpin:
                alignments.remove_pins(atlas, name)
            if pin:
                add_pin(atlas, name, *pin)
            if season_start:
                save_season_month(atlas, name, season_start)
            flights.unsettle(atlas, name)
        Deriver(atlas).finish_orchard(name)
        return AlignResult(flight_reports(atlas, name), summarise_atlas(atlas))


def add_orchard(address: Address, orchard: OrchardSetup, season_start: int | None = None) -> None:
    """Store an orchard's map and rules, and update its answers. `season_start` is a month."""
    name = orchard.name_or_default
    with prepare_atlas(address, orchard, streaming=False) as atlas:
        if season_start:
            save_season_month(atlas, name, season_start)
        Deriver(atlas, alignments.is_aligned(atlas, name)).finish_orchard(name)
