"""Turn the fruit detected in each photo into each tree's figures.

`miss_rates` weighs a flight's landmarks. `georeferencing` puts one photo's footprint and detections
on the ground, with `viewpoint` and `fruit_matching`, and has `observations` work out what it shows
of each tree. `tree_figures` then combines all the observations of a tree, by `fruit_map` or else by
`canopy_patches`, with `intervals`. Without a map, `cell_figures` combines those of a grid cell.
"""
