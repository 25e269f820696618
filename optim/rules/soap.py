"""SOAP: Adam, run in the eigenbasis of Shampoo's two preconditioners."""

import numpy as np

from ..base import State, VOptimizer
from ..compiler.cores import one_pool
from ..core.arithmetic import add_scaled, matrix_shape, product
from ..core.options import Count, Epsilon, Fraction, Whole
from ..core.qr import orthonormal
from .adam import adam


class TSOAP(VOptimizer):
    """w ← (1 − αλ)(w − α·P·Adam(PᵀgQ)·Qᵀ);  L ← βL + (1−β)ggᵀ;  R ← βR + (1−β)gᵀg.

    P and Q are the eigenvectors of L and R, refined by a power iteration every `refresh_every`
    steps. The first step only finds them, and moves nothing. β is `shampoo_beta`, or else β₂.
    Biases, and axes longer than `max_side`, are not rotated. Vyas et al., arXiv:2409.11321.

    >>> w = np.zeros((1, 2))
    >>> optimizer = TSOAP({"w": w}, learning_rate=0.1, weight_decay=0.0, epsilon=1e-7)
    >>> for _ in range(2):
    ...     optimizer.Step({"w": [[3.0, 4.0]]})
    >>> w.round(6)  # g lies along an eigenvector, so the step is 0.1·g/‖g‖.
    array([[-0.06, -0.08]])
    """

    learning_rate: float = 0.003
    weight_decay: float = 0.01
    beta1: Fraction = 0.95
    beta2: Fraction = 0.95
    shampoo_beta: Fraction | None = None
    epsilon: Epsilon = 1e-8
    refresh_every: Count = 10
    max_side: Whole = 2048

    slots = ("m", "v", "left", "right", "left_basis", "right_basis")
    shaping_options = ("max_side",)

    def initial_state(self, array: np.ndarray) -> dict[str, np.ndarray | None]:
        shape = matrix_shape(array) if array.ndim > 1 else array.shape
        state: dict[str, np.ndarray | None] = dict.fromkeys(self.slots)
        state["m"], state["v"] = np.zeros(shape, array.dtype), np.zeros(shape, array.dtype)
        for side, length in zip(("left", "right"), shape, strict=False):
            if array.ndim > 1 and length <= self.max_side:
                state[side] = np.zeros((length, length), array.dtype)
                state[f"{side}_basis"] = np.eye(length, dtype=array.dtype)
        return state

    def decay(self, weights: np.ndarray, weight_decay: float) -> None:
        """The hook decays, after its step."""

    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        g, t = gradients.reshape(state.m.shape), self.global_step - 1
        if t:
            step = np.zeros_like(state.m)
            adam(
                step, _rotated(g, state), state.m, state.v, None,
                self.rate, t, self.beta1, self.beta2, self.epsilon, 0, 0, 0,
            )  # fmt: skip
            kept = 1 - self.rate * self.parameter.weight_decay
            add_scaled(weights, _restored(step, state).reshape(weights.shape), kept, kept)
        beta = self.beta2 if self.shampoo_beta is None else self.shampoo_beta
        for covariance, x in (state.left, g), (state.right, g.T):
            if covariance is not None:
                add_scaled(covariance, product(x, x.T), beta, 1 - beta)
        if t % self.refresh_every == 0:
            with one_pool():
                _refresh(state, first=t == 0)

    UpdateBiases = UpdateWeights


def _rotated(x: np.ndarray, state: State) -> np.ndarray:
    x = x if state.left is None else product(state.left_basis.T, x)
    return x if state.right is None else product(x, state.right_basis)


def _restored(x: np.ndarray, state: State) -> np.ndarray:
    x = x if state.left is None else product(state.left_basis, x)
    return x if state.right is None else product(x, state.right_basis.T)


def _refresh(state: State, first: bool) -> None:
    """Renew both bases, largest eigenvalue first, and carry m and v over to them."""
    m = _restored(state.m, state)
    sides = (state.left, state.left_basis), (state.right, state.right_basis)
    for axis, (covariance, basis) in enumerate(sides):
        if covariance is None:
            continue
        if first:
            basis[...] = np.linalg.eigh(covariance).eigenvectors[:, ::-1]
        else:
            stretched = product(covariance, basis)
            order = np.argsort(-np.einsum("ij,ij->j", basis, stretched), kind="stable")
            state.v = state.v.take(order, axis)
            basis[...] = orthonormal(stretched.take(order, 1))
    state.m = _rotated(m, state)
