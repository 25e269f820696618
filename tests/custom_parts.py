"""A layer, an activation and a loss, as a user would write them."""

import numpy as np

from voptim.nets import Activation, Layer, Loss


class Leaky(Activation):
    def __init__(self, slope=0.1):
        self.slope = slope

    def forward(self, x, training):
        return np.where(x > 0, x, self.slope * x)

    def backward(self, x, y, dy):
        return dy * np.where(x > 0, 1, self.slope)


class Gain(Layer):
    def build(self, inputs):
        self.gain = self.add_parameter("gain", np.linspace(0.5, 1.5, inputs))
        self.seen = self.add_state("seen", np.zeros(()))
        return inputs

    def forward(self, x, training):
        self.seen += training * len(x)
        return x * self.gain

    def backward(self, x, y, dy):
        self.gradients["gain"] = (x * dy).sum(axis=0)
        return dy * self.gain


class LogCosh(Loss):
    def __call__(self, outputs, targets):
        return np.log(np.cosh(outputs - targets)).sum(axis=1), np.tanh(outputs - targets)
