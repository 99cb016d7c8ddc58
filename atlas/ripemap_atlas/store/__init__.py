"""The atlas's tables, and all SQL."""
