"""Simulated problems, whose true function and noise are known."""
