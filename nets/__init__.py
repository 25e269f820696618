"""A small dense net, and the loop that trains it."""

from .checkpoint import load_net, read_checkpoint, save_net
from .layers.activations import GELU, Activation, Identity, ReLU, Sigmoid, Softsign, Tanh
from .layers.layer import Dense, Dropout, Layer
from .losses import Loss, MeanSquaredError, SigmoidCrossEntropy, SoftmaxCrossEntropy
from .net import DeepNet
from .training.callbacks import Callback
from .training.loop import train
from .training.run import Diverged, History, Run

__all__ = [
    "GELU",
    "Activation",
    "Callback",
    "DeepNet",
    "Dense",
    "Diverged",
    "Dropout",
    "History",
    "Identity",
    "Layer",
    "Loss",
    "MeanSquaredError",
    "ReLU",
    "Run",
    "Sigmoid",
    "SigmoidCrossEntropy",
    "SoftmaxCrossEntropy",
    "Softsign",
    "Tanh",
    "load_net",
    "read_checkpoint",
    "save_net",
    "train",
]
