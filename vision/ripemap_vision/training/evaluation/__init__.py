"""Score trained models on held-out pictures."""
