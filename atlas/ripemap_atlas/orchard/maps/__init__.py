"""Read map files as growers have them, complete them to tree points, and write them.

`reading` is the way in. It has `features` read the shapes of any format, and `layout` turn them
into trees, once `roles` has said which are trees, rows and blocks.
"""
