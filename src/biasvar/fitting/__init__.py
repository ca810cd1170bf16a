"""Fitting candidates to training sets: engines, jobs and their execution."""
