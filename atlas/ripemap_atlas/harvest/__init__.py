"""From the trees' figures to statuses, the pick list, the crop and advice."""
