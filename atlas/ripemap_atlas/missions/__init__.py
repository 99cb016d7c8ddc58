"""Plan flights."""
