"""The one path to a model: engines, cache, retries and budget."""
