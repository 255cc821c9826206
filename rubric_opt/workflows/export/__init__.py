"""Exports: the live judge, for promptfoo, MLflow or DSPy."""
