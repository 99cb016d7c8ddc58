"""What a user can ask for. It reports through `logging` and callbacks, and never prints."""
