"""Write the atlas's layers for other programs."""
