"""Orchard maps as growers have them, and maps made from a flight."""
