"""Turn recorded evidence into answers. One `Deriver` at a time works on an atlas."""

from ripemap_atlas.orchard import Orchard
from ripemap_atlas.placing import place_photo
from ripemap_atlas.store import answers, maps, pending
from ripemap_atlas.store.geopackage import GeoPackage

PHOTOS_PER_STEP = 64


class Deriver:
    def __init__(self, atlas: GeoPackage) -> None:
        self._atlas = atlas
        self._orchards: dict[str, Orchard | None] = {}

    def _orchard(self, name: str) -> Orchard | None:
        if name not in self._orchards:
            self._orchards[name] = maps.load_map(self._atlas, name)
        return self._orchards[name]

    def step(self) -> bool:
        """Place some of the photos that wait. Returns whether there were any."""
        tickets, photos = pending.waiting_photos(self._atlas, PHOTOS_PER_STEP)
        if not photos:
            return False
        placements = [place_photo(photo, self._orchard(photo.orchard)) for photo in photos]
        with self._atlas.writing():
            touched = answers.replace_placements(self._atlas, placements)
            answers.update_cells(self._atlas, touched.cells)
            answers.update_trees(self._atlas, touched.trees)
            pending.clear(self._atlas, tickets)
        return True

    def finish(self) -> None:
        """Bring every answer up to date with the evidence."""
        while self.step():
            pass
