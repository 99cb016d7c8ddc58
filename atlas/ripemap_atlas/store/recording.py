"""Record evidence. Doing it twice, or after a restart, changes nothing."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import PurePath

from ripemap_atlas.store import flights, ledger, pending
from ripemap_atlas.store.base import Row, Store
from ripemap_schemas.envelope import DEFAULT_ORCHARD
from ripemap_schemas.evidence import Arrival, Evidence, Finding
from ripemap_schemas.photo import PhotoTags

POSE_COLUMNS = {"lon", "lat", "height_m", "yaw", "pitch", "roll"}
BY_ID = "SELECT * FROM photos WHERE photo_id = ?"
# Each outweighs all that come after it, and any `_quality` of a pose.
KNOWN_SCALE_GRADE, ORIGINAL_GRADE = 1000, 100


def record(atlas: Store, source: str, arrivals: Iterable[Arrival]) -> None:
    """`source` names the topic within which the arrivals' offsets count.

    Where others record too, give one arrival at a time, so that locks are taken in one order.
    """
    with atlas.writing():
        for arrival in arrivals:
            atlas.lock(f"photo {arrival.evidence.photo_id}")
            if ledger.has_entry(atlas, source, arrival):
                continue
            old = next(iter(atlas.rows(BY_ID, arrival.evidence.photo_id)), None)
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
        "rejects",
        ("reject_key",),
        reject_key=_reject_key(arrival),
        photo_id=arrival.evidence.photo_id,
        name=arrival.name,
        reason=arrival.evidence.reason,
        **arrival.model_dump(include={"drone", "topic", "partition", "offset"}),
    )
    return "rejected"


def _store(atlas: Store, arrival: Arrival, sent: PhotoTags, old: Row | None) -> ledger.Outcome:
    evidence, envelope = arrival.evidence, arrival.evidence.envelope
    orchard = envelope.orchard or (old["orchard"] if old else DEFAULT_ORCHARD)
    atlas.lock(*{f"orchard {name}" for name in (orchard, old["orchard"] if old else orchard)})
    # Another photo may have renamed its flight while this one waited.
    old = atlas.rows(BY_ID, evidence.photo_id)[0] if old else None
    old_tags = PhotoTags.model_validate_json(old["tags"]) if old else None
    tags = old_tags if old_tags and _quality(old_tags) > _quality(sent) else sent
    shrunk = envelope.original is not None and (old is None or bool(old["shrunk"]))
    restored = bool(old and old["shrunk"] and not shrunk)
    columns = {}
    if old is None or _is_readdressed(old, arrival):
        drone = old["drone"] if old else arrival.drone or tags.drone
        flight, survey = flights.join_flight(atlas, orchard, drone, tags, envelope)
        columns = {"orchard": orchard, "drone": drone, "flight": flight, "survey": survey}
    changed = bool(columns) or tags != old_tags or restored
    if changed:
        atlas.upsert(
            "photos",
            ("photo_id",),
            photo_id=evidence.photo_id,
            **columns,
            **tags.pose.model_dump(include=POSE_COLUMNS),
            **tags.model_dump(include={"width", "height", "taken_at"}),
            name=old["name"] if old else arrival.name,
            clock_s=tags.clock_s,
            focal_px=round(tags.lens.focal_x, 1) if tags.lens else None,
            size_bytes=evidence.size_bytes,
            shrunk=int(shrunk),
            tags=tags.model_dump_json(),
        )
    (photo,) = atlas.rows(BY_ID, evidence.photo_id)
    grade = ORIGINAL_GRADE * (envelope.original is None) + _quality(sent)
    for finding in evidence.findings:
        changed |= _store_finding(atlas, photo["fid"], finding, grade, tags != old_tags)
    changed |= _store_pixels(atlas, photo["fid"], evidence, restored)
    if not changed:
        return "duplicates"
    if old:
        atlas.execute("DELETE FROM alignments WHERE photo = ?", photo["fid"])
        atlas.execute("DELETE FROM ties WHERE a = ?1 OR b = ?1", photo["fid"])
    # A file that could not be sent was rejected under the id of no bytes at all.
    unsent = arrival.model_copy(update={"evidence": Evidence.of_nothing(envelope)})
    atlas.execute(
        """DELETE FROM rejects WHERE photo_id = ?1 OR reject_key = ?2
        OR substr(name, 1, 200) = substr(?3, 1, 200) AND name = ?3 AND drone = 'unknown'""",
        *(evidence.photo_id, _reject_key(unsent), arrival.name),
    )
    pending.mark(atlas, "fid = ?", photo["fid"])
    for row in filter(None, (old, photo)):
        flights.mark_changed(atlas, flights.key_of(row))
    return "stored"


def _quality(tags: PhotoTags) -> int:
    """The fixed order of better poses. At a tie the later wins: a user has corrected an option."""
    known = tags.pose.model_dump(include=POSE_COLUMNS, exclude_none=True)
    return 10 * tags.pose.rank + len(known) + (tags.lens is not None)


def _is_readdressed(old: Row, arrival: Arrival) -> bool:
    named = arrival.evidence.envelope.model_dump(include={"orchard", "flight", "survey"})
    return any(name not in (None, old[column]) for column, name in named.items())


def _store_finding(atlas: Store, photo: int, finding: Finding, grade: int, reposed: bool) -> bool:
    """The pose gives a detector its scale, so a better or worse pose makes its finding so too."""
    grade += KNOWN_SCALE_GRADE * (finding.fruit_px is not None)
    sql = "SELECT grade, every_pixel, version, fruit_mm FROM findings WHERE photo = ? AND model = ?"
    for known, every_pixel, *made_by in atlas.rows(sql, photo, finding.model):
        same = known == grade and made_by == [finding.version, finding.fruit_mm] and not reposed
        if (same and every_pixel >= finding.every_pixel) or known > grade:
            return False
    values = finding.model_dump(exclude={"counts"})
    values |= {"labels": json.dumps(values["labels"]), "every_pixel": int(finding.every_pixel)}
    atlas.upsert("findings", ("photo", "model"), photo=photo, grade=grade, **values)
    return True


def _store_pixels(atlas: Store, photo: int, evidence: Evidence, replace: bool) -> bool:
    """Its preview and its features. Returns whether the features are new."""

    def add(table: str, content: bytes | None) -> bool:
        if content is None:
            return False
        if replace:
            atlas.execute(f"DELETE FROM {table} WHERE photo = ?", photo)
        sql = f"INSERT INTO {table} VALUES (?, ?) ON CONFLICT DO NOTHING"
        return atlas.execute(sql, photo, content).rowcount > 0

    add("previews", evidence.preview)
    return add("features", evidence.features)
