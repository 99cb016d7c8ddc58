"""Record evidence. Doing it twice, or after a restart, changes nothing."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import PurePath

import sqlalchemy as sa

from ripemap_atlas.store import alignments, flights, ledger, pending, tables
from ripemap_atlas.store.base import Row, Store
from ripemap_atlas.store.tables import findings, name_prefix, photo_notes, photos, rejects
from ripemap_schemas.envelope import DEFAULT_ORCHARD
from ripemap_schemas.evidence import Arrival, Evidence, Finding
from ripemap_schemas.photo import PhotoTags

POSE_COLUMNS = {"lon", "lat", "height_m", "yaw", "pitch", "roll"}
# Each outweighs all that come after it, and any `_quality` of a pose.
KNOWN_SCALE_GRADE, ORIGINAL_GRADE = 1000, 100
_NAME = sa.bindparam("name", type_=rejects.c.name.type)
CLEAR_REJECTS = rejects.delete().where(
    (rejects.c.photo_id == sa.bindparam("photo_id"))
    | (rejects.c.reject_key == sa.bindparam("unsent_key"))
    | (
        (name_prefix(rejects.c.name) == name_prefix(_NAME))
        & (rejects.c.name == _NAME)
        & (rejects.c.drone == "unknown")
    )
)


def record(atlas: Store, source: str, arrivals: Iterable[Arrival]) -> None:
    """`source` names the topic within which the arrivals' offsets count.

    Where others record too, give one arrival at a time, so that locks are taken in one order.
    """
    with atlas.writing():
        for arrival in arrivals:
            atlas.lock(f"photo {arrival.evidence.photo_id}")
            if ledger.has_entry(atlas, source, arrival):
                continue
            old = atlas.find_one(photos, photo_id=arrival.evidence.photo_id)
            if tags := arrival.evidence.tags:
                outcome = _store(atlas, arrival, tags, old)
            else:
                # A photo that came with a pose from a log may come again without one.
                outcome = "duplicates" if old else _reject(atlas, arrival)
            ledger.add_entry(atlas, source, arrival, outcome)


def _reject_key(arrival: Arrival) -> str:
    evidence = arrival.evidence
    # A file is the same one by whatever path. Only drone and path tell empty ones apart.
    name = PurePath(evidence.envelope.name or "").name
    name = name if evidence.size_bytes else f"{arrival.drone} {arrival.name}"
    return hashlib.sha256(f"{evidence.photo_id} {name}".encode()).hexdigest()


def _reject(atlas: Store, arrival: Arrival) -> ledger.Outcome:
    atlas.upsert(
        rejects,
        ["reject_key"],
        reject_key=_reject_key(arrival),
        photo_id=arrival.evidence.photo_id,
        name=arrival.name,
        reason=arrival.evidence.reason,
        **arrival.model_dump(include={"drone", "topic", "partition", "offset"}),
    )
    return "rejected"


def _store(atlas: Store, arrival: Arrival, sent: PhotoTags, old: Row | None) -> ledger.Outcome:
    evidence, envelope = arrival.evidence, arrival.evidence.envelope
    orchard = envelope.orchard or (old.orchard if old else DEFAULT_ORCHARD)
    atlas.lock(*{f"orchard {name}" for name in (orchard, old.orchard if old else orchard)})
    # Another photo may have renamed its flight while this one waited.
    old = atlas.find_one(photos, photo_id=evidence.photo_id) if old else None
    old_tags = PhotoTags.model_validate_json(old.tags) if old else None
    tags = old_tags if old_tags and _quality(old_tags) > _quality(sent) else sent
    shrunk = envelope.original is not None and (old is None or bool(old.shrunk))
    restored = bool(old and old.shrunk and not shrunk)
    columns = {}
    if old is None or tags.taken_at != old.taken_at or _is_readdressed(atlas, old, arrival):
        drone = old.drone if old else arrival.drone or tags.drone
        key = flights.join_flight(atlas, orchard, drone, tags, envelope)
        columns = {**key._asdict(), "drone": drone}
    changed = bool(columns) or tags != old_tags or restored
    if changed:
        atlas.upsert(
            photos,
            ["photo_id"],
            photo_id=evidence.photo_id,
            **columns,
            **tags.pose.model_dump(include=POSE_COLUMNS),
            **tags.model_dump(include={"width", "height", "taken_at"}),
            name=old.name if old else arrival.name,
            clock_s=tags.clock_s,
            focal_px=round(tags.lens.focal_x, 1) if tags.lens else None,
            size_bytes=evidence.size_bytes,
            shrunk=int(shrunk),
            tags=tags.model_dump_json(),
        )
    (photo,) = atlas.find(photos, photo_id=evidence.photo_id)
    if old_tags and old_tags.notes != tags.notes:
        atlas.delete(photo_notes, photo=photo.fid)
    for note in tags.notes:
        atlas.add(photo_notes, photo=photo.fid, note=note)
    grade = ORIGINAL_GRADE * (envelope.original is None) + _quality(sent)
    for finding in evidence.findings:
        changed |= _store_finding(atlas, photo.fid, finding, grade, tags != old_tags)
    changed |= _store_pixels(atlas, photo.fid, evidence, restored)
    if not changed:
        return "duplicates"
    if old:
        alignments.forget_photo(atlas, photo.fid)
    # A file that could not be sent was rejected under the id of no bytes at all.
    unsent = arrival.model_copy(update={"evidence": Evidence.of_nothing(envelope)})
    atlas.execute(
        CLEAR_REJECTS, photo_id=evidence.photo_id, unsent_key=_reject_key(unsent), name=arrival.name
    )
    pending.mark_photo(atlas, photo.fid)
    for row in filter(None, (old, photo)):
        flights.mark_changed(atlas, flights.key_of(row))
    return "stored"


def _quality(tags: PhotoTags) -> int:
    """The fixed order of better poses. At a tie the later wins: a user has corrected an option."""
    known = tags.pose.model_dump(include=POSE_COLUMNS, exclude_none=True)
    return 10 * tags.pose.rank + len(known) + (tags.lens is not None)


def _is_readdressed(atlas: Store, old: Row, arrival: Arrival) -> bool:
    """Say whether a stored photo has come again under another orchard, flight or survey."""
    envelope = arrival.evidence.envelope
    (flight,) = atlas.find(tables.flights, **flights.key_of(old)._asdict())
    return (
        envelope.orchard not in (None, old.orchard)
        or envelope.flight not in (None, old.flight)
        or envelope.survey not in (None, old.survey, flight.named_survey)
    )


def _store_finding(atlas: Store, photo: int, finding: Finding, grade: int, reposed: bool) -> bool:
    """The pose gives a detector its scale, so a better or worse pose makes its finding so too."""
    grade += KNOWN_SCALE_GRADE * (finding.fruit_px is not None)
    if known := atlas.find_one(findings, photo=photo, model=finding.model):
        made_alike = (known.version, known.fruit_mm) == (finding.version, finding.fruit_mm)
        same = known.grade == grade and made_alike and not reposed
        if (same and known.every_pixel >= finding.every_pixel) or known.grade > grade:
            return False
    values = finding.model_dump()
    values |= {"labels": json.dumps(values["labels"]), "every_pixel": int(finding.every_pixel)}
    atlas.upsert(findings, ["photo", "model"], photo=photo, grade=grade, **values)
    return True


def _store_pixels(atlas: Store, photo: int, evidence: Evidence, replace: bool) -> bool:
    """Store a photo's preview and features. Returns whether the features are new."""

    def add(table: sa.Table, column: str, content: bytes | None) -> bool:
        if content is None:
            return False
        if replace:
            atlas.delete(table, photo=photo)
        return atlas.add(table, photo=photo, **{column: content})

    if evidence.tags and evidence.tags.kind:
        # An earlier release may have kept features of a picture that must not be aligned.
        atlas.delete(tables.features, photo=photo)
    add(tables.previews, "jpeg", evidence.preview)
    return add(tables.features, "features", evidence.features)
