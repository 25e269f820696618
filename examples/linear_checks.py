"""Two checks for any optimizer: learn Y = X·K, then recover K by feeding the net the identity."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from voptim.data import linear_problem
from voptim.nets import DeepNet, train
from voptim.optim import TSGD, TAdam, TMomentum, TRMSProp
from voptim.optim.schedules import Cosine

OPTIMIZERS = {
    "SGD": TSGD,
    "SGD with momentum": partial(TSGD, momentum=0.9),
    "Momentum": TMomentum,
    "RMSProp": TRMSProp,
    "Adam": TAdam,
}
problem = linear_problem(rows=256, features=32, outputs=1)
figure = Figure(figsize=(14, 5.5), layout="constrained")
columns = figure.subplots(2, len(OPTIMIZERS), sharey="row").T

for (name, make), (curves, errors) in zip(OPTIMIZERS.items(), columns, strict=True):
    net = DeepNet([32, 32, 32, 1], activation="identity", loss="mse")
    optimizer = make(net, schedule=Cosine(steps=200 * 8))
    test = problem.x_test, problem.y_test
    history = train(
        net, optimizer, problem.x_train, problem.y_train, epochs=200, batch_size=32, test=test
    )
    error = np.abs(net.forward(np.eye(32)) - problem.k)
    final = history["test_loss"][-1]
    print(f"{name:18} test error {final:.1e}   mean |net(I) - K| {error.mean():.1e}")

    curves.semilogy(history["train_loss"], label="training")
    curves.semilogy(history["test_loss"], "--", label="test")
    curves.set(title=name, xlabel="epoch")
    errors.semilogy(error, "o", markersize=3)
    errors.set(xlabel="element of K")

columns[0][0].set(ylabel="mean squared error")
columns[0][0].legend()
columns[0][1].set(ylabel="|net(I) − K|")
figure.savefig("linear_checks.png")
