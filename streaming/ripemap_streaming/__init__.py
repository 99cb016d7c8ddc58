"""Run vision and the atlas on Spark: the streaming query, batch jobs and training.

`query` reads Kafka, `udf` runs `examining` on each photo, and `sinks` records the results.
"""
