"""Read a photo's time, pose, lens and kind from its tags."""
