"""Cameras, coordinate frames and terrain."""
