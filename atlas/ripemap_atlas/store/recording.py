"""Record evidence. Doing it twice, or after a restart, changes nothing."""

import json
from collections.abc import Iterable
from pathlib import PurePath
from sqlite3 import Row

from ripemap_atlas.store import flights, ledger, pending
from ripemap_atlas.store.geopackage import GeoPackage
from ripemap_schemas.envelope import DEFAULT_ORCHARD
from ripemap_schemas.evidence import Arrival, Finding
from ripemap_schemas.photo import PhotoTags

POSE_COLUMNS = {"lon", "lat", "height_m", "yaw", "pitch", "roll"}


def record(atlas: GeoPackage, source: str, arrivals: Iterable[Arrival]) -> None:
    """`source` names the topic within which the arrivals' offsets count."""
    with atlas.writing():
        for arrival in arrivals:
            if ledger.has_entry(atlas, source, arrival):
                continue
            tags = arrival.evidence.tags
            outcome = _store(atlas, arrival, tags) if tags else _reject(atlas, arrival)
            ledger.add_entry(atlas, source, arrival, outcome)


def _reject_key(arrival: Arrival) -> str:
    evidence = arrival.evidence
    # A file is the same one by whatever path. Only the whole name tells empty ones apart.
    name = PurePath(evidence.envelope.name or "").name if evidence.size_bytes else arrival.name
    return f"{evidence.photo_id} {name}"


def _reject(atlas: GeoPackage, arrival: Arrival) -> ledger.Outcome:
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


def _store(atlas: GeoPackage, arrival: Arrival, tags: PhotoTags) -> ledger.Outcome:
    evidence, envelope = arrival.evidence, arrival.evidence.envelope
    by_id = "SELECT * FROM photos WHERE photo_id = ?"
    old = next(iter(atlas.rows(by_id, evidence.photo_id)), None)
    if old and _quality(old_tags := PhotoTags.model_validate_json(old["tags"])) > _quality(tags):
        tags, better = old_tags, False
    else:
        better = old is None or tags != old_tags
    columns = {"photo_id": evidence.photo_id}
    if old is None or _is_readdressed(old, arrival):
        orchard = envelope.orchard or (old["orchard"] if old else DEFAULT_ORCHARD)
        drone = old["drone"] if old else arrival.drone or tags.drone
        flight, survey = flights.join_flight(atlas, orchard, drone, tags, envelope)
        columns |= {"orchard": orchard, "drone": drone, "flight": flight, "survey": survey}
    moved = len(columns) > 1
    if moved or better:
        atlas.upsert(
            "photos",
            ("photo_id",),
            **columns,
            **tags.pose.model_dump(include=POSE_COLUMNS),
            name=old["name"] if old else arrival.name,
            taken_at=tags.taken_at,
            clock_s=tags.clock_s,
            size_bytes=evidence.size_bytes,
            tags=tags.model_dump_json(),
        )
    (photo,) = atlas.rows(by_id, evidence.photo_id)
    worse = tags is not evidence.tags
    new_findings = [
        _store_finding(atlas, photo["fid"], found, better, worse) for found in evidence.findings
    ]
    if evidence.preview is not None:
        atlas.execute(
            "INSERT OR IGNORE INTO previews VALUES (?, ?)", photo["fid"], evidence.preview
        )
    if evidence.features is not None:
        sql = "INSERT OR IGNORE INTO features VALUES (?, ?)"
        new_findings.append(atlas.execute(sql, photo["fid"], evidence.features).rowcount > 0)
    if not (moved or better or any(new_findings)):
        return "duplicates"
    if old:
        atlas.execute("DELETE FROM alignments WHERE photo = ?", photo["fid"])
        atlas.execute("DELETE FROM ties WHERE a = ?1 OR b = ?1", photo["fid"])
    atlas.execute(
        "DELETE FROM rejects WHERE reject_key = ? OR name = ? AND drone = 'unknown'",
        _reject_key(arrival) if envelope.name else None,
        arrival.name,
    )
    pending.mark(atlas, "fid = ?", photo["fid"])
    for row in filter(None, (old, photo)):
        flights.mark_changed(atlas, flights.key_of(row))
    return "stored"


def _quality(tags: PhotoTags) -> tuple[int, int]:
    """The fixed order of better poses. At a tie the later wins: a user has corrected an option."""
    known = tags.pose.model_dump(include=POSE_COLUMNS, exclude_none=True)
    return tags.pose.rank, len(known) + (tags.lens is not None)


def _is_readdressed(old: Row, arrival: Arrival) -> bool:
    named = arrival.evidence.envelope.model_dump(include={"orchard", "flight", "survey"})
    return any(name not in (None, old[column]) for column, name in named.items())


def _store_finding(
    atlas: GeoPackage, photo: int, finding: Finding, better: bool, worse: bool
) -> bool:
    """The pose gives a detector its scale, so a better or worse pose makes its finding so too."""
    sql = "SELECT version, fruit_mm FROM findings WHERE photo = ? AND model = ?"
    known = [tuple(row) for row in atlas.rows(sql, photo, finding.model)]
    if known and not better and (worse or known == [(finding.version, finding.fruit_mm)]):
        return False
    values = finding.model_dump()
    values["labels"] = json.dumps(values["labels"])
    atlas.upsert("findings", ("photo", "model"), photo=photo, **values)
    return True
