"""AdamW: Adam with decoupled weight decay switched on."""

from .adam import TAdam


class TAdamW(TAdam):
    """w ← (1 − αλ)w, and then a step of `TAdam`.  λ is `weight_decay`.

    Loshchilov and Hutter, arXiv:1711.05101.

    >>> import numpy as np
    >>> w = np.array([[1.0]])
    >>> TAdamW({"w": w}, learning_rate=0.1).Step({"w": [[50.0]]})
    >>> w.round(6)  # (1 − 0.1·0.01) − 0.1
    array([[0.899]])
    """

    weight_decay: float = 0.01

    presets = {
        library: {**TAdam.presets[library], "weight_decay": decay, "decay_biases": True}
        for library, decay in {"torch": 0.01, "optax": 0.0001, "keras": 0.004}.items()
    }
