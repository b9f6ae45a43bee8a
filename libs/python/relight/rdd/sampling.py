"""Random samples. A seed picks the records that it picks in PySpark."""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence

from relight import _native
from relight._types import K, T, V
from relight.rdd import actions
from relight.rdd.base import BaseRDD
from relight.rdd.spark_random import state_for

#: The probability that takeSample's first sample is too small, and has to be drawn again.
_SHORTFALL_RISK = 0.00005


def _or_random(seed: int | None) -> int:
    import random

    return random.randint(0, sys.maxsize) if seed is None else seed


def _between(low: float, high: float, seed: int, index: int, records: Iterable[T]) -> Iterator[T]:
    return _native.sample_between(low, high, state_for(seed, index), records)


def _repeated(mean: float, seed: int, index: int, records: Iterable[T]) -> Iterator[T]:
    return _native.sample_repeating(mean, state_for(seed, index), records)


def sample(
    self: BaseRDD[T], withReplacement: bool, fraction: float, seed: int | None = None
) -> BaseRDD[T]:
    """Takes each record with probability `fraction`, or with replacement so often on average."""
    if not fraction >= 0:
        raise ValueError(f"Fraction must be nonnegative, not {fraction}")
    if withReplacement:
        return self._then(_repeated, fraction, _or_random(seed), indexed=True, keep=True)
    return self._then(_between, 0.0, fraction, _or_random(seed), indexed=True, keep=True)


def _stratified(
    replace: bool, fractions: Mapping[K, float], seed: int, index: int, pairs: Iterable[tuple[K, V]]
) -> Iterator[tuple[K, V]]:
    return _native.sample_by_key(replace, fractions, state_for(seed, index), pairs)


def sample_by_key(
    self: BaseRDD[tuple[K, V]],
    withReplacement: bool,
    fractions: Mapping[K, float],
    seed: int | None = None,
) -> BaseRDD[tuple[K, V]]:
    """As sample, with a fraction for every key."""
    if not all(fraction >= 0 for fraction in fractions.values()):
        raise ValueError(f"Fractions must be nonnegative: {fractions}")
    arguments = bool(withReplacement), fractions, _or_random(seed)
    return self._then(_stratified, *arguments, indexed=True, keep=True)


def random_split(
    self: BaseRDD[T], weights: Sequence[float], seed: int | None = None
) -> list[BaseRDD[T]]:
    """An RDD for each weight, with about that share of the records; each record is in one."""
    total = float(sum(weights))
    if not all(weight >= 0 for weight in weights) or not total > 0:
        raise ValueError(f"Weights must be nonnegative, and their sum positive: {weights}")
    seed = _or_random(seed)
    cuts = itertools.accumulate((weight / total for weight in weights), initial=0.0)
    return [
        self._then(_between, low, high, seed, indexed=True, keep=True)
        for low, high in itertools.pairwise(cuts)
    ]


def _oversampled_fraction(wanted: int, total: int, replace: bool) -> float:
    """A fraction whose sample almost certainly has at least `wanted` records."""
    share = wanted / total
    if replace:
        return share + (9 if wanted < 12 else 5) * math.sqrt(share / total)
    margin = -math.log(_SHORTFALL_RISK) / total
    return min(1, share + margin + math.sqrt(margin * margin + 2 * margin * share))


def take_sample(
    self: BaseRDD[T], withReplacement: bool, num: int, seed: int | None = None
) -> list[T]:
    """Exactly `num` records in random order; without replacement, at most all of them."""
    import random

    if num < 0:
        raise ValueError("Sample size cannot be negative")
    if num > sys.maxsize // 2:
        raise ValueError(f"Sample size cannot be greater than {sys.maxsize // 2}")
    total = actions.count(self) if num > 0 else 0
    if total == 0:
        return []
    generator = random.Random(seed)
    if not withReplacement and num >= total:
        records = actions.collect(self)
    else:
        fraction = _oversampled_fraction(num, total, withReplacement)
        while len(records := actions.collect(sample(self, withReplacement, fraction, seed))) < num:
            seed = generator.randint(0, sys.maxsize)
    generator.shuffle(records)
    return records[:num]
