"""The steps from evidence to answers, in order. Each reads, calls the algorithms, and writes.

1. `align_flight` corrects a flight's cameras, measures its ground, and maps its fruit.
2. `georeference_photos` puts each photo and its fruit on the map.
3. `update_figures` combines the views of each tree or cell, and gives each tree its status.

`scheduler.py` decides when each step runs.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress

import numpy as np

from ripemap_atlas.alignment.flight import FlightAligner, FlownPhoto, Pin
from ripemap_atlas.alignment.fruit_rays import Detections
from ripemap_atlas.counting.cell_figures import cell_figures
from ripemap_atlas.counting.georeferencing import (
    Georeferencer,
    counted_prediction,
    fruit_of,
)
from ripemap_atlas.counting.miss_rates import weigh_landmarks
from ripemap_atlas.counting.tree_figures import tree_figures
from ripemap_atlas.derive.picks import carry_picks
from ripemap_atlas.derive.seasons import refresh_trees
from ripemap_atlas.derive.tie_cache import TieCache
from ripemap_atlas.geometry.camera import Camera
from ripemap_atlas.geometry.frame import LocalFrame
from ripemap_atlas.geometry.grid import cell_outlines
from ripemap_atlas.harvest.status import with_status
from ripemap_atlas.orchard.site import Site, site_of
from ripemap_atlas.orchard.trees import NEAR_M, Orchard
from ripemap_atlas.orchard.varieties import Varieties
from ripemap_atlas.records import FlightKey, GeoreferencedPhoto, StoredPhoto, day_of
from ripemap_atlas.store import alignments, answers, pending, photos, trees
from ripemap_atlas.store.answers import Touched
from ripemap_atlas.store.base import Store, in_chunks
from ripemap_common.cores import in_parallel
from ripemap_schemas.examined import unpack_fruit

LONGEST_REASON = 300


def align_flight(
    atlas: Store, key: FlightKey, orchard: Orchard | None, latest: int | None = None
) -> None:
    """Align a flight's photos, or only its `latest`, and queue them to be georeferenced again."""
    with atlas.reading():
        shrunk, pinned = photos.shrunk_count(atlas, key), alignments.all_pins(atlas)
        fids = photos.photos_of_flight(atlas, key, latest)
        stored = [photos.load_photo(atlas, fid) for fid in fids]

    if (chosen := _cameras_to_align(stored, orchard)) is None:
        return
    site, aimed, cameras = chosen
    ties = TieCache(atlas, aimed)
    pins = [
        Pin(n, (pin.x, pin.y), site.frame.to_metres(np.array([[pin.lon, pin.lat]]))[0])
        for n, photo in enumerate(aimed)
        if (pin := pinned.get(photo.fid))
    ]
    flown = list(map(_flown_photo, aimed, cameras))
    aligned = FlightAligner(flown, ties.between, site.orchard, pins).align()
    has_faint = any(each.faint is not None for photo in aimed for each in photo.predictions)
    weigh_landmarks([each.landmarks for each in aligned], has_faint)

    with atlas.writing():
        atlas.lock_orchards(key.orchard)
        # Ties of features that were replaced meanwhile must not be kept.
        if photos.shrunk_count(atlas, key) == shrunk:
            ties.save()
        for photo, (correction, landmarks) in zip(aimed, aligned, strict=True):
            alignments.save_alignment(atlas, photo.fid, correction, landmarks.tobytes())


def _flown_photo(photo: StoredPhoto, camera: Camera) -> FlownPhoto:
    counted = counted_prediction(photo)
    fruit, faint = fruit_of(counted), unpack_fruit(counted.faint if counted else None)
    detections = Detections(np.concatenate([fruit, faint]), len(fruit))
    fruit_mm = counted.fruit_mm if counted else None
    return FlownPhoto(photo.photo_id, photo.tags, camera, detections, fruit_mm)


def _cameras_to_align(
    flown: Sequence[StoredPhoto], orchard: Orchard | None
) -> tuple[Site, list[StoredPhoto], list[Camera]] | None:
    """Choose a flight's site, and the photos that have a whole pose there, with their cameras."""
    if not flown:
        return None
    places = np.concatenate([photo.lon_lat for photo in flown])
    distances = np.linalg.norm(LocalFrame.around(places).to_metres(places), axis=1)
    # A bad fix far from the rest is left out.
    is_near = distances < NEAR_M + 3 * np.median(distances)
    if not (near := list(compress(flown, is_near))):
        return None
    on_map = (photo for photo in near if orchard and orchard.is_near(photo.lon_lat))
    site = site_of(next(on_map, near[distances[is_near].argmin()]), orchard)
    aimed = [(photo, camera) for photo in near if (camera := site.camera(photo.tags))]
    return (site, [photo for photo, _ in aimed], [camera for _, camera in aimed]) if aimed else None


def georeference_photos(
    atlas: Store, orchard: str, most: int, georeferencer_of: Callable[[str], Georeferencer]
) -> bool:
    """Georeference the photos at the head of an orchard's queue. Returns whether there were any.

    The figures of what they show are updated in the same transaction.
    """
    with atlas.reading():
        tickets = pending.first_tickets(atlas, orchard, most)
        stored = [photos.read_photo(atlas, ticket.photo) for ticket in tickets]
    if not tickets:
        return False

    outcomes = in_parallel(partial(_try_to_georeference, georeferencer_of(orchard)), stored)

    touched = Touched(set(), set())
    with atlas.writing():
        atlas.lock_orchards(orchard)
        for ticket, outcome in zip(tickets, outcomes, strict=True):
            # A photo that has changed meanwhile, or left this orchard, has a new ticket.
            if not pending.clear(atlas, ticket.number):
                continue
            if isinstance(outcome, GeoreferencedPhoto):
                answers.save_photo_answers(atlas, outcome, touched)
            else:
                answers.save_failure(atlas, ticket.photo, outcome, touched)
        # A photo that was sent again for this orchard leaves views in another.
        atlas.lock_orchards(*{name for name, _, _ in touched.trees | touched.cells} - {orchard})
        update_figures(atlas, touched, lambda name: georeferencer_of(name).varieties)
    return True


def _try_to_georeference(
    georeferencer: Georeferencer, stored: photos.UnparsedPhoto
) -> GeoreferencedPhoto | str:
    """Georeference a photo, or say why that failed, so that one photo cannot stop the rest."""
    try:
        return georeferencer.georeference(stored.parse())
    except MemoryError:
        raise
    except Exception as error:
        return reason_of(error)


def update_figures(atlas: Store, touched: Touched, rules_of: Callable[[str], Varieties]) -> None:
    """Work out the figures of the trees and cells whose views have changed.

    Call it within `writing`. `rules_of` gives an orchard's variety rules.
    """
    for place in sorted(touched.cells):
        if views := answers.views_of_cell(atlas, place):
            (outline,) = cell_outlines(np.array([place[2].split("/")], np.intp))
            answers.save_cell(atlas, place, outline, cell_figures(views))
        else:
            answers.delete_cell(atlas, place)

    by_orchard: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for orchard, survey, tree_id in sorted(touched.trees):
        by_orchard[orchard][survey].append(tree_id)
    for orchard, by_survey in by_orchard.items():
        for survey, tree_ids in by_survey.items():
            for chunk in in_chunks(tree_ids):
                _update_trees(atlas, orchard, survey, chunk, rules_of(orchard))
        refresh_trees(atlas, orchard, sorted(set().union(*by_survey.values())))


def _update_trees(
    atlas: Store, orchard: str, survey: str, tree_ids: Sequence[str], rules: Varieties
) -> None:
    views = trees.views_of(atlas, orchard, survey, tree_ids)
    variety = trees.varieties_of(atlas, orchard, tree_ids)

    figures = {
        tree_id: with_status(tree_figures(own), rules.rule(variety[tree_id]))
        for tree_id, own in views.items()
    }

    trees.save_figures(
        atlas, orchard, survey, {tree_id: figures.get(tree_id) for tree_id in tree_ids}
    )
    carry_picks(
        atlas, orchard, survey, {tree_id: day_of(own.seen_at) for tree_id, own in figures.items()}
    )


def reason_of(error: Exception) -> str:
    """Put a step's failure in one short line, for the atlas to keep and the advice to show."""
    return f"{type(error).__name__}: {' '.join(str(error).split())}"[:LONGEST_REASON]
