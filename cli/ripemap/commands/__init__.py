"""The commands. Each parses its options, calls `ripemap_app` and shows the result.

They import the application only when they run, so that `--help` is quick and a drone's install
needs none of the large libraries. A docstring's first line must fit on one line of `--help`.
"""
