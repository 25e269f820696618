"""Fit a damped wave to noisy readings, with gradients from autograd (pip install autograd)."""

import autograd.numpy as np
from autograd import value_and_grad

from voptim.optim import TAdam, minimize

times = np.linspace(0, 4, 200)


def wave(p):
    return p["amplitude"] * np.exp(-p["damping"] * times) * np.cos(p["frequency"] * times)


truth = {"amplitude": 2.0, "damping": 0.5, "frequency": 3.0}
readings = wave(truth) + np.random.default_rng(0).normal(0, 0.05, len(times))


def misfit(p):
    return np.mean((wave(p) - readings) ** 2)


result = minimize(
    value_and_grad(misfit),
    {"amplitude": 1.0, "damping": 1.0, "frequency": 2.5},
    TAdam,
    jac=True,
    bounds={"damping": (0, None)},
    check_gradient=True,
    learning_rate=0.05,
)
print(f"After {result.nit} steps, {result.message}.")
for name, value in result.x.items():
    print(f"{name}: {value:.3f} (true value {truth[name]})")
