"""Compiled loops that are written by hand, for the net and for matrix rules."""
