"""Copy changed trees from the atlas to the topic of tree updates."""

from ripemap_atlas.store import changes
from ripemap_atlas.store.base import Store
from ripemap_schemas.tree_update import tree_key
from ripemap_streaming.tree_topic import TreeTopic

TREES_AT_ONCE = 2000


def publish_changes(atlas: Store, topic: TreeTopic) -> bool:
    """Publish the next changed trees, and say whether there were any.

    After a crash some are sent twice, and none is missed.
    """
    changed = changes.changes_after(atlas, changes.published(atlas, topic.identity), TREES_AT_ONCE)
    if changed:
        topic.publish(
            (tree_key(c.orchard, c.tree_id), c.tree.model_dump_json().encode() if c.tree else None)
            for c in changed
        )
        changes.mark_published(atlas, topic.identity, changed[-1].number)
    return bool(changed)
