"""Transformations that work on each partition by itself."""

from __future__ import annotations

import contextlib
import io
import itertools
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from relight import _native
from relight._table import Table
from relight._types import K, T, U, V
from relight.files import variables_for_bare_names
from relight.rdd import persistence
from relight.rdd.base import BaseRDD


def map_(self: BaseRDD[T], f: Callable[[T], U], preservesPartitioning: bool = False) -> BaseRDD[U]:
    return self._then(_native.map, f, keep=preservesPartitioning)


def flat_map(
    self: BaseRDD[T], f: Callable[[T], Iterable[U]], preservesPartitioning: bool = False
) -> BaseRDD[U]:
    """All the items that `f` gives for each record."""
    return self._then(_native.flat_map, f, keep=preservesPartitioning)


def filter_(self: BaseRDD[T], f: Callable[[T], object]) -> BaseRDD[T]:
    return self._then(_native.filter, f, keep=True)


def map_partitions(
    self: BaseRDD[T], f: Callable[[Iterable[T]], Iterable[U]], preservesPartitioning: bool = False
) -> BaseRDD[U]:
    """Calls `f` once for each partition, with an iterator over it."""
    return self._then(_native.map_partition, f, keep=preservesPartitioning)


def map_partitions_with_index(
    self: BaseRDD[T],
    f: Callable[[int, Iterable[T]], Iterable[U]],
    preservesPartitioning: bool = False,
) -> BaseRDD[U]:
    """As mapPartitions, with the partition's index first."""
    return self._then(_native.map_partition, f, indexed=True, keep=preservesPartitioning)


def map_partitions_with_split(
    self: BaseRDD[T],
    f: Callable[[int, Iterable[T]], Iterable[U]],
    preservesPartitioning: bool = False,
) -> BaseRDD[U]:
    """Deprecated: use mapPartitionsWithIndex."""
    warnings.warn("mapPartitionsWithSplit is now mapPartitionsWithIndex", FutureWarning, 2)
    return map_partitions_with_index(self, f, preservesPartitioning)


def _as_one_list(records: Iterable[T]) -> Iterator[list[T]]:
    yield list(records)


def glom(self: BaseRDD[T]) -> BaseRDD[list[T]]:
    """Each partition as one list."""
    return self._then(_native.map_partition, _as_one_list)


def key_by(self: BaseRDD[T], f: Callable[[T], K]) -> BaseRDD[tuple[K, T]]:
    return self._then(_native.key_by, f)


def keys(self: BaseRDD[tuple[K, V]]) -> BaseRDD[K]:
    return self._then(_native.pick, 0)


def values(self: BaseRDD[tuple[K, V]]) -> BaseRDD[V]:
    return self._then(_native.pick, 1)


def map_values(self: BaseRDD[tuple[K, V]], f: Callable[[V], U]) -> BaseRDD[tuple[K, U]]:
    """Keeps the keys, and so the partitioner."""
    return self._then(_native.map_values, f, keep=True)


def flat_map_values(
    self: BaseRDD[tuple[K, V]], f: Callable[[V], Iterable[U]]
) -> BaseRDD[tuple[K, U]]:
    """Pairs the key with each item that `f` gives for its value."""
    return self._then(_native.flat_map_values, f, keep=True)


def _number(starts: Any, stride: int, index: int, records: Iterable[T]) -> Iterator[tuple[T, int]]:
    return _native.number_records(starts[index], stride, records)


def _number_gang(starts: Any, index: int, records: Iterable[T]) -> Iterator[tuple[T, int]]:
    numbers = itertools.count(starts[index])
    yield from zip(records, numbers, strict=False)
    if next(numbers) != starts[index + 1]:
        raise RuntimeError(
            "the barrier stage ran again after zipWithIndex had counted it, and partition "
            f"{index} now has another size; call zipWithIndex again"
        )


def zip_with_index(self: BaseRDD[T]) -> BaseRDD[tuple[T, int]]:
    """Numbers the records in order, from 0. With several partitions, a job counts them first."""
    if self.getNumPartitions() <= 1:
        return self._then(_number, [0], 1, indexed=True)
    # Each job would run another gang, whose partitions might have other sizes.
    of_gang = self._ends_barrier_stage()
    counted = persistence.cache(self._then(iter)) if of_gang and not self.is_cached else self
    sizes = counted._run(_native.count)
    starts = Table(self.ctx, [0, *itertools.accumulate(sizes)], len(sizes))
    if of_gang:
        return counted._then(_number_gang, starts, indexed=True)
    return counted._then(_number, starts, 1, indexed=True)


def zip_with_unique_id(self: BaseRDD[T]) -> BaseRDD[tuple[T, int]]:
    """Partition k of n gives its records the ids k, k + n, k + 2n and so on. It runs no job."""
    count = self.getNumPartitions()
    return self._then(_number, range(count), count, indexed=True)


def _feed(records: Iterable[Any], pipe: IO[str], failures: list[BaseException]) -> None:
    with contextlib.suppress(BrokenPipeError), pipe:
        try:
            for record in records:
                line = str(record).rstrip("\n") + "\n"
                try:
                    pipe.write(line)
                except BrokenPipeError:
                    return  # The command has read all that it wants.
        except BaseException as error:
            failures.append(error)


def through_command(
    command: str, environment: dict[str, str], check: bool, records: Iterable[Any]
) -> Iterator[str]:
    import shlex
    from subprocess import PIPE, Popen

    failures: list[BaseException] = []
    environment = variables_for_bare_names() | environment
    child = Popen(shlex.split(command), env=environment, stdin=PIPE, stdout=PIPE)
    assert child.stdin and child.stdout
    feed, lines = (
        io.TextIOWrapper(end, "utf-8", newline="\n") for end in (child.stdin, child.stdout)
    )
    feeder = threading.Thread(target=_feed, args=(records, feed, failures))
    feeder.start()
    try:
        yield from map(str.rstrip, lines, itertools.repeat("\n"))
        child.wait()
    finally:
        lines.close()
        child.kill()
        child.wait()
        feeder.join()
    if failures:
        raise failures[0]
    if check and child.returncode != 0:
        raise RuntimeError(f"the command {command!r} exited with error code {child.returncode}")


def pipe(
    self: BaseRDD[Any], command: str, env: dict[str, str] | None = None, checkCode: bool = False
) -> BaseRDD[str]:
    """Runs `command` for each partition, with `env` as its whole environment and a line of input
    for each record, and gives its lines of output. Its exit status counts only with `checkCode`."""
    return self._then(through_command, command, env or {}, checkCode)
