"""Start the pipeline from Kafka to the atlas, keep it running, and stop it."""
