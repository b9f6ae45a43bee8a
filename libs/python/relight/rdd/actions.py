"""Actions: each runs a job, and brings its result to the driver."""

from __future__ import annotations

import functools
import heapq
import itertools
import math
import operator
import sys
import warnings
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from relight import _native
from relight._jobs import Job
from relight._plan import Node
from relight._splitting import reads_all
from relight._types import K, T, U, V
from relight._user_functions import calls, first_argument
from relight.errors import no_stop_iteration
from relight.rdd import keyed, mapping, shuffle
from relight.rdd.base import BaseRDD


def collect(self: BaseRDD[T]) -> list[T]:
    """All the records, in order."""
    return self.ctx._jobs.run(self._result())


def collect_with_job_group(
    self: BaseRDD[T], groupId: str, description: str, interruptOnCancel: bool = False
) -> list[T]:
    """Deprecated: call setJobGroup and then collect."""
    warnings.warn("use setJobGroup, and InheritableThread for threads", FutureWarning, 2)
    self.ctx.setJobGroup(groupId, description, interruptOnCancel)
    return collect(self)


def collect_as_map(self: BaseRDD[tuple[K, V]]) -> dict[K, V]:
    with no_stop_iteration:
        return dict(self.ctx._jobs.stream(self._result()))


def to_local_iterator(self: BaseRDD[T], prefetchPartitions: bool = False) -> Iterator[T]:
    """Runs a job for each partition in turn, so the driver holds one; with prefetching, two."""
    jobs = self.ctx._jobs
    self._node()

    def records() -> Iterator[T]:
        if self._ends_barrier_stage():
            yield from jobs.run(self._result(), None)
            return
        unsubmitted = iter(range(self.getNumPartitions()))
        running: deque[Job] = deque()

        def submit_next() -> None:
            running.extend(
                jobs.submit(self._result(), [p]) for p in itertools.islice(unsubmitted, 1)
            )

        try:
            for _ in range(self.getNumPartitions()):
                if not running:
                    submit_next()
                if prefetchPartitions:
                    submit_next()
                yield from jobs.wait(running.popleft())
        finally:
            for job in running:
                jobs.close(job)

    return records()


def _drain(records: Iterable[Any]) -> tuple[()]:
    deque(records, maxlen=0)
    return ()


@calls(first_argument("map"))
@reads_all
def _call_each(f: Callable[[T], object], records: Iterable[T]) -> tuple[()]:
    """Not a map step, which pieces could share: the order of its side effects would change."""
    return _drain(_native.map(f, records))


def foreach(self: BaseRDD[T], f: Callable[[T], object]) -> None:
    self._run(_call_each, f)


def _visit(f: Callable[[Iterable[T]], object], records: Iterable[T]) -> tuple[()]:
    result = f(records)
    return _drain(result if isinstance(result, Iterable) else ())


def foreach_partition(self: BaseRDD[T], f: Callable[[Iterable[T]], object]) -> None:
    """Calls `f` with an iterator over each partition. If it is a generator, that is run too."""
    self._run(_visit, f)


def count(self: BaseRDD[Any]) -> int:
    return sum(self._run(_native.count))


def _reduce_into(
    reduced: dict[K, V], pairs: BaseRDD[tuple[K, V]], func: Callable[[V, V], V]
) -> dict[K, V]:
    """Combines the values of each key in each partition, and then in the driver."""
    combined = pairs._then(shuffle.spool, shuffle.combined(None, func))
    _native.merge_chunks(combined._run(_as_chunks), func, reduced)
    return reduced


def _as_chunks(entries: Iterable[Any]) -> Iterator[bytes]:
    return _native.chunks_of_entries(entries)


@reads_all
def _count_each(records: Iterable[K]) -> Iterable[tuple[K, int]]:
    """As in PySpark, a task counts one object as one key even if it is NaN."""
    return _native.map_partition(Counter, iter(records)).items()  # type: ignore[no-any-return]


def count_by_value(self: BaseRDD[K]) -> dict[K, int]:
    return _reduce_into(defaultdict(int), self._then(_count_each), operator.add)


def count_by_key(self: BaseRDD[tuple[K, V]]) -> dict[K, int]:
    return count_by_value(mapping.keys(self))


@calls(first_argument("fold"))
@reads_all
def reduce_any(f: Callable[[T, T], T], records: Iterable[T]) -> Iterator[T]:
    """Yields the reduction of the records, or nothing if there are none."""
    rest = iter(records)
    for first in rest:
        yield _native.fold(f, first, rest)


def require_any(partials: list[T], method: str) -> list[T]:
    if not partials:
        raise ValueError(f"Can not {method}() empty RDD")
    return partials


def reduce(self: BaseRDD[T], f: Callable[[T, T], T]) -> T:
    """Folds the records with an associative function: within partitions, then across them."""
    partials: list[T] = self._run(reduce_any, f)
    with no_stop_iteration:
        return functools.reduce(f, require_any(partials, "reduce"))


@calls(lambda _, f: [("fold", f)])
@reads_all
def _fold(zero: U, f: Callable[[U, T], U], records: Iterable[T]) -> Iterator[U]:
    yield _native.fold(f, zero, records)


def aggregate(
    self: BaseRDD[T], zeroValue: U, seqOp: Callable[[U, T], U], combOp: Callable[[U, U], U]
) -> U:
    """Folds each partition with `seqOp`, and the results with `combOp`, all from `zeroValue`."""
    with no_stop_iteration:
        return functools.reduce(combOp, self._run(_fold, zeroValue, seqOp), zeroValue)


def fold(self: BaseRDD[T], zeroValue: T, op: Callable[[T, T], T]) -> T:
    """As reduce, starting from `zeroValue` in each partition and once more across them."""
    return aggregate(self, zeroValue, op, op)


def _to_branch(branches: int, index: int, partials: Iterable[U]) -> Iterator[tuple[int, U]]:
    return ((index % branches, partial) for partial in partials)


def _merge_in_tree(partials: BaseRDD[U], f: Callable[[U, U], U], depth: int) -> BaseRDD[U]:
    """Merges partial results in the cluster, in rounds, until the driver can take the rest."""
    width: float = partials.getNumPartitions()
    fan_in = _native.tree_fan_in(partials.getNumPartitions(), depth)
    while width > fan_in + width / fan_in:
        width /= fan_in
        branches = partials._then(_to_branch, int(width), indexed=True)
        partials = mapping.values(keyed.reduce_by_key(branches, f, int(width)))
    return partials


def tree_reduce(self: BaseRDD[T], f: Callable[[T, T], T], depth: int = 2) -> T:
    """As reduce, in a tree of about `depth` levels."""
    partials: BaseRDD[T] = self._then(reduce_any, f)
    return reduce(_merge_in_tree(partials, f, depth), f)


def tree_aggregate(
    self: BaseRDD[T],
    zeroValue: U,
    seqOp: Callable[[U, T], U],
    combOp: Callable[[U, U], U],
    depth: int = 2,
) -> U:
    """As aggregate, in a tree of about `depth` levels."""
    partials = _merge_in_tree(self._then(_fold, zeroValue, seqOp), combOp, depth)
    return reduce(partials, combOp) if self.getNumPartitions() > 0 else zeroValue


def reduce_by_key_locally(self: BaseRDD[tuple[K, V]], func: Callable[[V, V], V]) -> dict[K, V]:
    """As reduceByKey, with the driver in place of the shuffle."""
    return _reduce_into({}, self, func)


def head(count: int, records: Iterable[T]) -> Iterator[T]:
    return itertools.islice(records, min(count, sys.maxsize))


def take(self: BaseRDD[T], num: int) -> list[T]:
    """The first `num` records. It reads one partition, then as many more as seem needed."""
    records: list[T] = []
    done, total = 0, self.getNumPartitions()
    while len(records) < num and done < total:
        # PySpark tries more partitions than Scala, which C++ follows; accumulators show how many.
        expected = int(1.5 * num * done / len(records)) - done if records else 4 * done
        end = min(total, done + max(1, min(expected, 4 * done)))
        if done == 0 and self._ends_barrier_stage():
            end = total
        records += self._run(head, math.ceil(num) - len(records), partitions=range(done, end))
        done = end
    return records[: max(num, 0)]


def first(self: BaseRDD[T]) -> T:
    if records := take(self, 1):
        return records[0]
    raise ValueError("RDD is empty")


def is_empty(self: BaseRDD[Any]) -> bool:
    return not take(self._then(_native.in_any_order), 1)


def top(self: BaseRDD[T], num: int, key: Callable[[T], Any] | None = None) -> list[T]:
    """The `num` largest records, from the largest down."""
    largest = functools.partial(heapq.nlargest, num, key=key)
    with no_stop_iteration:
        return largest(self._run(_native.map_partition, largest))


def take_ordered(self: BaseRDD[T], num: int, key: Callable[[T], Any] | None = None) -> list[T]:
    """The `num` smallest records, from the smallest up."""
    if num < 0:
        raise ValueError(f"top N cannot be negative, and is {num}")
    smallest = functools.partial(heapq.nsmallest, num, key=key)
    with no_stop_iteration:
        return smallest(self._run(_native.map_partition, smallest)) if num > 0 else []


def _values_of(wanted: K, pairs: Iterable[tuple[K, V]]) -> Iterator[V]:
    return (pair[1] for pair in pairs if pair[0] == wanted)


def _partition_of(partitioner: Callable[[K], int], key: K, no_records: object) -> list[int]:
    return [partitioner(key)]


def lookup(self: BaseRDD[tuple[K, V]], key: K) -> list[V]:
    """The values of one key. With a partitioner, only its partition is read."""
    home = None
    if self.partitioner:  # A worker is asked which, since the driver's strings hash differently.
        home = type(self)(Node(1), self.ctx)._run(_partition_of, self.partitioner, key)
    return self._run(_values_of, key, partitions=home)
