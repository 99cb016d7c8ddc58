"""How large fruit must be in a picture.

A drone that shrinks photos needs it, as the detector does.
"""

DEFAULT_FRUIT_MM = 70.0
SMALLEST_FRUIT_PX = 10.0
# A labelled box is wider than the fruit in it.
BOX_PER_FRUIT = 1.15
# The model is best on boxes of these widths, so pictures are scaled to give them.
WORKING_FRUIT_PX = (21.0, 24.5)
FRUIT_LEVEL_M = 1.5
# From below the canopy's top, the fruit in view is on the nearest row.
LOW_CAMERA_M, NEAREST_ROW_M = 4.0, 2.5
