"""Write an atlas's results, or a backup of the whole atlas, to a file."""

from pathlib import Path

from ripemap_atlas.derive.opening import open_atlas, open_for_backup
from ripemap_atlas.store.address import Address
from ripemap_atlas.store.backup import back_up
from ripemap_common.errors import RipemapError


def export_atlas(
    address: Address, out: Path, layer: str | None = None, overwrite: bool = False
) -> None:
    """Write results in the format that the suffix of `out` names."""
    from ripemap_atlas.export import layer_files  # Slow to import, and a backup needs none of it.

    with open_atlas(address) as atlas:
        _check_target(out, address, overwrite)
        layer_files.export(atlas, out, layer)


def back_up_atlas(address: Address, out: Path, overwrite: bool = False) -> None:
    """Copy the whole atlas to one GeoPackage. A stream may be writing meanwhile."""
    _check_target(out, address, overwrite)
    with open_for_backup(address) as atlas:
        back_up(atlas, out)


def _check_target(out: Path, address: Address, overwrite: bool) -> None:
    if not out.parent.is_dir():
        raise RipemapError(f"{out.parent}: no such folder")
    if out.exists() and address.file and address.file.exists() and out.samefile(address.file):
        raise RipemapError(f"{out}: is the atlas itself")
    if out.exists() and not overwrite:
        raise RipemapError(f"{out}: exists already; add --overwrite to replace it")
