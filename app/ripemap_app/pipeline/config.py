"""What a pipeline runs, and where it runs it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ripemap_app.models import float_weights, model_files
from ripemap_app.runtime.devices import Device, uses_gpu, with_gpus
from ripemap_app.runtime.spark import Cluster
from ripemap_schemas.kafka_settings import KafkaSettings
from ripemap_streaming.examining import ExaminerOptions


@dataclass(frozen=True)
class PipelineConfig:
    """The choices for one run or stream. A pipeline takes the result of `resolved`."""

    model_names: Sequence[str] = ()
    """As for `--model`; both built-in models if there are none."""
    weights: Path | None = None
    """A folder of pre-trained weights, to use offline."""
    device: Device = "auto"
    examiner: ExaminerOptions = field(default_factory=ExaminerOptions)
    kafka: KafkaSettings | None = None
    """None for the embedded broker."""
    broker_port: int | None = None
    """The embedded broker's port; None for a free one."""
    topic: str | None = None
    """None for one of the atlas's own, which no photo meant for another atlas can reach."""
    trees_topic: str | None = None
    """The topic for tree updates; None sends none."""
    has_other_senders: bool = False
    """Whether others send to the topic, so that the embedded broker's data must be kept."""
    cluster: Cluster = field(default_factory=Cluster)
    verbose: bool = False
    """Whether Spark's log goes to standard error, and not to a file."""

    # These are filled in by `resolved`.
    model_paths: Sequence[Path] = ()
    float_weights_path: Path | None = None

    def resolved(self) -> "PipelineConfig":
        """Find or fetch the model files, and set the options for a GPU if one is to be used."""
        paths = model_files(self.model_names, self.weights)
        if not uses_gpu(self.device, self.cluster):
            return replace(self, model_paths=paths)
        return replace(
            self,
            model_paths=paths,
            examiner=self.examiner.model_copy(update={"gpu": True}),
            cluster=with_gpus(self.cluster),
            float_weights_path=float_weights(paths, self.weights),
        )
