"""Figures of a simulation, where the truth is known at each test point."""
