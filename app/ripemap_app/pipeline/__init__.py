"""Keep the query, the sink and the deriver running."""
