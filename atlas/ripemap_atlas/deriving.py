"""Turn recorded evidence into answers. One `Deriver` at a time works on an atlas."""

from ripemap_atlas.placing import Placer
from ripemap_atlas.store import answers, maps, pending, surveys, trees
from ripemap_atlas.store.geopackage import GeoPackage

PHOTOS_PER_STEP = 64


class Deriver:
    def __init__(self, atlas: GeoPackage) -> None:
        self._atlas = atlas
        self._placers: dict[str, Placer] = {}

    def _placer(self, orchard: str) -> Placer:
        if orchard not in self._placers:
            varieties = surveys.load_varieties(self._atlas, orchard)
            self._placers[orchard] = Placer(maps.load_map(self._atlas, orchard), varieties)
        return self._placers[orchard]

    def step(self) -> bool:
        """Place some of the photos that wait. Returns whether there were any."""
        tickets, photos = pending.waiting_photos(self._atlas, PHOTOS_PER_STEP)
        if not photos:
            return False
        placements = [self._placer(photo.orchard).place(photo) for photo in photos]
        with self._atlas.writing():
            touched = answers.replace_placements(self._atlas, placements)
            answers.update_cells(self._atlas, touched.cells)
            rules = {name: self._placer(name).varieties for name, _, _ in touched.trees}
            trees.update_trees(self._atlas, touched.trees, rules)
            pending.clear(self._atlas, tickets)
        return True

    def finish(self) -> None:
        """Bring every answer up to date with the evidence."""
        while self.step():
            pass
