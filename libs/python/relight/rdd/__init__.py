"""The RDD class: a table of its operations, which are functions in the modules beside this one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Concatenate, ParamSpec

from relight._native import portable_hash
from relight._types import T, T_co, U
from relight._unsupported import stand_in
from relight.rdd import (
    actions,
    barriers,
    explaining,
    joins,
    keyed,
    mapping,
    partitioning,
    persistence,
    sampling,
    saving,
    sorting,
    statistics,
)
from relight.rdd.barriers import RDDBarrier
from relight.rdd.base import BaseRDD, Partitioner
from relight.rdd.statistics import BoundedFloat

__all__ = ["RDD", "BoundedFloat", "Partitioner", "PipelinedRDD", "RDDBarrier", "portable_hash"]

P = ParamSpec("P")


def _returning_rdd(
    operation: Callable[Concatenate[BaseRDD[T], P], BaseRDD[U]],
) -> Callable[Concatenate[RDD[T], P], RDD[U]]:
    """Tells type checkers that the result is an RDD: an operation returns its input's class."""
    return operation  # type: ignore[return-value]


def _returning_rdds(
    operation: Callable[Concatenate[BaseRDD[T], P], list[BaseRDD[U]]],
) -> Callable[Concatenate[RDD[T], P], list[RDD[U]]]:
    return operation  # type: ignore[return-value]


class RDD(BaseRDD[T_co]):
    """An immutable collection in partitions, computed when an action needs it."""

    map = _returning_rdd(mapping.map_)
    flatMap = _returning_rdd(mapping.flat_map)
    filter = _returning_rdd(mapping.filter_)
    mapPartitions = _returning_rdd(mapping.map_partitions)
    mapPartitionsWithIndex = _returning_rdd(mapping.map_partitions_with_index)
    mapPartitionsWithSplit = _returning_rdd(mapping.map_partitions_with_split)
    glom = _returning_rdd(mapping.glom)
    keyBy = _returning_rdd(mapping.key_by)
    keys = _returning_rdd(mapping.keys)
    values = _returning_rdd(mapping.values)
    mapValues = _returning_rdd(mapping.map_values)
    flatMapValues = _returning_rdd(mapping.flat_map_values)
    zipWithIndex = _returning_rdd(mapping.zip_with_index)
    zipWithUniqueId = _returning_rdd(mapping.zip_with_unique_id)
    pipe = _returning_rdd(mapping.pipe)
    barrier = barriers.barrier

    union = _returning_rdd(partitioning.union)
    __add__ = _returning_rdd(partitioning.add)
    coalesce = _returning_rdd(partitioning.coalesce)
    repartition = _returning_rdd(partitioning.repartition)
    partitionBy = _returning_rdd(partitioning.partition_by)
    cartesian = _returning_rdd(partitioning.cartesian)
    zip = _returning_rdd(partitioning.zip_)

    combineByKey = _returning_rdd(keyed.combine_by_key)
    reduceByKey = _returning_rdd(keyed.reduce_by_key)
    aggregateByKey = _returning_rdd(keyed.aggregate_by_key)
    foldByKey = _returning_rdd(keyed.fold_by_key)
    distinct = _returning_rdd(keyed.distinct)
    groupByKey = _returning_rdd(keyed.group_by_key)
    groupBy = _returning_rdd(keyed.group_by)

    cogroup = _returning_rdd(joins.cogroup)
    groupWith = _returning_rdd(joins.group_with)
    join = _returning_rdd(joins.join)
    leftOuterJoin = _returning_rdd(joins.left_outer_join)
    rightOuterJoin = _returning_rdd(joins.right_outer_join)
    fullOuterJoin = _returning_rdd(joins.full_outer_join)
    subtractByKey = _returning_rdd(joins.subtract_by_key)
    subtract = _returning_rdd(joins.subtract)
    intersection = _returning_rdd(joins.intersection)

    sortByKey = _returning_rdd(sorting.sort_by_key)
    sortBy = _returning_rdd(sorting.sort_by)
    repartitionAndSortWithinPartitions = _returning_rdd(
        sorting.repartition_and_sort_within_partitions
    )

    sample = _returning_rdd(sampling.sample)
    sampleByKey = _returning_rdd(sampling.sample_by_key)
    randomSplit = _returning_rdds(sampling.random_split)
    takeSample = sampling.take_sample

    collect = actions.collect
    collectWithJobGroup = actions.collect_with_job_group
    collectAsMap = actions.collect_as_map
    toLocalIterator = actions.to_local_iterator
    foreach = actions.foreach
    foreachPartition = actions.foreach_partition
    count = actions.count
    countByValue = actions.count_by_value
    countByKey = actions.count_by_key
    reduce = actions.reduce
    treeReduce = actions.tree_reduce
    fold = actions.fold
    aggregate = actions.aggregate
    treeAggregate = actions.tree_aggregate
    reduceByKeyLocally = actions.reduce_by_key_locally
    take = actions.take
    first = actions.first
    isEmpty = actions.is_empty
    top = actions.top
    takeOrdered = actions.take_ordered
    lookup = actions.lookup

    max = statistics.max_
    min = statistics.min_
    sum = statistics.sum_
    stats = statistics.stats
    mean = statistics.mean
    variance = statistics.variance
    stdev = statistics.stdev
    sampleVariance = statistics.sample_variance
    sampleStdev = statistics.sample_stdev
    histogram = statistics.histogram
    countApprox = statistics.count_approx
    sumApprox = statistics.sum_approx
    meanApprox = statistics.mean_approx
    countApproxDistinct = statistics.count_approx_distinct

    cache = _returning_rdd(persistence.cache)
    persist = _returning_rdd(persistence.persist)
    unpersist = _returning_rdd(persistence.unpersist)
    getStorageLevel = persistence.get_storage_level
    checkpoint = persistence.checkpoint
    localCheckpoint = persistence.local_checkpoint
    isCheckpointed = persistence.is_checkpointed
    isLocallyCheckpointed = persistence.is_locally_checkpointed
    getCheckpointFile = persistence.get_checkpoint_file
    cleanShuffleDependencies = persistence.clean_shuffle_dependencies

    explain = explaining.explain

    saveAsTextFile = saving.save_as_text_file
    saveAsPickleFile = saving.save_as_pickle_file
    saveAsFiles = saving.save_as_files

    toDF = stand_in("RDD.toDF, without importing SparkSession first,")
    saveAsHadoopDataset = stand_in("RDD.saveAsHadoopDataset")
    saveAsHadoopFile = stand_in("RDD.saveAsHadoopFile")
    saveAsNewAPIHadoopDataset = stand_in("RDD.saveAsNewAPIHadoopDataset")
    saveAsNewAPIHadoopFile = stand_in("RDD.saveAsNewAPIHadoopFile")
    saveAsSequenceFile = stand_in("RDD.saveAsSequenceFile")


PipelinedRDD = RDD
