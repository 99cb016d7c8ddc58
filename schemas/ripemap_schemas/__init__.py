"""Every record that crosses a boundary, and how a photo's pose is read."""
