"""Running statistics."""

import copy
import math
import sys
from collections.abc import Iterable
from typing import Any, Self


def _numpy_for(*values: Any) -> Any:
    """NumPy, if a value is one of its arrays, whose statistics are taken element by element."""
    numpy = sys.modules.get("numpy")
    return numpy if numpy and any(isinstance(v, numpy.ndarray) for v in values) else None


def _root(value: Any) -> Any:
    return (_numpy_for(value) or math).sqrt(value)


class StatCounter:
    """Count, mean, variance and range of some numbers, in one pass (Welford's method)."""

    def __init__(self, values: Iterable[float] | None = None) -> None:
        self.n = 0
        self.mu = 0.0
        self.m2 = 0.0  # The sum of squared distances from the mean.
        self.maxValue = -math.inf
        self.minValue = math.inf
        if values is not None:
            self._add_all(values)

    def _add_all(self, values: Iterable[float]) -> None:
        n, mu, m2 = self.n, self.mu, self.m2
        low, high = math.inf, -math.inf
        for value in values:
            distance = value - mu
            n += 1
            mu = mu + distance / n
            m2 = m2 + distance * (value - mu)
            if isinstance(mu, float) and mu == mu:
                if value < low:
                    low = value
                if value > high:
                    high = value
            else:  # There has been a NaN, or an array.
                self._cover(value, value)
        self.n, self.mu, self.m2 = n, mu, m2
        if low <= high:
            self._cover(low, high)

    def _cover(self, low: float, high: float) -> None:
        plain = type(low) in (int, float) and type(self.minValue) is float
        if not plain and (numpy := _numpy_for(low, self.minValue)):
            self.minValue = numpy.minimum(self.minValue, low)
            self.maxValue = numpy.maximum(self.maxValue, high)
            return
        if low < self.minValue or low != low:
            self.minValue = float(low)
        if high > self.maxValue or high != high:
            self.maxValue = float(high)

    def merge(self, value: float) -> Self:
        """Adds one number."""
        self._add_all((value,))
        return self

    def mergeStats(self, other: "StatCounter") -> Self:
        """Adds all the numbers of another counter."""
        if not isinstance(other, StatCounter):
            raise TypeError(f"mergeStats takes a StatCounter, not {type(other).__name__}")
        if self.n == 0:
            vars(self).update(vars(other))
        elif other.n > 0:
            n, distance = self.n + other.n, other.mu - self.mu
            self.m2 = self.m2 + (other.m2 + distance * distance * self.n * other.n / n)
            # Moving the larger side's mean loses the least precision.
            if other.n * 10 < self.n:
                self.mu = self.mu + distance * other.n / n
            elif self.n * 10 < other.n:
                self.mu = other.mu - distance * self.n / n
            else:
                self.mu = (self.mu * self.n + other.mu * other.n) / n
            self.n = n
            self._cover(other.minValue, other.maxValue)
        return self

    def copy(self) -> Self:
        return copy.deepcopy(self)

    def count(self) -> int:
        return self.n

    def mean(self) -> float:
        return self.mu

    def sum(self) -> float:
        return self.n * self.mu

    def min(self) -> float:
        return self.minValue

    def max(self) -> float:
        return self.maxValue

    def variance(self) -> float:
        return self.m2 / self.n if self.n > 0 else math.nan

    def sampleVariance(self) -> float:
        """Divides by N - 1 rather than N."""
        return self.m2 / (self.n - 1) if self.n > 1 else math.nan

    def stdev(self) -> float:
        return _root(self.variance())  # type: ignore[no-any-return]

    def sampleStdev(self) -> float:
        return _root(self.sampleVariance())  # type: ignore[no-any-return]

    def asDict(self, sample: bool = False) -> dict[str, float]:
        """As in PySpark, the default gives the *sample* variance, and `sample=True` the other."""
        return {
            "count": self.count(),
            "mean": self.mean(),
            "sum": self.sum(),
            "min": self.min(),
            "max": self.max(),
            "stdev": self.stdev() if sample else self.sampleStdev(),
            "variance": self.variance() if sample else self.sampleVariance(),
        }

    def __repr__(self) -> str:
        return (
            f"(count: {self.count()}, mean: {self.mean()}, stdev: {self.stdev()}, "
            f"max: {self.max()}, min: {self.min()})"
        )
