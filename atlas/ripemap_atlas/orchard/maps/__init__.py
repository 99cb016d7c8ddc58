"""Read map files as growers have them, complete them to tree points, and write them."""
