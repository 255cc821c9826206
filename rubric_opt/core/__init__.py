"""Rubrics, verdicts, metrics and statistics. Nothing here does I/O."""
