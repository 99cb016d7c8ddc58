"""The orchard's map: its trees, rows, canopies and varieties."""
