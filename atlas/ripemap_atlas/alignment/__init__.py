"""Correct a flight's poses: between its photos, along its track, and against the map."""
