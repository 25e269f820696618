"""A small dense net, and the loop that trains it."""

from .activations import GELU, Activation, Identity, ReLU, Sigmoid, Softsign, Tanh
from .callbacks import Callback
from .checkpoint import load_net, read_checkpoint, save_net
from .layers import Dense, Dropout, Layer
from .losses import Loss, MeanSquaredError, SigmoidCrossEntropy, SoftmaxCrossEntropy
from .net import DeepNet
from .run import Diverged, History, Run
from .training import train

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
