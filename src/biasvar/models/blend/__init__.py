"""The built-in model "blend": a stacking ensemble, which is also the reference for the noise.

Start at `stacking.py`. Its base estimators derive from `base.py`, and share work through
`context.py`.
"""
