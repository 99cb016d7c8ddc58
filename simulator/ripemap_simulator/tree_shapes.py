"""Build one tree out of shapes: its wood, leaves and fruit, with its post, tape and weeds."""

import numpy as np

from ripemap_simulator.arrays import Floats, Indices
from ripemap_simulator.forms import HABITS, LEADERS, UP, flex_at, point_on
from ripemap_simulator.orchard import Orchard
from ripemap_simulator.scenario import Scenario
from ripemap_simulator.shapes import BALL, CENTRE, LEAF, ROD, Shapes, make_shapes, unit
from ripemap_simulator.tiles import BARK_TILE, NEUTRAL, PLAIN_TILE, Tiles

LEAVES_PER_SHOOT = 9
# Half of a leaf's length, and its width as a share of its length.
LEAF_HALF_M, LEAF_WIDTH = 0.045, 0.58
LEAF_TOP, LEAF_UNDERSIDE, YOUNG_LEAF, YELLOW_LEAF = np.array(
    [(80, 106, 56), (116, 136, 92), (124, 146, 66), (185, 165, 62)]
)
BARK, POST = (104, 88, 72), (150, 142, 128)
TAPES = (225, 38, 42), (250, 118, 28)
POST_SPACING_M = 7.0
# The skin's RGB at each of `SKIN_AT`, on the scale from green at 0 to deep red at 1.
SKIN = np.array([[113, 145, 62], [150, 161, 72], [180, 140, 72], [180, 68, 58], [140, 30, 42]])
SKIN_AT = (0.0, 0.25, 0.45, 0.7, 1.0)


def fruit_mark(fruit: Indices) -> Indices:
    """Give the value, 1 to 255, by which a photo's fourth channel knows each fruit."""
    return 1 + fruit % 255


class TreeShapes:
    """Builds each tree from a seed of its own, so that only those in view need to be kept."""

    def __init__(self, scenario: Scenario, orchard: Orchard, tiles: Tiles) -> None:
        self._scenario, self._orchard, self._tiles = scenario, orchard, tiles
        self._habit = HABITS[scenario.form]
        self._height_m, self._radius_m = orchard.trees.height_m, orchard.trees.radius_m
        random = np.random.default_rng([scenario.seed, 9])
        self._leaf_tone = random.uniform(0.92, 1.1) * random.normal(1, 0.04, 3)

    def build(self, tree: int) -> Shapes:
        """Give all the shapes of a tree. Fruit is made last, as only it changes with the date."""
        random = np.random.default_rng([self._scenario.seed, 10, tree])
        parts = self._wood, self._leaves, self._post, self._tape, self._weeds, self._fruit
        shapes = np.concatenate([shapes for part in parts for shapes in part(tree, random)])
        # Cameras look down, so drawing from the top lights fewer pixels that are then covered.
        return shapes[np.argsort(-shapes[:, CENTRE + 2], kind="stable")]

    def _sky(self, tree: int, points: Floats) -> Floats:
        """Judge the share of the sky's light that reaches points in the canopy."""
        offset = points - self._orchard.trees.foot[tree]
        out, up = np.abs(offset[:, 0]) / self._radius_m[tree], offset[:, 2] / self._height_m[tree]
        return np.clip(0.25 + 0.6 * out + 0.55 * up**2, 0, 1)

    def _wood(self, tree: int, random: np.random.Generator) -> list[Shapes]:
        trees = self._orchard.trees
        pieces = np.where(np.arange(trees.branches.shape[1]) < LEADERS, 14, 5)
        branch = np.repeat(np.arange(len(pieces)), pieces)
        share = np.concatenate([np.arange(count) / count for count in pieces])
        start, end = (
            trees.foot[tree] + point_on(trees.branches[tree, branch], along)
            for along in (share, share + 1 / pieces[branch])
        )
        radius = self._habit.trunk_radius_m * np.where(branch < LEADERS, 1, 0.3) * (1 - 0.8 * share)
        wood = make_shapes(
            ROD,
            (start + end) / 2,
            0.53 * (end - start),
            np.outer(radius, UP),
            tint=BARK,
            tile=BARK_TILE,
            sky=self._sky(tree, start),
            branch=branch,
            flex=flex_at(branch, share),
        )
        return [wood]

    def _leaves(self, tree: int, random: np.random.Generator) -> list[Shapes]:
        """Set shoots along the branches, and leaves around each shoot."""
        habit, branches = self._habit, self._orchard.trees.branches[tree]
        lengths = np.linalg.norm(branches[LEADERS:, 2] - branches[LEADERS:, 0], axis=1)
        shoots = int(
            lengths.sum() * habit.leaves_per_m * random.uniform(0.8, 1.2) / LEAVES_PER_SHOOT
        )
        shoot = np.repeat(np.arange(shoots), LEAVES_PER_SHOOT)
        count = len(shoot)
        branch = LEADERS + random.choice(len(lengths), shoots, p=lengths / lengths.sum())
        share = random.uniform(0.7 * habit.bare_share, 1, shoots)
        base = self._orchard.trees.foot[tree] + point_on(branches[branch], share)
        span = unit(random.normal(0.5 * UP, 1, (shoots, 3)))
        span *= habit.shoot_m * random.gamma(3, 1 / 3, (shoots, 1))
        # Leaves face the sky more than the ground, and droop from their stalks.
        facing = unit(random.normal(UP, 0.75, (count, 3)))
        across = unit(np.cross(facing, random.normal(-0.6 * UP, 1, (count, 3))))
        half = LEAF_HALF_M * random.uniform(0.65, 1.2, (count, 1))
        along = np.cross(across, facing) * half
        centre = base[shoot] + random.random((count, 1)) * span[shoot] + 1.3 * along
        youth = random.beta(1, 3, (shoots, 1))[shoot]
        top = LEAF_TOP + youth * (YOUNG_LEAF - LEAF_TOP)
        top[random.random(count) < 0.004] = YELLOW_LEAF
        tone = self._leaf_tone * random.normal(1, 0.04) * random.uniform(0.85, 1.15, (count, 1))
        leaves = make_shapes(
            LEAF,
            centre,
            along,
            LEAF_WIDTH * half * across,
            tint=self._tinted(top * tone),
            back_tint=self._tinted(LEAF_UNDERSIDE * tone),
            tile=_any_of(self._tiles.leaves, random.random(count)),
            sky=self._sky(tree, centre),
            gloss=random.uniform(0.1, 0.5, count),
            branch=branch[shoot],
            flex=flex_at(branch, share)[shoot],
        )
        return [leaves]

    def _post(self, tree: int, random: np.random.Generator) -> list[Shapes]:
        """Stand a post, or a pair for a V, beside every few trees."""
        scenario, trees = self._scenario, self._orchard.trees
        every = max(1, round(POST_SPACING_M / scenario.tree_spacing_m))
        if trees.position[tree] % every or not self._habit.has_posts:
            return []
        foot = trees.foot[tree] - (0, scenario.tree_spacing_m / 2, 0.2)
        tops = trees.branches[tree, :LEADERS, 2]
        pieces = 16
        spans = np.repeat((tops - tops.mean(axis=0) * (1, 1, 0)) * 1.15 / pieces, pieces, axis=0)
        centre = foot + spans * (np.arange(len(spans)) % pieces + 0.5)[:, None]
        return [make_shapes(ROD, centre, 0.52 * spans, 0.04 * UP, tint=POST, tile=BARK_TILE)]

    def _tape(self, tree: int, random: np.random.Generator) -> list[Shapes]:
        """Tie a knot of tape with two loose ends to a branch of some trees."""
        if random.random() >= self._scenario.tape_share:
            return []
        trees = self._orchard.trees
        branch = random.integers(LEADERS, trees.branches.shape[1])
        knot = trees.foot[tree] + trees.branches[tree, branch, 2]
        halves = unit(random.normal(-UP, 0.4, (3, 3))) * np.array([[0.02], [0.07], [0.12]])
        widths = np.outer((0.025, 0.013, 0.013), UP)
        tape = make_shapes(
            ROD,
            knot + halves,
            halves,
            widths,
            tint=TAPES[random.integers(len(TAPES))],
            tile=PLAIN_TILE,
            gloss=0.3,
            branch=branch,
            flex=1.5,
        )
        return [tape]

    def _weeds(self, tree: int, random: np.random.Generator) -> list[Shapes]:
        """Scatter tufts of weeds around the tree, which can hide fallen fruit."""
        scenario, orchard = self._scenario, self._orchard
        plot = np.array([scenario.row_spacing_m, scenario.tree_spacing_m])
        tufts = int(plot.prod() * (0.5 if scenario.ground == "red_soil" else 4))
        roots = orchard.trees.foot[tree, :2] + plot * random.uniform(-0.5, 0.5, (tufts, 2))
        roots = np.repeat(orchard.terrain.on_ground(roots), 8, axis=0)
        count = len(roots)
        along = unit(random.normal(UP, 0.7, (count, 3))) * random.uniform(0.03, 0.09, (count, 1))
        across = unit(np.cross(along, UP)) * random.uniform(0.004, 0.014, (count, 1))
        colour = (160, 146, 98) if scenario.ground == "dry" else (98, 132, 62)
        weeds = make_shapes(
            LEAF,
            roots + along,
            along,
            across,
            tint=self._tinted(colour * random.uniform(0.8, 1.15, (count, 1))),
            tile=self._tiles.leaves[0],
            sky=0.8,
        )
        return [weeds]

    def _fruit(self, tree: int, random: np.random.Generator) -> list[Shapes]:
        fruit, tiles = self._orchard.fruit, self._tiles
        own = np.arange(*np.searchsorted(fruit.tree, (tree, tree + 1)))
        # Each fruit keeps its own random numbers when others have been picked.
        draws = random.random((4096, 5))[fruit.id[own] % 4096]
        centre, colour = fruit.centre[own], fruit.colour[own]
        outward = unit(centre - self._orchard.trees.foot[tree]) * (2, 1, 0.5)
        blush = unit(outward + 2 * draws[:, :3] - 1) * fruit.radius_m[own, None]
        spread = 0.04 + 0.45 * colour * (1 - colour)
        front, back = (
            self._tinted(
                np.column_stack([np.interp(side, SKIN_AT, channel) for channel in SKIN.T])
                * (0.8 + 0.2 * draws[:, 3:4])
            )
            for side in (colour + spread, colour - spread)
        )
        choices = (_any_of(kind, draws[:, 4]) for kind in (tiles.ripe, tiles.unripe))
        balls = make_shapes(
            BALL,
            centre,
            blush,
            blush,
            tint=front,
            back_tint=back,
            tile=np.where(fruit.ripe[own], *choices),
            sky=np.where(fruit.fallen[own], 0.7, self._sky(tree, centre)),
            gloss=0 if tiles.photographed else 0.45,
            branch=fruit.branch[own],
            flex=fruit.flex[own],
            mark=fruit_mark(own),
        )
        return [balls]

    def _tinted(self, colours: Floats) -> Floats:
        """Give the tints for leaves or fruit of these colours. Photographs need none."""
        return np.full(3, 0.85 * NEUTRAL) if self._tiles.photographed else colours


def _any_of(tiles: range, draws: Floats) -> Indices:
    """Choose one of `tiles` for each random number from 0 to 1."""
    return tiles.start + (draws * len(tiles)).astype(np.intp)
