"""A script to stop at any moment and run again: it carries on from its checkpoint."""

from voptim.data import load
from voptim.nets import DeepNet, train
from voptim.optim import TAdamW
from voptim.optim.schedules import ReduceOnPlateau, WarmUp

data = load("mnist-sample", validation=0.1)
net = DeepNet([784, 256, 10], activation="relu", dropout=0.2)
optimizer = TAdamW(net, schedule=WarmUp(100, then=ReduceOnPlateau(patience=1)))
history = train(
    net,
    optimizer,
    data.x_train,
    data.y_train,
    epochs=30,
    validation=(data.x_validation, data.y_validation),
    patience=4,
    checkpoint="results/digits",
    resume=True,
)
print(f"best epoch {history.best_epoch}, test {net.evaluate(data.x_test, data.y_test)}")
