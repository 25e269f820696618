"""What every schedule is. `optim/schedules.py` has the shapes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from inspect import isclass
from typing import Annotated

from .options import Allowed, checked, declared

AnySchedule = Annotated[
    Callable[[int], float],
    Allowed("a schedule or a function of the step", lambda x: callable(x) and not isclass(x)),
]


@dataclass
class Schedule(ABC):
    """The base of the built-in schedules. `a * b` multiplies two of them."""

    def __init_subclass__(cls, pure: bool = False) -> None:
        """`pure` says that a call changes nothing, so rates can be worked out ahead of time."""
        cls._is_pure = pure

    def __post_init__(self) -> None:
        kinds = declared(type(self))
        for name in (each.name for each in fields(self) if each.init):
            label = f"{type(self).__name__}'s {name}"
            setattr(self, name, checked(label, kinds[name], getattr(self, name)))

    @abstractmethod
    def __call__(self, step: int) -> float: ...

    def observe(self, step: int, loss: float) -> None:
        """Hear the loss after `step` steps. `train` calls this at the end of each epoch."""
        for part in vars(self).values():
            tell(part, step, loss)

    def __mul__(self, other: AnySchedule) -> Product:
        return Product(self, other)

    __rmul__ = __mul__


def is_pure(schedule: object) -> bool:
    """Whether a schedule and all its parts have declared themselves pure."""
    if not (isinstance(schedule, Schedule) and schedule._is_pure):
        return False
    return all(map(is_pure, filter(callable, vars(schedule).values())))


def tell(schedule: object, step: int, loss: float) -> None:
    """Pass a loss to a schedule, unless it is a plain function."""
    if isinstance(schedule, Schedule):
        schedule.observe(step, loss)


@dataclass
class Product(Schedule, pure=True):
    """Two schedules multiplied."""

    left: AnySchedule
    right: AnySchedule

    def __call__(self, step: int) -> float:
        return self.left(step) * self.right(step)
