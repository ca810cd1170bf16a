"""Input validation and preparation, table schemas, simulated problems and splitters.

`prepare.prepare_table` turns a user's `X` and `y` into the `Dataset` that the rest of the library
uses.
"""
