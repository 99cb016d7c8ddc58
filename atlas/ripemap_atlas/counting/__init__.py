"""Turn the fruit detected in each photo into each tree's figures.

`georeferencing` puts one photo's footprint and detections on the ground, and has `observations`
work out what it shows of each tree. `tree_figures` then combines all the observations of a tree, by
`canopy_patches` and by `tracks`. Without a map, `cell_figures` combines those of a grid cell.
"""
