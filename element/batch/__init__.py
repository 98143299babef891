"""Run one task over many files, in this process, on worker processes or on a cluster."""
