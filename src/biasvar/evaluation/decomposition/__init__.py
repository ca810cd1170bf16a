"""Decomposing the error on a table into bias², variance and noise. Start at `decompose_table`."""
