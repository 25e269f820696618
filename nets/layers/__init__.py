"""Layers: each maps a batch of rows forward, and the loss's gradient backward."""

from .activations import ACTIVATIONS, GELU, Activation, Identity, ReLU, Sigmoid, Softsign, Tanh
from .layer import Dense, Dropout, Layer

__all__ = [
    "ACTIVATIONS",
    "GELU",
    "Activation",
    "Dense",
    "Dropout",
    "Identity",
    "Layer",
    "ReLU",
    "Sigmoid",
    "Softsign",
    "Tanh",
]
