"""Measure Ripemap's speed and accuracy, beside its peers where it has any.

`python -m benchmarks NAME` runs a module that has a `measure(work)`, which works in that folder and
returns Markdown. The modules on accuracy have a `main`, and run as `python -m benchmarks.NAME`.
"""
