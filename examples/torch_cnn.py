"""Train a PyTorch CNN with a rule written here, under one of torch's schedulers."""

import numpy as np
import torch
from torch import nn

from voptim.data import load
from voptim.optim import VOptimizer, as_torch, fused

EPOCHS, BATCH_SIZE = 2, 64


class TSignum(VOptimizer):
    momentum: float = 0.9
    slots = ("velocity",)

    @fused
    def UpdateWeights(self, weights, gradients, state):
        state.velocity *= self.momentum
        state.velocity += gradients
        weights -= self.rate * np.sign(state.velocity)

    UpdateBiases = UpdateWeights


def images(x, y):
    return torch.tensor(x, dtype=torch.float32).reshape(-1, 1, 28, 28), torch.tensor(y).long()


if __name__ == "__main__":
    torch.manual_seed(0)
    data = load("mnist-sample")
    (x, y), (x_test, y_test) = images(data.x_train, data.y_train), images(data.x_test, data.y_test)
    model = nn.Sequential(
        *(nn.Conv2d(1, 8, 5, stride=2), nn.ReLU()),
        *(nn.Conv2d(8, 16, 3, stride=2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(16 * 5 * 5, 10)),
    )
    batches = [rows for _ in range(EPOCHS) for rows in torch.randperm(len(x)).split(BATCH_SIZE)]

    optimizer = as_torch(TSignum)(model.parameters())
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.005, total_steps=len(batches))
    for rows in batches:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
        optimizer.step()
        scheduler.step()

    accuracy = (model(x_test).argmax(1) == y_test).float().mean()
    print(f"test accuracy: {accuracy:.1%}")
