"""From the fruit in each photo to each tree's figures."""
