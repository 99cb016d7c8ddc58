"""Decide whether the models run on GPUs, and tell Spark if they do."""

import logging
import shutil
import subprocess
import sys
from typing import Literal

from ripemap_app.runtime.spark import Cluster
from ripemap_streaming.examining import GPU_THREADS

log = logging.getLogger(__name__)
Device = Literal["auto", "cpu", "gpu"]
SEES_A_GPU = "import sys, tensorflow as tf; sys.exit(not tf.config.list_physical_devices('GPU'))"
DECODING_CORES = "4"
# One task has the GPU, and a few cores that decode for it.
SCHEDULING = {
    "spark.executor.resource.gpu.amount": "1",
    "spark.task.resource.gpu.amount": "1",
    "spark.executor.cores": DECODING_CORES,
    "spark.task.cpus": DECODING_CORES,
    "spark.executor.memory": "4g",
}


def uses_gpu(device: Device, cluster: Cluster) -> bool:
    """Say whether to run the models' GPU code. "auto" looks only at this machine.

    If "gpu" is asked for and there is none, that code runs on the CPU.
    """
    if device == "cpu" or not cluster.is_local:
        return device == "gpu"
    asked, has_driver = device == "gpu", bool(shutil.which("nvidia-smi"))
    if has_driver and _tensorflow_sees_a_gpu():
        return True
    if has_driver or asked:
        cause = (
            "TensorFlow sees no GPU without `pip install tensorflow[and-cuda]`"
            if has_driver
            else "This machine has no NVIDIA GPU"
        )
        log.warning("%s, so the CPU is used%s.", cause, ", slowly" if asked else "")
    return asked


def _tensorflow_sees_a_gpu() -> bool:
    return not subprocess.run([sys.executable, "-c", SEES_A_GPU], capture_output=True).returncode


def with_gpus(cluster: Cluster) -> Cluster:
    """Add the Spark settings for GPUs.

    Spark schedules GPUs only on a cluster. On one machine, one task uses all the cores.
    """
    batches = {"spark.sql.execution.arrow.maxRecordsPerBatch": str(2 * GPU_THREADS)}
    if cluster.is_local:
        return Cluster("local[1]", {**batches, "spark.driver.memory": "4g", **cluster.settings})
    # Without a master it is spark-submit's, whose own options ask for the GPUs.
    scheduling = SCHEDULING if cluster.master else {}
    return Cluster(cluster.master, {**batches, **scheduling, **cluster.settings})
