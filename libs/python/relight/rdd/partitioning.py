"""Transformations that join, split or pair up whole partitions."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from relight import _native
from relight._native import portable_hash
from relight._plan import Node, Parent
from relight._splitting import reads_all
from relight._types import Call, K, PartitionFunc, T, U, V
from relight.rdd import mapping
from relight.rdd import shuffle as shuffling
from relight.rdd.base import BaseRDD
from relight.rdd.spark_random import first_choice

#: repartition sends this many consecutive records to one partition, and then moves to the next.
_ROUND_ROBIN_BATCH = 10
_MAX_BLOCK_RECORDS = 1 << 16


def _planned(
    plan: _native.Plan, first: BaseRDD[Any], rdds: Sequence[BaseRDD[Any]], read: Call | None = None
) -> BaseRDD[Any]:
    """The RDD that `plan` makes of `rdds`, with the class and the context of `first`."""
    parents = [Parent(rdds[e.parent]._node(), e.mapping, e.argument) for e in plan.edges]
    result = type(first)(Node(plan.partitions, parents, read=read), first.ctx)
    if plan.partitioner_of is not None:
        result.partitioner = rdds[plan.partitioner_of].partitioner
    return result


def union_all(rdds: Sequence[BaseRDD[T]]) -> BaseRDD[T]:
    first = rdds[0]
    filled = [rdd for rdd in rdds if rdd.getNumPartitions() > 0]
    result = _planned(_native.plan_union(shuffling.plan_inputs(filled)), first, filled)
    result._batch = first._batch if all(rdd._batch == first._batch for rdd in rdds) else 0
    return result


def union(self: BaseRDD[T], other: BaseRDD[U]) -> BaseRDD[T | U]:
    """The partitions of both. If they share a partitioner, those of the same index become one."""
    return union_all([self, other])


def add(self: BaseRDD[T], other: BaseRDD[U]) -> BaseRDD[T | U]:
    if not isinstance(other, BaseRDD):
        raise TypeError(f"an RDD can be added only to an RDD, not to {type(other).__name__}")
    return union(self, other)


@reads_all
def _round_robin(
    count: int, batch: int, index: int, records: Iterable[T]
) -> Iterator[tuple[int, T]]:
    turns = itertools.count(first_choice(index, count) + 1)
    targets = itertools.chain.from_iterable(itertools.repeat(t % count, batch) for t in turns)
    return zip(targets, records, strict=False)


def repartition(self: BaseRDD[T], numPartitions: int) -> BaseRDD[T]:
    """Shuffles the records evenly into this many partitions, ten at a time."""
    batch = min(_ROUND_ROBIN_BATCH, self.ctx._batch_size or _ROUND_ROBIN_BATCH)
    keyed = self._then(_round_robin, numPartitions, batch, indexed=True)
    result: BaseRDD[T] = mapping.values(partition_by(keyed, numPartitions))
    result._batch = batch
    return result


def coalesce(self: BaseRDD[T], numPartitions: int, shuffle: bool = False) -> BaseRDD[T]:
    """Joins neighbouring partitions, down to this many. With `shuffle`, it is repartition."""
    if shuffle:
        return repartition(self, numPartitions)
    result = _planned(_native.plan_coalesce(self.getNumPartitions(), numPartitions), self, [self])
    result._batch = self._batch
    return result


def partition_by(
    self: BaseRDD[tuple[K, V]],
    numPartitions: int | None,
    partitionFunc: PartitionFunc = portable_hash,
) -> BaseRDD[tuple[K, V]]:
    """Moves each pair to partition `partitionFunc(key) % numPartitions`."""
    partitioner = shuffling.choose_partitioner([self], numPartitions, partitionFunc)
    if self.partitioner == partitioner:
        return self
    return shuffling.entries(self, partitioner, shuffling.UNCOMBINED)


def blocks(records: Iterable[T], size: int) -> Iterator[list[T]]:
    """Cuts the records into lists of `size`. If that is zero, their sizes are 1, 2, 4 and so on."""
    rest, wanted = iter(records), size or 1
    while block := list(itertools.islice(rest, wanted)):
        yield block
        wanted = size or min(2 * wanted, _MAX_BLOCK_RECORDS)


def _read_product(
    inputs: list[Iterable[Any]], partition: int, left_batch: int, right_batch: int
) -> Iterator[tuple[Any, Any]]:
    # PySpark pairs whole batches, which decides the order. If each left batch is one record, the
    # size of the right ones does not affect it.
    right = list(blocks(inputs[1], 0 if left_batch == 1 else right_batch))
    products = (itertools.product(a, b) for a in blocks(inputs[0], left_batch) for b in right)
    return itertools.chain.from_iterable(products)


def cartesian(self: BaseRDD[T], other: BaseRDD[U]) -> BaseRDD[tuple[T, U]]:
    """Every pair of a record of each. A task holds one partition of `other` in memory."""
    plan = _native.plan_cartesian(self.getNumPartitions(), other.getNumPartitions())
    result = _planned(plan, self, [self, other], (_read_product, (self._batch, other._batch)))
    result._batch = self._batch * other._batch
    return result


def _read_zipped(inputs: list[Iterable[Any]], partition: int) -> Iterator[tuple[Any, Any]]:
    return _native.zip_records(inputs[0], inputs[1], partition)


def zip_(self: BaseRDD[T], other: BaseRDD[U]) -> BaseRDD[tuple[T, U]]:
    """Pairs records by position. Both need as many partitions, and as many records in each."""
    if self.getNumPartitions() != other.getNumPartitions():
        raise ValueError(
            "Can only zip RDDs with the same number of partitions, not "
            f"{self.getNumPartitions()} and {other.getNumPartitions()}"
        )
    parents = [Parent(self._node()), Parent(other._node())]
    node = Node(self.getNumPartitions(), parents, read=(_read_zipped, ()))
    result: BaseRDD[Any] = type(self)(node, self.ctx)
    return result
