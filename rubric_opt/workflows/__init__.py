"""One module per job that a user starts."""
