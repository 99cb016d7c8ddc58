"""Plumbing that every package needs, and that knows nothing of orchards or Kafka."""
