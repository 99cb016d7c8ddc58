"""Read, complete and find an orchard's map, and match points and rays to its trees."""
