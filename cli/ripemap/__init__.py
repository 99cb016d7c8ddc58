"""Ripemap's commands, and its public Python API."""
