"""Send a known number of photos through the whole pipeline, as `run` and `demo` do."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ripemap.output import progress_bars
from ripemap.pipeline import Plan, running_pipeline
from ripemap.sending import Sender
from ripemap.workspace import held, workspace_of
from ripemap_atlas.orchard_file import read_orchard_map
from ripemap_atlas.store import ledger
from ripemap_atlas.store.geopackage import GeoPackage, check_name
from ripemap_atlas.store.maps import save_map, save_varieties
from ripemap_atlas.varieties import read_varieties
from ripemap_producers.delivery import Message
from ripemap_schemas.envelope import DEFAULT_ORCHARD

BATCHES_SENT_AHEAD = 3


@contextmanager
def own_atlas(
    path: Path, orchard_name: str | None, orchard_map: Path | None, varieties: Path | None
) -> Iterator[GeoPackage]:
    """The atlas, for this process alone, with the map and the rules in it."""
    check_name(path)
    trees = read_orchard_map(orchard_map) if orchard_map else None
    rules = read_varieties(varieties) if varieties else None
    with held(workspace_of(path), path), GeoPackage(path, write=True) as atlas:
        if trees is not None:
            save_map(atlas, orchard_name or DEFAULT_ORCHARD, trees)
        if rules is not None:
            save_varieties(atlas, orchard_name or DEFAULT_ORCHARD, rules)
        yield atlas


def fly(atlas: GeoPackage, plan: Plan, messages: Iterable[Message], total: int) -> None:
    """Returns when every message is in the atlas."""
    before = ledger.last_entry(atlas)
    with running_pipeline(atlas, plan) as pipeline, progress_bars() as bars:
        sent_bar, stored_bar = (bars.add_task(title, total=total) for title in ("Sent", "Stored"))
        sender = Sender(messages, pipeline.topic)
        end = None
        while end is None or not pipeline.has_reached(end):
            done = ledger.last_entry(atlas) - before
            sender.allow(done + BATCHES_SENT_AHEAD * pipeline.batch_photos)
            bars.update(sent_bar, completed=sender.sent)
            bars.update(stored_bar, completed=done)
            pipeline.tick()
            if end is None and sender.is_done():
                end = pipeline.topic.end_offsets()
