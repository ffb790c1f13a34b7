"""Storage, workers and limits."""
