"""Layers: each maps a batch of rows forward, and the loss's gradient backward."""
