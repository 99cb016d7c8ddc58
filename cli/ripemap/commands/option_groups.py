"""Groups of options that several commands share, and what each means to the application.

A command takes a group as one parameter, which `ripemap.grouping` expands for Typer.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import ValidationError
from typer import Option

from ripemap.commands import options as opt
from ripemap_common.errors import RipemapError, first_problem
from ripemap_schemas.envelope import DEFAULT_TOPIC, Envelope
from ripemap_schemas.fruit_scale import DEFAULT_FRUIT_MM
from ripemap_schemas.kafka_settings import KafkaSettings, read_kafka_settings

if TYPE_CHECKING:
    from ripemap_app.atlas_setup import OrchardSetup
    from ripemap_app.photo_source import PhotoSource
    from ripemap_app.pipeline.config import PipelineConfig
    from ripemap_app.runtime.spark import Cluster


@dataclass(frozen=True)
class Orchard:
    heading = "The orchard"
    orchard_map: Annotated[
        Path | None, Option("--orchard", help="The orchard map. The atlas keeps it.")
    ] = None
    varieties: opt.Varieties = None
    orchard_name: opt.OrchardName = None

    def setup(self, replace_map: bool = False) -> "OrchardSetup":
        from ripemap_app.atlas_setup import OrchardSetup

        return OrchardSetup(self.orchard_name, self.orchard_map, self.varieties, replace_map)


@dataclass(frozen=True)
class Examining:
    heading = "Examining the photos"
    models: Annotated[
        list[str] | None,
        Option("--model", help="inception-v3, fruit or a model file; by default the first two."),
    ] = None
    fruit_mm: opt.FruitMm = DEFAULT_FRUIT_MM
    align: Annotated[bool, Option(help="Correct the poses by the pictures and the map.")] = True
    every_pixel: Annotated[
        bool, Option("--every-pixel", help="Search for fruit even in plain sky, grass and soil.")
    ] = False
    device: opt.Device = "auto"
    weights: opt.Weights = None


@dataclass(frozen=True)
class MissingTags:
    heading = "For photos whose tags lack them"
    height: Annotated[
        float | None, Option(min=0.1, max=10_000, help="The camera's metres above the ground.")
    ] = None
    yaw: Annotated[
        float | None, Option(min=-360, max=360, help="Where it looks, in degrees from north.")
    ] = None
    pitch: Annotated[
        float | None, Option(min=-180, max=90, help="Its tilt in degrees; -90 is straight down.")
    ] = None
    focal: opt.Focal = None

    def envelope(self, **names: str | None) -> Envelope:
        """Check these values and the names of the orchard, flight or survey, as an envelope."""
        pose = {"height_m": self.height, "yaw": self.yaw, "pitch": self.pitch}
        try:
            return Envelope.model_validate({"pose": pose, "focal_35mm": self.focal, **names})
        except ValidationError as error:
            raise RipemapError(first_problem(error)) from error


@dataclass(frozen=True)
class FlightLogs:
    heading = "Poses from a flight log"
    logs: Annotated[
        list[Path] | None,
        Option("--log", help="A .bin, .tlog, .ulg, .gpx, .csv or .MRK file. May be repeated."),
    ] = None
    clock_offset: Annotated[
        float,
        Option(
            min=-2e9, max=2e9, help="Seconds by which the camera's clock is ahead of the log's UTC."
        ),
    ] = 0
    mount: Annotated[
        Literal["gimbal", "fixed"],
        Option(help="Whether the camera is held steady, or tilts with the airframe."),
    ] = "gimbal"
    mount_yaw: Annotated[
        float, Option(min=-360, max=360, help="Degrees from the nose to the camera's yaw.")
    ] = 0


@dataclass(frozen=True)
class Names:
    heading = "Names to give the photos"
    drone: Annotated[
        str | None, Option(help="Names the drone; by default its camera and serial number.")
    ] = None
    flight: Annotated[
        str | None, Option(help="Names the flight; by default gaps in time split flights.")
    ] = None
    survey: Annotated[str | None, Option(help="Names the survey; by default the local day.")] = None


@dataclass(frozen=True)
class Replay:
    heading = "Replaying a flight as if live"
    speed: Annotated[
        float | None,
        Option(min=0.001, help="Replay at this many times real time, not at full speed."),
    ] = None
    swarm: Annotated[
        bool, Option("--swarm", help="Replay each source as a drone, all at once.")
    ] = False


@dataclass(frozen=True)
class Kafka:
    heading = "Kafka"
    bootstrap: Annotated[str | None, Option(help="HOST:PORT of a Kafka that is running.")] = None
    kafka_file: Annotated[
        Path | None,
        Option(
            "--kafka", envvar="RIPEMAP_KAFKA", help="A TOML file of Kafka's address, TLS and login."
        ),
    ] = None

    def settings(self) -> KafkaSettings | None:
        """Say how to reach Kafka, or give None if neither option names one."""
        if self.kafka_file:
            return read_kafka_settings(self.kafka_file, self.bootstrap)
        return KafkaSettings(bootstrap=self.bootstrap) if self.bootstrap else None


TopicName = Annotated[
    str | None,
    Option(
        "--topic",
        help=f"The topic of the photos; by default {DEFAULT_TOPIC}.",
        rich_help_panel=Kafka.heading,
    ),
]
BrokerPort = Annotated[
    int | None,
    Option(
        min=1,
        max=65535,
        help="The embedded broker's port; by default a free one.",
        rich_help_panel=Kafka.heading,
    ),
]


@dataclass(frozen=True)
class Spark:
    heading = "Spark"
    master: Annotated[str | None, Option(help="A Spark master's URL; by default this machine.")] = (
        None
    )
    conf: Annotated[
        list[str] | None, Option(help="A Spark setting, KEY=VALUE. May be repeated.")
    ] = None
    verbose: opt.Verbose = False

    def cluster(self) -> "Cluster":
        from ripemap_app.runtime.spark import Cluster

        if malformed := [setting for setting in self.conf or () if "=" not in setting]:
            raise RipemapError(f"--conf {malformed[0]}: expected KEY=VALUE")
        return Cluster(self.master, dict(setting.split("=", 1) for setting in self.conf or ()))


def photo_source(
    places: list[str],
    every: float | None,
    tags: MissingTags,
    logs: FlightLogs,
    orchard_name: str | None = None,
    names: Names | None = None,
    replay: Replay | None = None,
) -> "PhotoSource":
    """Gather the options that say which photos to read, and what is known about them."""
    from ripemap_app.photo_source import PhotoSource

    names, replay = names or Names(), replay or Replay()
    return PhotoSource(
        places,
        tags.envelope(orchard=orchard_name, flight=names.flight, survey=names.survey),
        drone=names.drone,
        logs=logs.logs or (),
        clock_offset_s=logs.clock_offset,
        fixed_mount=logs.mount == "fixed",
        mount_yaw=logs.mount_yaw,
        frame_every_m=every,
        speed=replay.speed,
        swarm=replay.swarm,
    )


def pipeline_config(
    examining: Examining,
    kafka: Kafka,
    spark: Spark,
    topic: str | None,
    link_prefixes: tuple[str, ...] = (),
) -> "PipelineConfig":
    """Gather the options that say what the pipeline runs, and where."""
    from ripemap_app.pipeline.config import PipelineConfig
    from ripemap_streaming.examining import ExaminerOptions

    return PipelineConfig(
        model_names=examining.models or (),
        weights=examining.weights,
        device=examining.device,
        examiner=ExaminerOptions(
            fruit_mm=examining.fruit_mm,
            align=examining.align,
            every_pixel=examining.every_pixel,
            link_prefixes=link_prefixes,
        ),
        kafka=kafka.settings(),
        topic=topic,
        cluster=spark.cluster(),
        verbose=spark.verbose,
    )
