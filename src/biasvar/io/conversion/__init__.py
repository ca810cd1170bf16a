"""Conversion of a raw table to typed columns, by inference or like a training table."""
