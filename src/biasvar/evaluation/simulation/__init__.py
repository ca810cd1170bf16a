"""Decomposing the error over many independent training sets, simulated or supplied."""
