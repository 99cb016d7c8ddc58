"""Record examined photos as evidence. Doing it twice, or after a restart, changes nothing."""

import hashlib
from collections.abc import Iterable
from pathlib import PurePath

from ripemap_atlas.derive.flights import join_flight
from ripemap_atlas.store import alignments, evidence, flights, ledger, pending, rejects
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.evidence import POSE_COLUMNS, PhotoEntry
from ripemap_schemas.envelope import DEFAULT_ORCHARD, Envelope
from ripemap_schemas.examined import ExaminedPhoto, Prediction, ReceivedPhoto
from ripemap_schemas.photo import PhotoTags

# A prediction's grade adds these to the `_quality` of its pose. Each outweighs all after it.
KNOWN_SCALE_GRADE, ORIGINAL_GRADE = 1000, 100


def record(atlas: Store, source: str, received_photos: Iterable[ReceivedPhoto]) -> None:
    """Store or reject each photo, and enter it in the ledger, all in one transaction.

    `source` names the topic within which the photos' offsets count. Where others record too, give
    one photo at a time, so that locks are taken in one order.
    """
    with atlas.writing():
        for received in received_photos:
            atlas.lock(f"photo {received.examined.photo_id}")
            if ledger.has_entry(atlas, source, received):
                continue
            if tags := received.examined.tags:
                outcome: ledger.Outcome = (
                    "stored" if _store(atlas, received, tags) else "duplicates"
                )
            elif evidence.find_entry(atlas, received.examined.photo_id):
                # A photo that came with a pose from a log may come again without one.
                outcome = "duplicates"
            else:
                outcome = "rejected"
                _reject(atlas, received)
            ledger.add_entry(atlas, source, received, outcome)


def _reject(atlas: Store, received: ReceivedPhoto) -> None:
    rejects.save_reject(
        atlas,
        _reject_key(received),
        photo_id=received.examined.photo_id,
        name=received.name,
        reason=received.examined.reason,
        **received.model_dump(include={"drone", "topic", "partition", "offset"}),
    )


def _reject_key(received: ReceivedPhoto) -> str:
    examined = received.examined
    # A file is the same one by whatever path. Only drone and path tell empty ones apart.
    name = PurePath(examined.envelope.name or "").name
    name = name if examined.size_bytes else f"{received.drone} {received.name}"
    return hashlib.sha256(f"{examined.photo_id} {name}".encode()).hexdigest()


def _store(atlas: Store, received: ReceivedPhoto, sent: PhotoTags) -> bool:
    """Store whatever a photo brings that is new or better. Returns whether there was any."""
    examined, envelope = received.examined, received.examined.envelope
    fid, old = evidence.find_entry(atlas, examined.photo_id) or (0, None)
    orchard = envelope.orchard or (old.flight.orchard if old else DEFAULT_ORCHARD)
    atlas.lock_orchards(*{orchard, old.flight.orchard if old else orchard})
    if old:
        # Another photo may have renamed its flight while this one waited.
        fid, old = evidence.find_entry(atlas, examined.photo_id) or (0, None)

    entry = _merged_entry(atlas, orchard, received, sent, old)
    is_original_at_last = bool(old and old.shrunk and not entry.shrunk)
    changed = old is None or entry._replace(size_bytes=old.size_bytes) != old
    if changed:
        fid = evidence.save_entry(atlas, entry)
    grade = ORIGINAL_GRADE * (envelope.original is None) + _quality(sent)
    has_new_tags = old is None or entry.tags != old.tags
    for prediction in examined.predictions:
        changed |= _store_prediction(atlas, fid, prediction, grade, has_new_tags)
    changed |= _store_pixels(atlas, fid, examined, replace=is_original_at_last)
    if not changed:
        return False

    if old:
        alignments.forget_photo(atlas, fid)
        flights.mark_changed(atlas, old.flight)
    flights.mark_changed(atlas, entry.flight)
    pending.mark_photo(atlas, fid)
    # A file that could not be sent was rejected under the id of no bytes at all.
    unsent = received.model_copy(update={"examined": ExaminedPhoto.of_nothing(envelope)})
    rejects.clear_rejects(atlas, examined.photo_id, _reject_key(unsent), received.name)
    return True


def _merged_entry(
    atlas: Store, orchard: str, received: ReceivedPhoto, sent: PhotoTags, old: PhotoEntry | None
) -> PhotoEntry:
    """Combine what was sent with what is stored, and find the photo's flight if it needs one."""
    examined, envelope = received.examined, received.examined.envelope
    tags = old.tags if old and _quality(old.tags) > _quality(sent) else sent
    drone = old.drone if old else received.drone or tags.drone
    if old and tags.taken_at == old.tags.taken_at and not _is_readdressed(atlas, old, envelope):
        flight = old.flight
    else:
        flight = join_flight(atlas, orchard, drone, tags, (envelope.flight, envelope.survey))
    name = old.name if old else received.name
    shrunk = envelope.original is not None and (old is None or old.shrunk)
    return PhotoEntry(examined.photo_id, name, drone, flight, tags, examined.size_bytes, shrunk)


def _quality(tags: PhotoTags) -> int:
    """Rank a pose by its source and its completeness. At a tie the later wins, as a correction."""
    known = tags.pose.model_dump(include=POSE_COLUMNS, exclude_none=True)
    return 10 * tags.pose.rank + len(known) + (tags.lens is not None)


def _is_readdressed(atlas: Store, old: PhotoEntry, envelope: Envelope) -> bool:
    """Say whether a stored photo has come again under another orchard, flight or survey."""
    (flight,) = flights.flights_where(atlas, **old.flight._asdict())
    return (
        envelope.orchard not in (None, old.flight.orchard)
        or envelope.flight not in (None, old.flight.flight)
        or envelope.survey not in (None, old.flight.survey, flight.named_survey)
    )


def _store_prediction(
    atlas: Store, fid: int, prediction: Prediction, grade: int, has_new_tags: bool
) -> bool:
    """Store a prediction unless the stored one is the same or better. Returns whether it did.

    The pose gives a detector its scale, so a prediction is only as good as its pose.
    """
    grade += KNOWN_SCALE_GRADE * bool(prediction.fruit_px or prediction.found_px)
    if known := evidence.find_prediction(atlas, fid, prediction.model):
        made_alike = (known.version, known.fruit_mm) == (prediction.version, prediction.fruit_mm)
        same = known.grade == grade and made_alike and not has_new_tags
        if (same and known.every_pixel >= prediction.every_pixel) or known.grade > grade:
            return False
    evidence.save_prediction(atlas, fid, prediction, grade)
    return True


def _store_pixels(atlas: Store, fid: int, examined: ExaminedPhoto, replace: bool) -> bool:
    """Store a photo's preview and features. Returns whether the features are new."""
    if examined.tags and examined.tags.kind:
        # An earlier release may have kept features of a picture that must not be aligned.
        evidence.delete_features(atlas, fid)
    if examined.preview is not None:
        evidence.save_preview(atlas, fid, examined.preview, replace)
    return examined.features is not None and evidence.save_features(
        atlas, fid, examined.features, replace
    )
