"""Layers: each maps a batch of rows forward, and the loss's gradient backward."""

from .activations import ACTIVATIONS, GELU, Activation, Identity, ReLU, Sigmoid, Softsign, Tanh
from .arrays import LiveArrays, Workspace
from .layer import INITIALISERS, Dense, Dropout, Layer, connect

__all__ = [
    "ACTIVATIONS",
    "GELU",
    "INITIALISERS",
    "Activation",
    "Dense",
    "Dropout",
    "Identity",
    "Layer",
    "LiveArrays",
    "ReLU",
    "Sigmoid",
    "Softsign",
    "Tanh",
    "Workspace",
    "connect",
]
