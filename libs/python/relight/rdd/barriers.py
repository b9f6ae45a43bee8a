"""Barrier stages, whose tasks start together and can wait for each other."""

from collections.abc import Callable, Iterable
from typing import Any, Generic

from relight._types import T, U
from relight.rdd import mapping
from relight.rdd.base import BaseRDD


class RDDBarrier(Generic[T]):
    """Its operations run in a barrier stage. All its tasks run again if one fails."""

    def __init__(self, rdd: BaseRDD[T]) -> None:
        self.rdd = rdd

    def mapPartitions(
        self, f: Callable[[Iterable[T]], Iterable[U]], preservesPartitioning: bool = False
    ) -> Any:
        """As RDD.mapPartitions. `f` may call BarrierTaskContext.get()."""
        return in_barrier_stage(mapping.map_partitions(self.rdd, f, preservesPartitioning))

    def mapPartitionsWithIndex(
        self, f: Callable[[int, Iterable[T]], Iterable[U]], preservesPartitioning: bool = False
    ) -> Any:
        return in_barrier_stage(
            mapping.map_partitions_with_index(self.rdd, f, preservesPartitioning)
        )


def in_barrier_stage(rdd: BaseRDD[U]) -> BaseRDD[U]:
    """Marks the step that has just made `rdd`."""
    rdd._barrier = True
    return rdd


def barrier(self: BaseRDD[T]) -> RDDBarrier[T]:
    """Has the stage of the next mapPartitions launch all its tasks together."""
    return RDDBarrier(self)
