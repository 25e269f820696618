"""What an experiment recorded, and the statistics of it."""
