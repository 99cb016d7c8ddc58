"""The photos whose answers are behind their evidence, and that evidence."""

import json
from collections.abc import Sequence
from typing import Any

from ripemap_atlas.camera import Correction
from ripemap_atlas.placing import StoredPhoto
from ripemap_atlas.store.base import Store
from ripemap_schemas.evidence import Finding
from ripemap_schemas.photo import PhotoTags


def mark(atlas: Store, photos_where: str, *values: Any) -> None:
    """Each mark is a new ticket, so one made while the photo is being placed is not cleared."""
    atlas.execute(
        f"""INSERT INTO pending (photo, orchard)
        SELECT fid, orchard FROM photos WHERE {photos_where}
        ON CONFLICT (photo) DO UPDATE SET ticket = excluded.ticket, orchard = excluded.orchard""",
        *values,
    )


def orchards_waiting(atlas: Store) -> list[str]:
    # Hops along the index, as there may be a million photos in one orchard.
    sql, names = "SELECT min(orchard) FROM pending WHERE orchard > ?", [""]
    while name := atlas.value(sql, names[-1]):
        names.append(name)
    return names[1:]


def clear(atlas: Store, tickets: Sequence[int]) -> list[bool]:
    """Returns, for each, whether it was still there."""
    return [atlas.execute("DELETE FROM pending WHERE ticket = ?", t).rowcount > 0 for t in tickets]


def waiting_photos(atlas: Store, orchard: str, most: int) -> tuple[list[int], list[StoredPhoto]]:
    with atlas.reading():
        sql = "SELECT ticket, photo FROM pending WHERE orchard = ? ORDER BY ticket LIMIT ?"
        rows = atlas.rows(sql, orchard, most)
        return [row["ticket"] for row in rows], [load_photo(atlas, row["photo"]) for row in rows]


def load_photo(atlas: Store, fid: int, with_findings: bool = True) -> StoredPhoto:
    (row,) = atlas.rows(
        """SELECT photo_id, orchard, flight, survey, tags, correction, depths
        FROM photos LEFT JOIN alignments ON photo = fid WHERE fid = ?""",
        fid,
    )
    stored = (
        atlas.rows("SELECT * FROM findings WHERE photo = ? ORDER BY model", fid)
        if with_findings
        else []
    )
    parsed = {
        "tags": PhotoTags.model_validate_json(row["tags"]),
        "correction": row["correction"] and Correction.model_validate_json(row["correction"]),
        "findings": [
            Finding(**{**found, "labels": json.loads(found["labels"])}) for found in stored
        ],
    }
    return StoredPhoto(fid=fid, **{**row, **parsed})


def find_photo(atlas: Store, photo_id: str) -> StoredPhoto | None:
    fid = atlas.value("SELECT fid FROM photos WHERE photo_id = ?", photo_id)
    return None if fid is None else load_photo(atlas, fid)
