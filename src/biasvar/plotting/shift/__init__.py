"""The figures of a shift diagnosis."""
