"""What the cases of pyspark_operations.py are made of."""

import math
from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

from pyspark import RDD

second = itemgetter(1)


class Case(NamedTuple):
    """The parameters of both functions name members of Data. Only `run` is timed."""

    run: Callable[..., Any]
    expected: Callable[..., Any]
    #: Turns what `run` returned into what is compared.
    answer: Callable[[Any], Any] = lambda result: result


class Near(NamedTuple):
    value: float
    relative: float = 1e-6

    def __eq__(self, other: Any) -> bool:
        return math.isclose(self.value, other, rel_tol=self.relative)


def checksum(rdd: RDD[Any], weigh: Callable[[Any], int] = second) -> int:
    """The job that ends a transformation."""
    return rdd.mapPartitions(lambda records: [sum(map(weigh, records))]).sum()


def total(total: int) -> int:
    return total


def records(records: int) -> int:
    return records
