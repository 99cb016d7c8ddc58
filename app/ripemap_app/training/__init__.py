"""Train models, and report on them."""
