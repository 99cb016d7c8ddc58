"""Set how large fruit must be in a picture, and where it is assumed to hang.

The detector, the atlas and a drone that shrinks photos all go by these figures.
"""

# This diameter is assumed unless the user gives one.
DEFAULT_FRUIT_MM = 70.0
# A photo whose fruit would be narrower than this is not searched. It is a judgement.
SMALLEST_FRUIT_PX = 10.0
# A labelled box is about this much wider than the fruit in it. It is a judgement.
BOX_PER_FRUIT = 1.15
# Pictures are scaled to give boxes of these widths, on which the model is best. They were chosen on
# the validation tiles of AppleBBCH76, AppleBBCH81 and Pear640 (docs/accuracy.md).
WORKING_FRUIT_PX = (21.0, 24.5)
# Fruit is assumed to hang this far above the ground. It is a judgement.
FRUIT_LEVEL_M = 1.5
# A camera lower than the first is below the canopy's top, and sees the fruit of the nearest row of
# trees, at about the second distance. Both are judgements.
LOW_CAMERA_M, NEAREST_ROW_M = 4.0, 2.5
