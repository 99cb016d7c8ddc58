"""Single options that several commands share. `option_groups` has those that go together."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from ripemap_atlas.store.address import Address

Photos = Annotated[
    list[str], Argument(help="JPEGs or videos: files, folders, or URLs such as s3://.")
]
Atlas = Annotated[
    Address,
    Option(
        parser=Address,
        metavar="ATLAS",
        envvar="RIPEMAP_ATLAS",
        help="The atlas, which keeps the results: a .gpkg file, or a postgresql:// URL.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON Lines.")]
Verbose = Annotated[bool, Option("--verbose", help="Show Spark's and TensorFlow's own messages.")]
RequiredMap = Annotated[Path, Option("--orchard", help="The orchard map.")]
OrchardName = Annotated[str | None, Option(help="Tells orchards in one atlas apart.")]
Varieties = Annotated[Path | None, Option(help="Ripeness rules; see `ripemap varieties`.")]
FruitMm = Annotated[
    float, Option(min=5, max=500, help="The expected diameter of a fruit, in millimetres.")
]
Weights = Annotated[
    Path | None,
    Option(envvar="RIPEMAP_WEIGHTS", help="A folder of pre-trained weights, to use offline."),
]
Device = Annotated[
    Literal["auto", "cpu", "gpu"],
    Option(help="auto takes a GPU of this machine, if TensorFlow sees one."),
]
Every = Annotated[
    float | None,
    Option(min=0.05, help="Metres between a video's frames; by default a fifth of the height."),
]
Focal = Annotated[
    float | None,
    Option("--focal-35mm", min=5, max=5000, help="The focal length, as its 35 mm equivalent."),
]
Counts = Annotated[
    str | None,
    Option(help="What the detector counts, such as fruit or blossom. Only fruit goes on trees."),
]
