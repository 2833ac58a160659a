"""What the controller and the programs inside a sandbox agree on.

This package, `runner` and `proxy` are zipped into one bundle that the operator mounts into every
sandbox. They run on the image's own Python (3.9 or later) and use only the standard library.
"""
