"""The schema of a training table: fitted once, then applied to every table of new rows."""
