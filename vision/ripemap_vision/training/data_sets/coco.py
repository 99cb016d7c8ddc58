"""Read the boxes of a COCO JSON file."""

import json
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from ripemap_common.errors import RipemapError, first_problem
from ripemap_common.sheets.tables import read_text
from ripemap_schemas.photo import Record


class PixelBox(NamedTuple):
    """A box as COCO gives it, in pixels from the picture's top left."""

    left: float
    top: float
    width: float
    height: float
    category: str
    """The name of its class, or the class's id if the file gives no name."""


class CocoImage(Record):
    """One entry of a COCO file's `images`."""

    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None

    @property
    def relative_path(self) -> PurePosixPath:
        return PurePosixPath(self.file_name.replace("\\", "/"))


class _Annotation(Record):
    image_id: int | str
    category_id: int | str | None = None
    bbox: tuple[float, float, float, float] | tuple[()] | None = None
    segmentation: list[list[float]] | dict | None = None
    iscrowd: bool = False

    @property
    def box(self) -> tuple[float, float, float, float]:
        """Its box, or the box around its outline if it has only that, or else zeros."""
        if self.bbox or not isinstance(self.segmentation, list) or not any(self.segmentation):
            return self.bbox or (0, 0, 0, 0)
        xs, ys = (
            [v for part in self.segmentation for v in part[axis::2]] or [0] for axis in (0, 1)
        )
        return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


class _Category(Record):
    id: int | str | None = None
    name: str | int | None = None


class _CocoFile(BaseModel):
    categories: list[_Category] | None = None
    images: list[CocoImage]
    annotations: list[_Annotation]


def read_coco(path: Path) -> list[tuple[CocoImage, list[PixelBox]]] | None:
    """Read each picture's boxes, or give None if the file is JSON of another kind.

    Boxes around a crowd are left out.
    """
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
    names = {str(each.id): str(each.name) for each in coco.categories or () if each.name}
    for annotation in coco.annotations:
        if not annotation.iscrowd and min(annotation.box[2:]) > 0:
            category = str(annotation.category_id or 0)
            box = PixelBox(*annotation.box, names.get(category, category).strip())
            boxes[str(annotation.image_id)].append(box)
    if unknown := boxes.keys() - {str(image.id) for image in coco.images}:
        raise RipemapError(f"{path}: has boxes for image_id {min(unknown)}, which `images` lacks")
    return [(image, boxes[str(image.id)]) for image in coco.images]
