"""The arrays that an optimizer changes, each with its state and its own settings."""

import fnmatch
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np

from .options import Allowed, NonNegative, checked, epsilons, unknown


def _all_are(kind: type, items: Any) -> bool:
    return isinstance(items, Collection) and all(isinstance(item, kind) for item in items)


def _are_overrides(value: Any) -> bool:
    return isinstance(value, Mapping) and _all_are(str, value) and _all_are(Mapping, value.values())


Role = Literal["weight", "bias", "gain", "embedding"]
Patterns = Annotated[
    str | Sequence[str],
    Allowed("a name or a list of names", lambda x: isinstance(x, Sequence) and _all_are(str, x)),
]
Overrides = Annotated[
    Mapping[str, Mapping[str, float]], Allowed('like {"w": {"rate_scale": 0.1}}', _are_overrides)
]


class State:
    """Named arrays that last from step to step. Assigning to one stores a copy, in its dtype."""

    __slots__ = ("__dict__", "_rebound")

    def __init__(self, /, **slots: np.ndarray | None) -> None:
        object.__setattr__(self, "__dict__", slots)
        report_rebinding(self, [])

    def __reduce__(self) -> tuple[Any, ...]:
        return State, (), vars(self)

    def __setattr__(self, slot: str, value: Any) -> None:
        slots = vars(self)
        if slot not in slots:
            raise AttributeError(unknown("slot", slot, slots) + " State is declared in `slots`.")
        current = slots[slot]
        if value is current or current is None:
            return
        if np.shape(value) != current.shape:
            raise ValueError(
                f"state.{slot} has shape {current.shape}, not {np.shape(value)}. "
                "Override initial_state() to give a slot another shape."
            )
        # The copy matters: `state.previous = gradients` must not follow the caller's buffer.
        slots[slot] = np.array(value, dtype=current.dtype, order="C")
        self._rebound[:] = [slot]

    def __repr__(self) -> str:
        return f"State({', '.join(vars(self))})"

    if TYPE_CHECKING:

        def __getattr__(self, slot: str) -> Any: ...


def report_rebinding(state: State, news: list[str]) -> None:
    """Have `state` put a slot's name in `news` when that gets a new array, at a new address."""
    object.__setattr__(state, "_rebound", news)


def arrays_of(state: State) -> dict[str, np.ndarray]:
    """The slots that are in use."""
    return {slot: array for slot, array in vars(state).items() if array is not None}


@dataclass(slots=True)
class Clock:
    """A count of steps that many parameters share, so that a step need not visit each."""

    steps: int = 0


@dataclass(eq=False, slots=True)
class Parameter:
    """One named array. `gradient` is read-only, and has been checked, clipped and given `l2`.

    `role` is "weight" for two or more axes and "bias" for fewer, unless it is given. Only a
    "weight" goes to `UpdateWeights`. `output_axis` is the axis of a layer's outputs: -1 in a
    `DeepNet`, 0 in torch, and None where nobody has said.
    """

    name: str
    array: np.ndarray
    role: Role | None = None
    output_axis: int | None = None
    state: State = field(default_factory=State)
    rate_scale: float = 1.0
    l2: float = 0.0
    weight_decay: float = 0.0
    clock: Clock = field(default_factory=Clock)
    steps_missed: int = 0
    gradient: Any = field(default=None, init=False)
    is_bias: bool = field(init=False)

    def __post_init__(self) -> None:
        self.role = checked("role", Role | None, self.role)
        self.role = self.role or ("bias" if np.ndim(self.array) < 2 else "weight")
        self.is_bias = self.role != "weight"

    @property
    def step(self) -> int:
        """The updates that this array has had, with the one under way."""
        return self.clock.steps - self.steps_missed

    def follow(self, clock: Clock, step: int) -> None:
        """Go on from `step`, as `clock` does."""
        self.clock, self.steps_missed = clock, clock.steps - step

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy leaves out the last step's gradient."""
        return Parameter, tuple(getattr(self, each.name) for each in fields(self) if each.init)


def of_net(net: Any) -> list[Parameter]:
    return [Parameter(name, array, output_axis=-1) for name, array in net.parameters.items()]


def collect(given: Any) -> list[Parameter]:
    """New `Parameter`s from named arrays or `Parameter`s, which can each be updated in place."""
    if isinstance(given, Mapping):
        given = [Parameter(name, array) for name, array in given.items()]
    arrays = {each.name: each.array for each in given} if _all_are(Parameter, given) else None
    if not arrays:
        raise TypeError('an optimizer takes a net, or named arrays such as {"w": w, "b": b}')
    for name, array in arrays.items():
        if not isinstance(name, str):
            raise TypeError(f"parameter names must be strings, not {name!r}")
        if not isinstance(array, np.ndarray):
            raise TypeError(f"{name!r} must be a NumPy array, to be changed in place")
        if array.dtype not in (np.float32, np.float64):
            raise TypeError(
                f"{name!r} is {array.dtype}, in which small steps and epsilon vanish. "
                "Use float32 or float64."
            )
        refuse_read_only(name, array)
    if len(arrays) < len(given):
        raise ValueError("two parameters have the same name")
    _refuse_overlap(arrays)
    return [Parameter(p.name, np.asarray(p.array), p.role, p.output_axis) for p in given]


def refuse_read_only(name: str, array: np.ndarray) -> None:
    if not array.flags.writeable:
        raise ValueError(f"{name!r} is read-only, so it cannot be updated")


def _refuse_overlap(arrays: Mapping[str, np.ndarray]) -> None:
    bounds = sorted((np.lib.array_utils.byte_bounds(a), name) for name, a in arrays.items())
    reaching: list[tuple[int, str]] = []
    for (start, end), name in bounds:
        reaching = [(stop, other) for stop, other in reaching if stop > start]
        for _, other in reaching:
            if np.shares_memory(arrays[name], arrays[other]):
                raise ValueError(f"{other!r} and {name!r} share memory, which would move twice")
        reaching.append((end, name))


def refuse_vanishing_epsilon(
    cls: type, options: Mapping[str, Any], parameters: list[Parameter]
) -> None:
    narrowest = min((each.array.dtype for each in parameters), key=lambda dtype: dtype.itemsize)
    for name in epsilons(cls):
        if (options[name] or 1) < np.finfo(narrowest).tiny:
            raise ValueError(f"{name}={options[name]} would vanish in {narrowest}")


def matching(patterns: str | Iterable[str], names: Mapping[str, Any]) -> set[str]:
    """The names that equal or match any of the patterns, such as "dense1.*"."""
    found = set()
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        matches = {pattern} if pattern in names else set()
        if not set(pattern).isdisjoint("*?["):
            matches.update(name for name in names if fnmatch.fnmatchcase(name, pattern))
        if not matches:
            raise ValueError(unknown("parameter", pattern, names))
        found.update(matches)
    return found


def settings_by_name(
    parameters: Iterable[Parameter], options: Mapping[str, Any], decay_of: Callable[..., float]
) -> dict[str, Any]:
    """Each parameter's `rate_scale`, `l2` and `weight_decay`. Later overrides win."""
    settings = {}
    for each in parameters:
        decays = options["decay_biases"] or each.role not in ("bias", "gain")
        settings[each.name] = {
            "rate_scale": 1.0,
            "l2": options["l2"] if decays else 0.0,
            "weight_decay": decay_of(each, options) if decays else 0.0,
        }
    for pattern, changes in (options["overrides"] or {}).items():
        for name in matching(pattern, settings):
            for key, value in changes.items():
                if key not in settings[name]:
                    raise ValueError(unknown("override", key, settings[name]))
                settings[name][key] = checked(f"{key} of {pattern!r}", NonNegative, value)
    return settings
