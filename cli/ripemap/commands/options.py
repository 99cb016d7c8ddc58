"""Options that several commands share, each defined and checked once."""

from pathlib import Path
from typing import Annotated

from pydantic import ValidationError
from typer import Argument, Option

from ripemap_schemas.envelope import Envelope
from ripemap_schemas.errors import RipemapError, first_problem

IF_MISSING = "for photos whose tags lack it."

Photos = Annotated[list[Path], Argument(help="JPEG files, or folders of them.")]
Atlas = Annotated[Path, Option(help="The atlas, a .gpkg file.")]
Json = Annotated[bool, Option("--json", help="Print JSON Lines.")]
Verbose = Annotated[bool, Option("--verbose", help="Show Spark's and TensorFlow's own messages.")]
OrchardMap = Annotated[
    Path | None, Option("--orchard", help="The orchard map. The atlas keeps it.")
]
OrchardName = Annotated[str | None, Option(help="Tells orchards in one atlas apart.")]
Models = Annotated[
    list[str] | None,
    Option("--model", help="inception-v3, fruit or a model file; by default the first two."),
]
Varieties = Annotated[Path | None, Option(help="Ripeness rules; see `ripemap varieties`.")]
FruitMm = Annotated[float, Option(min=5, max=500, help="The expected diameter of a fruit.")]
Align = Annotated[bool, Option(help="Correct the poses by the pictures and the map.")]
Weights = Annotated[
    Path | None,
    Option(envvar="RIPEMAP_WEIGHTS", help="A folder of pre-trained weights, to use offline."),
]
Bootstrap = Annotated[
    str | None, Option(help="HOST:PORT of a Kafka to use in place of the embedded one.")
]
TopicName = Annotated[str, Option("--topic", help="The Kafka topic of the photos.")]
Port = Annotated[
    int | None, Option(min=1, max=65535, help="The broker's port; by default a free one.")
]
Speed = Annotated[
    float | None, Option(min=0.001, help="Replay at this many times real time, not at full speed.")
]
Drone = Annotated[str | None, Option(help="The drone's name; by default its camera and serial.")]
Flight = Annotated[str | None, Option(help="Names the flight; by default gaps in time split them.")]
Survey = Annotated[str | None, Option(help="Names the survey; by default the local day.")]
Height = Annotated[
    float | None, Option(min=0.1, max=10_000, help=f"Metres above ground, {IF_MISSING}")
]
Yaw = Annotated[float | None, Option(min=-360, max=360, help=f"Degrees from north, {IF_MISSING}")]
Pitch = Annotated[
    float | None, Option(min=-180, max=90, help=f"-90 is straight down; {IF_MISSING}")
]
Focal = Annotated[
    float | None, Option("--focal-35mm", min=5, max=5000, help=f"35 mm focal length, {IF_MISSING}")
]


def envelope_of(
    height: float | None,
    yaw: float | None,
    pitch: float | None,
    focal: float | None,
    **names: str | None,
) -> Envelope:
    pose = {"height_m": height, "yaw": yaw, "pitch": pitch}
    try:
        return Envelope.model_validate({"pose": pose, "focal_35mm": focal, **names})
    except ValidationError as error:
        raise RipemapError(first_problem(error)) from error
