"""Options that several commands share, each defined and checked once."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import ValidationError
from typer import Argument, Option

from ripemap_atlas.store.address import Address
from ripemap_common.errors import RipemapError, first_problem
from ripemap_schemas.envelope import DEFAULT_TOPIC, Envelope
from ripemap_schemas.kafka_settings import KafkaSettings, read_kafka_settings

if TYPE_CHECKING:
    from ripemap_app.runtime.spark import Cluster
    from ripemap_producers.logs.pose_lookup import Log, PoseLookup

IF_MISSING = "for photos whose tags lack it."

Photos = Annotated[
    list[str], Argument(help="JPEGs or videos: files, folders, or URLs such as s3://.")
]
Atlas = Annotated[
    Address,
    Option(
        parser=Address,
        metavar="ATLAS",
        envvar="RIPEMAP_ATLAS",
        help="The atlas: a .gpkg file, or a postgresql:// URL.",
    ),
]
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
EveryPixel = Annotated[
    bool, Option("--every-pixel", help="Search for fruit even in plain sky, grass and soil.")
]
Weights = Annotated[
    Path | None,
    Option(envvar="RIPEMAP_WEIGHTS", help="A folder of pre-trained weights, to use offline."),
]
Bootstrap = Annotated[str | None, Option(help="HOST:PORT of Kafka, in place of the embedded one.")]
KafkaFile = Annotated[
    Path | None,
    Option(
        "--kafka", envvar="RIPEMAP_KAFKA", help="A TOML file of Kafka's address, TLS and login."
    ),
]
TopicName = Annotated[
    str | None, Option("--topic", help=f"The topic of the photos; by default {DEFAULT_TOPIC}.")
]
Device = Annotated[
    Literal["auto", "cpu", "gpu"],
    Option(help="auto takes a GPU of this machine, if TensorFlow sees one."),
]
Master = Annotated[str | None, Option(help="A Spark master's URL; by default this machine.")]
Conf = Annotated[list[str] | None, Option(help="A Spark setting, KEY=VALUE. May be repeated.")]
Logs = Annotated[
    list[Path] | None,
    Option("--log", help="Poses from a .bin, .tlog, .ulg, .gpx, .csv or .MRK. May be repeated."),
]
ClockOffset = Annotated[
    float,
    Option(
        min=-2e9, max=2e9, help="Seconds by which the camera's clock is ahead of the log's UTC."
    ),
]
MountKind = Annotated[
    Literal["gimbal", "fixed"],
    Option(help="With a log: whether the camera is held steady, or tilts with the airframe."),
]
MountYaw = Annotated[
    float, Option(min=-360, max=360, help="With a log: degrees from the nose to the camera's yaw.")
]
Every = Annotated[
    float | None,
    Option(min=0.05, help="Metres between a video's frames; by default a fifth of the height."),
]
Swarm = Annotated[bool, Option("--swarm", help="Replay each source as a drone, all at once.")]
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


def kafka_of(bootstrap: str | None, file: Path | None) -> KafkaSettings | None:
    if file:
        return read_kafka_settings(file, bootstrap)
    return KafkaSettings(bootstrap=bootstrap) if bootstrap else None


def cluster_of(master: str | None, conf: list[str] | None) -> "Cluster":
    from ripemap_app.runtime.spark import Cluster

    if odd := [setting for setting in conf or () if "=" not in setting]:
        raise RipemapError(f"--conf {odd[0]}: expected KEY=VALUE")
    return Cluster(master, dict(setting.split("=", 1) for setting in conf or ()))


def poser_of(
    logs: list[Path] | None,
    clock_offset_s: float,
    mount: str,
    mount_yaw: float,
    pitch: float | None,
    *live: "Log",
) -> "PoseLookup | None":
    from ripemap_producers.logs.pose_lookup import PoseLookup, read_log
    from ripemap_producers.logs.trajectory import Mount

    if mount == "fixed" and pitch is None:
        raise RipemapError("--mount fixed needs --pitch, the camera's tilt on a level airframe")
    every = [*live, *map(read_log, logs or ())]
    return (
        PoseLookup(every, clock_offset_s, Mount(mount == "fixed", pitch, mount_yaw))
        if every
        else None
    )
