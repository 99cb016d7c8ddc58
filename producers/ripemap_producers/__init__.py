"""Sources of photos, and their delivery to Kafka."""
