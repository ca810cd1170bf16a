"""Everything that reads the clock: deadlines, estimates of run time, and progress."""
