"""Run things: `compare` and `fit`, their jobs, workers and folders."""
