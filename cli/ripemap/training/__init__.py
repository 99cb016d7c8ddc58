"""The steps of the `train` commands."""
