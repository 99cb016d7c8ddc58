"""The Spark ML stage that turns pictures into Inception V3's features."""

import os
from pathlib import Path

from pyspark.ml import Transformer
from pyspark.ml.functions import array_to_vector
from pyspark.ml.param import Param, Params
from pyspark.ml.param.shared import HasInputCol, HasOutputCol
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from ripemap_app.models import INCEPTION, model_of_kind
from ripemap_streaming.transfer_learning import features_udf


class InceptionFeaturizer(
    Transformer, HasInputCol, HasOutputCol, DefaultParamsReadable, DefaultParamsWritable
):
    """Turns a column of pictures' bytes into Inception V3's 2,048 features, as a Vector.

    A picture that cannot be read gives null. `colours` adds a histogram of 216 bins.
    """

    # A saved pipeline names the class by its module, so that must be the public one.
    __module__ = "ripemap.ml"

    colours: Param[bool] = Param(Params._dummy(), "colours", "Whether to add a colour histogram")

    def __init__(
        self, *, inputCol: str = "content", outputCol: str = "features", colours: bool = False
    ) -> None:
        super().__init__()
        self._set(inputCol=inputCol, outputCol=outputCol, colours=colours)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        weights, output = os.environ.get("RIPEMAP_WEIGHTS"), self.getOutputCol()
        model = model_of_kind(INCEPTION, "classifier", Path(weights) if weights else None)
        # Spark runs a deterministic UDF again for each filter on its result.
        featurize = features_udf(
            dataset.sparkSession, model, self.getOrDefault(self.colours)
        ).asNondeterministic()  # type: ignore[attr-defined]
        arrays = dataset.withColumn(output, featurize(sql.col(self.getInputCol())))
        known = sql.col(output).isNotNull()
        return arrays.withColumn(output, sql.when(known, array_to_vector(sql.col(output))))
