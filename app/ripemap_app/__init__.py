"""What a user can ask for, with one module for each request.

Nothing here prints. Notices go to `logging`, long work reports to a `Progress`, and results are
returned.
"""
