"""One file for each built-in optimizer."""
