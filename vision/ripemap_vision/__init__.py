"""Pixels to labels and fruit."""
