"""Ripemap's commands, and the broker and Spark that they start."""
