"""The options of `simulate`, in groups. Each has the name of its field in `Scenario`."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from ripemap_simulator.scenario import ORDINARY_ERRORS, Errors, Form, GroundCover, Scenario

DEFAULT = Scenario()


@dataclass(frozen=True)
class SimulatedOrchard:
    heading = "The orchard"
    form: Annotated[Form, Option(help="How the trees are trained.")] = DEFAULT.form
    rows: Annotated[int, Option(help="How many rows.")] = DEFAULT.rows
    trees_per_row: Annotated[int, Option("--trees", help="How many trees in each row.")] = (
        DEFAULT.trees_per_row
    )
    row_spacing_m: Annotated[
        float | None, Option("--row-spacing", help="Metres between rows; by default the form's.")
    ] = None
    tree_spacing_m: Annotated[
        float | None, Option("--tree-spacing", help="Metres along a row; by default the form's.")
    ] = None
    gap_share: Annotated[float, Option("--gaps", help="The share of trees that are missing.")] = (
        DEFAULT.gap_share
    )
    fruit_per_tree: Annotated[
        int | None, Option("--crop", help="The mean fruit on a tree; by default the form's.")
    ] = None
    fruit_mm: Annotated[float, Option(help="Its diameter at mid-harvest.")] = DEFAULT.fruit_mm
    fallen_share: Annotated[
        float, Option("--fallen", help="The share of fruit that has fallen by then.")
    ] = DEFAULT.fallen_share
    tape_share: Annotated[float, Option("--tape", help="The share of trees with marker tape.")] = (
        DEFAULT.tape_share
    )
    textures: Annotated[
        Path | None, Option(help="YOLO data sets to cut leaves and fruit from.")
    ] = None


@dataclass(frozen=True)
class SimulatedSite:
    heading = "The site"
    lon: Annotated[float, Option(help="Its longitude.")] = DEFAULT.lon
    lat: Annotated[float, Option(help="Its latitude.")] = DEFAULT.lat
    bearing_deg: Annotated[
        float | None, Option("--bearing", help="The rows' direction; by default by the seed.")
    ] = None
    ground: Annotated[GroundCover, Option(help="What covers the alleys.")] = DEFAULT.ground
    slope: Annotated[float, Option(help="Rise over run, along the rows.")] = DEFAULT.slope
    cross_slope: Annotated[float, Option(help="The same, across them.")] = DEFAULT.cross_slope
    hills_m: Annotated[float, Option("--hills", help="Metres by which the ground rolls.")] = (
        DEFAULT.hills_m
    )
    map_heights: Annotated[
        bool | None, Option(help="Put heights in the map; by default if it is not level.")
    ] = None


@dataclass(frozen=True)
class SimulatedDay:
    heading = "The day"
    date: Annotated[
        datetime | None,
        Option(
            formats=["%Y-%m-%d"],
            metavar="YYYY-MM-DD",
            help=f"By default {DEFAULT.date}, which is mid-harvest.",
        ),
    ] = None
    sun_elevation_deg: Annotated[
        float, Option("--sun-elevation", help="Degrees above the horizon.")
    ] = DEFAULT.sun_elevation_deg
    sun_azimuth_deg: Annotated[
        float, Option("--sun-azimuth", help="Degrees clockwise from north.")
    ] = DEFAULT.sun_azimuth_deg
    cloud: Annotated[float, Option(help="From 0, clear, to 1, overcast.")] = DEFAULT.cloud
    wind_m: Annotated[float, Option("--wind", help="Metres by which branch tips sway.")] = (
        DEFAULT.wind_m
    )


@dataclass(frozen=True)
class SimulatedFlight:
    heading = "The flight"
    drones: Annotated[int, Option(help="How many drones.")] = DEFAULT.drones
    view: Annotated[
        Literal["oblique", "down"], Option(help="Look at 45 degrees, or straight down.")
    ] = DEFAULT.view
    height_m: Annotated[float, Option("--height", help="Metres above the ground.")] = (
        DEFAULT.height_m
    )
    terrain_following: Annotated[
        bool, Option(help="Follow the ground, or fly level above its top.")
    ] = DEFAULT.terrain_following
    overlap: Annotated[float, Option(help="The overlap of photos along a line.")] = DEFAULT.overlap
    launch_m: Annotated[
        float, Option("--launch", help="The take-off's metres above the first tree's foot.")
    ] = DEFAULT.launch_m
    battery_swaps: Annotated[int, Option(help="How many for each drone.")] = DEFAULT.battery_swaps
    swap_rise_m: Annotated[
        float, Option("--swap-rise", help="Each take-off's metres above the last.")
    ] = DEFAULT.swap_rise_m


@dataclass(frozen=True)
class SimulatedCamera:
    heading = "The camera"
    width_px: Annotated[int, Option("--width", help="The photos' width in pixels.")] = (
        DEFAULT.width_px
    )
    focal_35mm: Annotated[float, Option(help="The true focal length.")] = DEFAULT.focal_35mm
    distortion: Annotated[float, Option(help="The lens's k1.")] = DEFAULT.distortion
    lens_data: Annotated[bool, Option(help="Tag its calibration, or only its 35 mm figure.")] = (
        DEFAULT.lens_data
    )
    exposure_stops: Annotated[
        float, Option("--exposure", help="Stops by which exposure varies.")
    ] = DEFAULT.exposure_stops
    blur_px: Annotated[float, Option("--blur", help="The blur's standard deviation in pixels.")] = (
        DEFAULT.blur_px
    )


@dataclass(frozen=True)
class TagErrors:
    heading = "Errors in the photos' tags"
    ordinary: Annotated[
        bool, Option("--ordinary", help="Make the tags as wrong as those of a drone without RTK.")
    ] = False
    gps_offset: Annotated[float | None, Option(help="A steady error of position, in metres.")] = (
        None
    )
    gps_drift: Annotated[float | None, Option(help="Its drift in flight, in metres.")] = None
    yaw_error: Annotated[float | None, Option(help="The error of yaw, in degrees.")] = None
    height_error: Annotated[float | None, Option(help="The error of height, in metres.")] = None

    def errors(self) -> Errors:
        """Give the ordinary or the default errors, overruled by each one that is named."""
        named = {
            "gps_offset_m": self.gps_offset,
            "gps_drift_m": self.gps_drift,
            "yaw_deg": self.yaw_error,
            "height_m": self.height_error,
        }
        sizes = (ORDINARY_ERRORS if self.ordinary else DEFAULT.errors).model_dump()
        return Errors(**sizes | {name: size for name, size in named.items() if size is not None})
