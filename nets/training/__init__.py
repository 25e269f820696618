"""The one training loop, and what watches it."""
