"""Poses from flight logs, subtitles and live MAVLink."""
