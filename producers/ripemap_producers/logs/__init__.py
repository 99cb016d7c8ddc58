"""Find a photo's pose in flight logs, video subtitles or live MAVLink.

Each format's reader yields samples, `trajectory` interpolates between them, and `pose_lookup`
chooses among the logs. A new format is a new reader in `pose_lookup.READERS`.
"""
