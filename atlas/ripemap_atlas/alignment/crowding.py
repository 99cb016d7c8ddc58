"""Score points by how much known fruit is around them, since fruit seldom hangs alone."""

import numpy as np
from scipy.spatial import cKDTree

from ripemap_atlas.geometry.arrays import Floats

# A point's crowding goes by the distance to this many known fruit. Its score is so much for each
# e-fold of that distance, within bounds. All are judgements.
CROWD, CROWD_SCORE, CROWD_BOUNDS = 4, -3.0, (-4.0, 0.5)


class Crowding:
    """The crowding of (N, 3) known fruit. With none, every point scores 0."""

    def __init__(self, known: Floats | None) -> None:
        self._index = cKDTree(known) if known is not None and len(known) > CROWD else None
        if self._index:
            distances = self._index.query(self._index.data[::7], [CROWD + 1])[0]
            self._usual_m = np.quantile(distances, 0.75) + 1e-3

    def scores(self, points: Floats) -> Floats | float:
        """Give the log odds that fruit hangs at each of (H, 3) points, against a usual place."""
        if not self._index:
            return 0.0
        far_m = self._usual_m * np.exp(CROWD_BOUNDS[0] / CROWD_SCORE)
        distances = self._index.query(points, [CROWD], distance_upper_bound=far_m)[0][:, 0]
        return np.clip(CROWD_SCORE * np.log((distances + 1e-3) / self._usual_m), *CROWD_BOUNDS)
