"""`fused` and `summed`: from a trace to a compiled loop, and from loops to a whole step."""
