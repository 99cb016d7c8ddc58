"""Train a network on one worker or several, with a checkpoint after each epoch."""
