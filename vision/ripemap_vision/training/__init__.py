"""Everything that needs TensorFlow: building, training and converting models."""
