"""Simulate an orchard and the drones that photograph it, with the truth known.

`flight` joins the steps: plant the `orchard`, lay out the `flight_path`, `render` each photo, tag
it as `dji` does, and write the `truth`. The simulator shares no geometry with the atlas, so that a
sign error cannot cancel out. Sizes, colours and noise levels are judgements of what looks real, and
are not measured in an orchard.
"""
