"""Running jobs in this process, on workers or on a cluster, with checkpoints and progress."""
