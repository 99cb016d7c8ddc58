"""An orchard and a swarm with known truth. It shares no geometry with the atlas, on purpose."""
