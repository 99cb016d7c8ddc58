"""Read a photo's time, pose, lens and kind from its tags. `reading.read_tags` gives them all."""
