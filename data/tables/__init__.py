"""Users' tables, read into columns. It is slow to import, so it waits until a table is read."""

from .read import read_as_trained, read_in_memory, read_numbers, read_training_table

__all__ = ["read_as_trained", "read_in_memory", "read_numbers", "read_training_table"]
