"""Turn pixels into labels, fruit and image features. `training` makes the models that do so."""
