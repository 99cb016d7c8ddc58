"""What the pipeline runs on: Java, its jars, the Kafka broker and Spark."""
