"""Define every record that crosses a boundary, and read a photo's tags."""
