"""Read pictures and their labels from a NumPy .npz file, or from MNIST's IDX files."""

import gzip
import math
import re
import zipfile
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ripemap_common.errors import RipemapError
from ripemap_vision.training.data_sets.examples import Example
from ripemap_vision.training.data_sets.split_names import SPLIT_WORDS, Split

MAX_ARRAY_BYTES = 4 * 2**30
IDX_NAME = re.compile(r"(?i)(train|t10k|test)[-_.](images|labels)[-_.]idx\d[-_.]ubyte(\.gz)?$")
PARTS = {"x": "images", "images": "images", "y": "labels", "labels": "labels"}
UNSIGNED_BYTES = b"\0\0\x08"
Arrays = dict[tuple[Split, str], NDArray]


def read_array_files(data: Path) -> dict[Split, list[Example]] | None:
    """Read the examples of each split. Give None if `data` is no such file, or folder of them."""
    beside = sorted((data if data.is_dir() else data.parent).glob("[!.]*"))
    archives = [path for path in beside if path.suffix.lower() == ".npz"]
    idx_files = [path for path in beside if IDX_NAME.search(path.name) and path.is_file()]
    if data in archives:
        arrays = _read_npz(data)
    elif idx_files and (data.is_dir() or data in idx_files):
        arrays = {_idx_key(path): _read_idx(path) for path in idx_files}
    elif data.is_dir() and len(archives) == 1 and not any(path.is_dir() for path in beside):
        arrays = _read_npz(data := archives[0])
    else:
        return None
    splits: set[Split] = {"train", *(split for split, _ in arrays)}
    return {split: _examples(data, split, arrays) for split in sorted(splits)}


def _read_npz(path: Path) -> Arrays:
    arrays: Arrays = {}
    try:
        with zipfile.ZipFile(path) as listing:
            if sum(member.file_size for member in listing.infolist()) > MAX_ARRAY_BYTES:
                raise RipemapError(f"{path}: over the limit of 4 GB; use a folder for each class")
        with np.load(path, allow_pickle=False) as archive:
            for key in archive.files:
                words = key.lower().split("_")
                if part := next((PARTS[word] for word in words if word in PARTS), None):
                    splits = [SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS]
                    arrays[splits[0] if splits else "train", part] = archive[key]
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise RipemapError(f"{path}: not a readable .npz of plain arrays ({error})") from error
    return arrays


def _idx_key(path: Path) -> tuple[Split, str]:
    """Tell from an IDX file's name its split, and whether it holds images or labels."""
    split, part, _ = IDX_NAME.findall(path.name.lower())[0]
    return "train" if split == "train" else "test", part


def _read_idx(path: Path) -> NDArray[np.uint8]:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as stream:
            magic = stream.read(4)
            if magic[:3] != UNSIGNED_BYTES or len(magic) < 4:
                raise ValueError("it does not start as one")
            shape = np.frombuffer(stream.read(4 * magic[3]), ">u4").tolist()
            if (size := math.prod(shape)) > MAX_ARRAY_BYTES:
                raise ValueError("it claims more than the limit of 4 GB")
            if len(content := stream.read(size)) < size:
                raise ValueError("it is cut off")
            return np.frombuffer(content, np.uint8).reshape(shape)
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise RipemapError(f"{path}: not a whole IDX file of bytes: {error}") from error


def _examples(data: Path, split: Split, arrays: Arrays) -> list[Example]:
    """Pair one split's pictures with its labels, which may be numbers, names or one-hot."""
    if (split, "images") not in arrays or (split, "labels") not in arrays:
        raise RipemapError(
            f"{data}: lacks the {split} pictures or their labels; an .npz needs x_{split} and "
            f"y_{split}, and IDX files come in pairs, as in train-images-idx3-ubyte and "
            "train-labels-idx1-ubyte"
        )
    pictures, labels = _pixels(data, arrays[split, "images"]), arrays[split, "labels"]
    if labels.ndim == 2:
        labels = labels[:, 0] if labels.shape[1] == 1 else labels.argmax(axis=1)
    if labels.shape != pictures.shape[:1]:
        raise RipemapError(f"{data}: has {len(pictures)} {split} pictures but {labels.size} labels")
    if labels.dtype.kind == "f":
        if not (np.isfinite(labels) & (labels == labels.round())).all():
            raise RipemapError(f"{data}: the labels must be whole numbers or names")
        labels = labels.astype(int)
    return [
        Example(f"{data.name}:{split}[{number}]", label, pixels)
        for number, (label, pixels) in enumerate(
            zip(labels.astype(str).tolist(), pictures, strict=True)
        )
    ]


def _pixels(data: Path, pictures: NDArray) -> NDArray[np.uint8]:
    """Bring pictures of any usual layout and range to uint8 (count, height, width[, 3])."""
    if pictures.ndim == 2 and (side := math.isqrt(pictures.shape[1])) ** 2 == pictures.shape[1]:
        pictures = pictures.reshape(len(pictures), side, side)
    if pictures.ndim == 4 and pictures.shape[1] in (1, 3) and pictures.shape[3] > 4:
        pictures = pictures.transpose(0, 2, 3, 1)
    if pictures.ndim == 4 and pictures.shape[3] == 1:
        pictures = pictures[..., 0]
    if pictures.ndim < 3 or pictures.shape[3:] not in ((), (3,)) or not pictures.size:
        raise RipemapError(
            f"{data}: the pictures have shape {pictures.shape}; "
            "give (count, height, width) or (count, height, width, 3)"
        )
    if pictures.dtype != np.uint8:
        if pictures.dtype.kind not in "biuf" or not 0 <= pictures.min() <= pictures.max() <= 255:
            raise RipemapError(f"{data}: pixels must run from 0 to 255, or from 0 to 1")
        pictures = (pictures * (255.0 if pictures.max() <= 1 else 1)).round().astype(np.uint8)
    return np.ascontiguousarray(pictures)
