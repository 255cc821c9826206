"""MLflow runs, the prompt registry's mirror and the report."""
