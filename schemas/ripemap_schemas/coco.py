"""Read the boxes of a COCO JSON file."""

import json
from collections import defaultdict
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, ValidationError

from ripemap_schemas.errors import RipemapError, first_problem
from ripemap_schemas.photo import Record
from ripemap_schemas.tables import read_text

PixelBox = tuple[float, float, float, float]
"""Left, top, width and height."""


class CocoImage(Record):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None

    @property
    def relative_path(self) -> PurePosixPath:
        return PurePosixPath(self.file_name.replace("\\", "/"))


class _Annotation(Record):
    image_id: int | str
    bbox: PixelBox
    iscrowd: bool = False


class _CocoFile(BaseModel):
    images: list[CocoImage]
    annotations: list[_Annotation]


def read_coco(path: Path) -> list[tuple[CocoImage, list[PixelBox]]] | None:
    """None if it is JSON of another kind. Every category counts as fruit, and no crowd does."""
    try:
        content = json.loads(read_text(path))
        if not isinstance(content, dict) or not {"images", "annotations"} <= content.keys():
            return None
        coco = _CocoFile.model_validate(content)
    except ValidationError as error:
        raise RipemapError(f"{path}: not COCO boxes ({first_problem(error)})") from error
    except (ValueError, RecursionError) as error:
        raise RipemapError(f"{path}: not valid JSON ({error})") from error
    boxes = defaultdict(list)
    for annotation in coco.annotations:
        if not annotation.iscrowd and min(annotation.bbox[2:]) > 0:
            boxes[str(annotation.image_id)].append(annotation.bbox)
    if unknown := boxes.keys() - {str(image.id) for image in coco.images}:
        raise RipemapError(f"{path}: has boxes for image_id {min(unknown)}, which `images` lacks")
    return [(image, boxes[str(image.id)]) for image in coco.images]
