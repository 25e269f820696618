"""SAM: step along the gradient at the worst point nearby, and so towards flat minima."""

from collections.abc import Callable

from ..core import NonNegative, Parameter, add_scaled, assign, copy_of, total_norm
from .wrapper import Wrapper


class SAM(Wrapper):
    """The rule steps from w along the gradient at w + `radius`·g/‖g‖, with ‖g‖ over all arrays.

    A step takes two gradients of one batch, so it needs a closure. Foret et al., arXiv:2010.01412.

    >>> import numpy as np
    >>> from voptim.optim import TSGD
    >>> w = np.array([2.0])
    >>> optimizer = SAM(TSGD)({"w": w}, learning_rate=0.1, radius=1.0)
    >>> optimizer.Step(closure=lambda: (w @ w / 2, {"w": w}))
    >>> w  # 2 − 0.1·3
    array([1.7])
    """

    radius: NonNegative = 0.05

    def backup_for_step(self) -> Callable[[], None]:
        """The weights go home below, and the rule within undoes its own step if that fails."""
        return self.backup_without((), with_weights=False)

    def before_step(self, parameters: list[Parameter]) -> None:
        size = total_norm([each.gradient for each in parameters])
        reach = min(self.radius / size, 1e30) if size else 0.0  # Within float32's range.
        homes = [copy_of(each.array) for each in parameters]
        try:
            for each in parameters:
                add_scaled(each.array, each.gradient, 1.0, reach)
            _, gradients = self.evaluate()
        finally:
            for each, home in zip(parameters, homes, strict=True):
                assign(each.array, home)
        for each in parameters:
            each.gradient = gradients[each.name]
