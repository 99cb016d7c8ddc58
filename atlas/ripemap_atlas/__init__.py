"""Camera geometry, orchard maps, matching, fusing and the store."""
