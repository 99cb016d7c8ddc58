"""Wires vision and the atlas to Spark."""
