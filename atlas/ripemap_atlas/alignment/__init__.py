"""Correct a flight's poses by tie points, bundle adjustment and registration to the map.

`flight` runs the steps in order, and is the place to start reading.
"""
