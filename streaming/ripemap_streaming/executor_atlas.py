"""Keep an executor's connection to an atlas in PostGIS open from one task to the next."""

from typing import TYPE_CHECKING, cast

from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.store.address import Address
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.overview import atlas_id
from ripemap_common.errors import UnreachableError

if TYPE_CHECKING:
    from ripemap_atlas.store.postgis import Postgis

_connections: dict[str, Store] = {}


def full_address_of(atlas: Store) -> Address:
    """Give the address by which an executor can reach the driver's PostGIS atlas."""
    return cast("Postgis", atlas).full_address


def connection_to(address: Address) -> Store:
    """Give this process's connection to an atlas, opening or renewing it if need be."""
    if address.text not in _connections:
        _connections[address.text] = open_atlas(address)
    atlas = _connections[address.text]
    try:
        atlas_id(atlas)
    except UnreachableError:
        atlas.reconnect()
    return atlas
