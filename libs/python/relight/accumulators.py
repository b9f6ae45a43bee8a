"""Variables that tasks add to and the driver reads."""

import copy
from typing import Any, Generic, Self

from relight import _pickling
from relight._types import T


class AccumulatorParam(Generic[T]):
    """Says how to add up values of a type."""

    def zero(self, value: T) -> T:
        """A new neutral element, of the same shape as `value`."""
        raise NotImplementedError

    def addInPlace(self, value1: T, value2: T) -> T:
        """The sum of both; it may change and return `value1`."""
        raise NotImplementedError


class AddingAccumulatorParam(AccumulatorParam[T]):
    """Adds with `+=`."""

    def __init__(self, zero_value: T) -> None:
        self.zero_value = zero_value

    def zero(self, value: T) -> T:
        return self.zero_value

    def addInPlace(self, value1: Any, value2: Any) -> Any:
        value1 += value2
        return value1


INT_ACCUMULATOR_PARAM = AddingAccumulatorParam(0)
FLOAT_ACCUMULATOR_PARAM = AddingAccumulatorParam(0.0)
COMPLEX_ACCUMULATOR_PARAM = AddingAccumulatorParam(0j)


def default_param(value: object) -> AccumulatorParam[Any]:
    if isinstance(value, int):
        return INT_ACCUMULATOR_PARAM
    if isinstance(value, float):
        return FLOAT_ACCUMULATOR_PARAM
    if isinstance(value, complex):
        return COMPLEX_ACCUMULATOR_PARAM
    raise TypeError(f"an accumulator of {type(value).__name__} needs an AccumulatorParam")


class Accumulator(Generic[T]):
    """Made by SparkContext.accumulator. What a partition adds counts once, despite retries."""

    def __init__(self, aid: int, value: T, accum_param: AccumulatorParam[T]) -> None:
        self.aid = aid
        self.accum_param = accum_param
        self._value = value
        #: Whether `add` has nothing to do but `+=`, since the change is already noted.
        self._only_adds = False

    def __reduce__(self) -> tuple[Any, ...]:
        return _InTask, (self.aid, self.accum_param.zero(self._value), self.accum_param)

    @property
    def value(self) -> T:
        """Only the driver may read or set it."""
        self._require_driver()
        return self._value

    @value.setter
    def value(self, value: T) -> None:
        self._require_driver()
        self._value = value

    def _require_driver(self) -> None:
        if isinstance(self, _InTask):
            raise RuntimeError("Accumulator.value cannot be accessed inside tasks; they only add")

    def add(self, term: T) -> None:
        if self._only_adds:
            self._value += term  # type: ignore[operator]
            return
        self._value = self.accum_param.addInPlace(self._value, term)
        # _InTask cannot override `add`: a pickled `accumulator.add` would still call this one.
        if isinstance(self, _InTask):
            _changed[self] = None
            self._only_adds = type(self.accum_param) is AddingAccumulatorParam

    def __iadd__(self, term: T) -> Self:
        self.add(term)
        return self

    def __str__(self) -> str:
        return str(self._value)

    def __repr__(self) -> str:
        return f"Accumulator<id={self.aid}, value={self._value}>"


class _InTask(Accumulator[T]):
    """A worker's copy, which holds what was added since it was last reported."""

    def __init__(self, aid: int, value: T, accum_param: AccumulatorParam[T]) -> None:
        # Copied, since a param's zero() may hand out one object that addInPlace() then changes.
        super().__init__(aid, copy.deepcopy(value), accum_param)
        self._zero = value


_changed: dict[_InTask[Any], None] = {}


def take_updates() -> list[tuple[int, bytes]]:
    """What this worker has added to each accumulator since the last call."""
    added = [(each, each._value) for each in _changed]
    _changed.clear()
    for each, _ in added:  # First, since pickling may fail.
        each._value, each._only_adds = copy.deepcopy(each._zero), False
    return [(each.aid, _pickling.dump_record(value)) for each, value in added]
