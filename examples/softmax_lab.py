"""SGD, momentum, RMSProp and Adam on a linear softmax: `python softmax_lab.py [mnist|cifar10]`."""

import sys

from voptim.lab import compare
from voptim.lab.experiments import numbered_folder

data = sys.argv[1] if len(sys.argv) > 1 else "mnist-sample"
results = compare(
    data,
    ["sgd", "momentum", "rmsprop", "adam"],
    learning_rate=0.001,
    epochs=20,
    batch_size=128 if data == "cifar10" else 64,
    out=numbered_folder("lab", resume=False),
)
print(results)
print("The plots are in", results.folder)
