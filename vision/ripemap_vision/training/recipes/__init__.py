"""Say how each kind of network is trained: its batches, its loss and its model file."""
