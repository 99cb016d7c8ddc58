"""From evidence to answers: read from the store, call the algorithms, and write."""
