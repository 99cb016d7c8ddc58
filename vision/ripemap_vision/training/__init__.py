"""Make models from labelled pictures.

`data_sets` reads and splits the pictures, and `networks` builds the graphs. One of `recipes` joins
the two for the training `loop`, and `evaluation` scores the result. Spark's part is not here.
"""
