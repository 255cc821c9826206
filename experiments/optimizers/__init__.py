"""rubric-opt against other prompt optimizers; see `python -m experiments.optimizers --help`."""
