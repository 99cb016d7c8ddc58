"""Build the Keras networks, and convert them to LiteRT graphs."""
