"""Is the subset good enough? Training, metrics, intervals and the gate."""
