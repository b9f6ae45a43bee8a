"""Times each operation, and checks its answer. Start it through benchmarks/operations."""

import argparse
import gzip
import inspect
import itertools
import json
import math
import sys
import time
from collections.abc import Callable, Iterable
from operator import add, itemgetter, neg
from pathlib import Path
from typing import Any

from pyspark import RDD, SparkContext

from operations_case import Case, Near, checksum, records, second, total
from operations_data import (
    KEYS,
    PARTITIONS,
    RECORD_BYTES,
    SMALL_FILE_LINES,
    SMALL_FILES,
    Data,
)
from operations_tables import TABLES

GZIP = "org.apache.hadoop.io.compress.GzipCodec"
WARM_UP_RECORDS = 2000
TEXT_INPUT = (
    "org.apache.hadoop.mapreduce.lib.input.TextInputFormat",
    "org.apache.hadoop.io.LongWritable",
    "org.apache.hadoop.io.Text",
)


def sorted_runs(rdd: RDD[Any]) -> list[tuple[int, bool, list[Any]]]:
    """For each partition: its size, whether it is in the order of its keys, and the outer two."""

    def describe(pairs: Iterable[Any]) -> list[Any]:
        keys = list(map(itemgetter(0), pairs))
        return [(len(keys), keys == sorted(keys), keys[:1] + keys[-1:])]

    return rdd.mapPartitions(describe).collect()


def each_sorted(runs: list[Any]) -> int | None:
    return sum(size for size, _, _ in runs) if all(map(second, runs)) else None


def all_sorted(runs: list[Any]) -> int | None:
    ends = [key for _, _, outer in runs for key in outer]
    return each_sorted(runs) if ends == sorted(ends) else None


def stored(rdd: RDD[Any], store: Callable[[RDD[Any]], object]) -> int:
    store(rdd)
    rdd.count()
    total = checksum(rdd)
    rdd.unpersist()
    return total


def visited(sc: SparkContext, visit: Callable[[Any], None]) -> int:
    visit(counter := sc.accumulator(0))
    return counter.value


def shared(sc: SparkContext, value: list[Any]) -> set[int]:
    """Both workers load it."""
    handle = sc.broadcast(value)
    sizes = sc.range(2, numSlices=2).map(lambda _: len(handle.value)).collect()
    handle.destroy()
    return set(sizes)


def lines_in(folder: str) -> int:
    unpack: Any = {".gz": gzip.decompress, "": bytes}
    return sum(unpack[p.suffix](p.read_bytes()).count(b"\n") for p in Path(folder).glob("part-*"))


def square(pair: tuple[Any, int]) -> int:
    return pair[1] * pair[1]


def group_square(pair: tuple[Any, Any]) -> int:
    return len(pair[1]) ** 2


def sides(pair: tuple[Any, Any]) -> int:
    return len(pair[1][0]) * len(pair[1][-1])


def left(pair: tuple[Any, Any]) -> int:
    return pair[1][0] or 0


def size_of_second(pair: tuple[Any, Any]) -> int:
    return len(pair[1])


def half(total: int, records: int) -> Near:
    return Near(total / 2, 10 / math.sqrt(records))


def squares(sums: Any) -> int:
    return sum(n * n for n in sums.tolist())


def spread(records: int, lost: int) -> float:
    """The variance of the values, with `lost` degrees of freedom less."""
    return (records**2 - 1) / 12 * records / (records - lost)


NARROW = {
    "map": Case(lambda pairs: checksum(pairs.map(lambda p: (p[1], p[1]))), total),
    "flatMap": Case(lambda pairs: checksum(pairs.flatMap(lambda p: [p])), total),
    "filter": Case(
        lambda pairs: checksum(pairs.filter(lambda p: p[1] % 2)),
        lambda records: (records // 2) ** 2,
    ),
    "mapPartitions": Case(lambda pairs: checksum(pairs.mapPartitions(lambda part: part)), total),
    "mapPartitionsWithIndex": Case(
        lambda pairs: checksum(pairs.mapPartitionsWithIndex(lambda _, part: part)), total
    ),
    "barrier": Case(
        lambda sc, records: checksum(
            sc.range(records, numSlices=2).barrier().mapPartitions(lambda part: part), abs
        ),
        total,
    ),
    "mapValues": Case(lambda pairs: -checksum(pairs.mapValues(neg)), total),
    "flatMapValues": Case(lambda pairs: checksum(pairs.flatMapValues(lambda n: [n])), total),
    "keyBy": Case(lambda numbers: checksum(numbers.keyBy(neg)), total),
    "keys": Case(lambda pairs: checksum(pairs.keys(), lambda _: 1), records),
    "values": Case(lambda pairs: checksum(pairs.values(), abs), total),
    "glom": Case(lambda pairs: checksum(pairs.glom(), len), records),
    "zip": Case(lambda pairs, numbers: checksum(pairs.zip(numbers)), total),
    "zipWithIndex": Case(lambda pairs: checksum(pairs.zipWithIndex()), total),
    "zipWithUniqueId": Case(lambda pairs: checksum(pairs.zipWithUniqueId()), total),
    "union": Case(lambda pairs: checksum(pairs.union(pairs)), lambda total: 2 * total),
    "coalesce": Case(lambda pairs: checksum(pairs.coalesce(2)), total),
    "cartesian": Case(
        lambda sc, records: checksum(
            sc.range(records // 100, numSlices=2).cartesian(sc.range(100))
        ),
        lambda records: records // 100 * sum(range(100)),
    ),
    "pipe": Case(lambda numbers: checksum(numbers.pipe("/bin/cat"), int), total),
    "sample": Case(lambda pairs: checksum(pairs.sample(False, 0.5, 1)), half),
    "sample replacing": Case(lambda pairs: checksum(pairs.sample(True, 0.5, 1)), half),
    "sampleByKey": Case(lambda pairs, halves: checksum(pairs.sampleByKey(False, halves, 1)), half),
    "randomSplit": Case(lambda pairs: sum(map(checksum, pairs.randomSplit([1, 1], 1))), total),
    "cache": Case(lambda pairs: -stored(pairs.mapValues(neg), RDD.cache), total),
    "localCheckpoint": Case(
        lambda pairs: -stored(pairs.mapValues(neg), RDD.localCheckpoint), total
    ),
    "checkpoint": Case(lambda pairs: -stored(pairs.mapValues(neg), RDD.checkpoint), total),
}

KEYED = {
    "reduceByKey": Case(lambda pairs: checksum(pairs.reduceByKey(add), square), squares),
    "groupByKey": Case(
        lambda pairs: checksum(pairs.groupByKey(), group_square), lambda counts: squares(counts)
    ),
    "join": Case(lambda pairs, evens: checksum(pairs.join(evens), left), lambda matched: matched),
    "sortByKey": Case(lambda pairs: sorted_runs(pairs.sortByKey()), records, all_sorted),
    "distinct": Case(lambda pairs: pairs.keys().distinct().count(), lambda distinct: distinct),
    "partitionBy": Case(lambda pairs: checksum(pairs.partitionBy(PARTITIONS)), total),
}

WIDE = {
    "repartition": Case(lambda pairs: checksum(pairs.repartition(PARTITIONS)), total),
    "combineByKey": Case(
        lambda pairs: checksum(pairs.combineByKey(abs, add, add), square), squares
    ),
    "foldByKey": Case(lambda pairs: checksum(pairs.foldByKey(0, add), square), squares),
    "aggregateByKey": Case(
        lambda pairs: checksum(
            pairs.aggregateByKey([], lambda seen, n: seen.append(n) or seen, add), group_square
        ),
        lambda counts: squares(counts),
    ),
    "groupBy": Case(
        lambda numbers, key_range: checksum(numbers.groupBy(lambda n: n % key_range), group_square),
        lambda records: 10 * records,
    ),
    "cogroup": Case(
        lambda pairs, evens: checksum(pairs.cogroup(evens), sides), lambda counts: counts[::2].sum()
    ),
    "groupWith": Case(
        lambda pairs, evens: checksum(pairs.groupWith(evens, evens), sides),
        lambda counts: counts[::2].sum(),
    ),
    "leftOuterJoin": Case(lambda pairs, evens: checksum(pairs.leftOuterJoin(evens), left), total),
    "rightOuterJoin": Case(
        lambda pairs, evens: checksum(pairs.rightOuterJoin(evens), left), lambda matched: matched
    ),
    "fullOuterJoin": Case(lambda pairs, evens: checksum(pairs.fullOuterJoin(evens), left), total),
    "subtractByKey": Case(
        lambda pairs, evens: checksum(pairs.subtractByKey(evens)),
        lambda total, matched: total - matched,
    ),
    "subtract": Case(
        lambda pairs, evens: pairs.keys().subtract(evens.keys()).count(),
        lambda counts: counts[1::2].sum(),
    ),
    "intersection": Case(
        lambda pairs, evens: pairs.keys().intersection(evens.keys()).count(),
        lambda counts: (counts[::2] > 0).sum(),
    ),
    "sortBy": Case(lambda pairs: sorted_runs(pairs.sortBy(itemgetter(0))), records, all_sorted),
    "repartitionAndSortWithinPartitions": Case(
        lambda pairs: sorted_runs(pairs.repartitionAndSortWithinPartitions()), records, each_sorted
    ),
}

ACTIONS = {
    "count": Case(lambda pairs: pairs.count(), records),
    "countApprox": Case(lambda pairs: pairs.countApprox(600_000), records),
    "collect": Case(lambda pairs: pairs.collect(), total, lambda got: sum(map(second, got))),
    "collectAsMap": Case(lambda pairs: pairs.collectAsMap(), lambda distinct: distinct, len),
    "toLocalIterator": Case(lambda pairs: sum(map(second, pairs.toLocalIterator())), total),
    "foreach": Case(lambda sc, numbers: visited(sc, lambda c: numbers.foreach(c.add)), total),
    "foreachPartition": Case(
        lambda sc, numbers: visited(
            sc, lambda c: numbers.foreachPartition(lambda p: c.add(sum(p)))
        ),
        total,
    ),
    "first": Case(lambda numbers: numbers.first(), lambda: 0),
    "isEmpty": Case(lambda numbers: numbers.isEmpty(), lambda: False),
    "take": Case(lambda numbers: numbers.take(100), lambda: list(range(100))),
    "takeSample": Case(lambda pairs: len(set(pairs.takeSample(False, 100, 1))), lambda: 100),
    "takeOrdered": Case(lambda numbers: numbers.takeOrdered(100), lambda: list(range(100))),
    "top": Case(lambda pairs: len(set(pairs.top(100))), lambda: 100),
    "lookup": Case(
        lambda pairs, first_key: sum(pairs.lookup(first_key)),
        lambda sums, key_numbers: sums[key_numbers[0]],
    ),
    "reduce": Case(lambda numbers: numbers.reduce(add), total),
    "treeReduce": Case(lambda numbers: numbers.treeReduce(add), total),
    "fold": Case(lambda numbers: numbers.fold(0, add), total),
    "aggregate": Case(lambda numbers: numbers.aggregate(0, add, add), total),
    "treeAggregate": Case(lambda numbers: numbers.treeAggregate(0, add, add), total),
    "countByKey": Case(
        lambda pairs: pairs.countByKey(),
        lambda counts: squares(counts),
        lambda got: sum(map(square, got.items())),
    ),
    "countByValue": Case(lambda pairs: pairs.keys().countByValue(), lambda distinct: distinct, len),
    "reduceByKeyLocally": Case(
        lambda pairs: pairs.reduceByKeyLocally(add),
        squares,
        lambda got: sum(map(square, got.items())),
    ),
    "countApproxDistinct": Case(
        lambda numbers: numbers.countApproxDistinct(), lambda records: Near(records, 0.2)
    ),
    "sum": Case(lambda numbers: numbers.sum(), total),
    "sumApprox": Case(lambda numbers: numbers.sumApprox(600_000), total),
    "max": Case(lambda numbers: numbers.max(), lambda records: records - 1),
    "min": Case(lambda numbers: numbers.min(), lambda: 0),
    "histogram": Case(
        lambda numbers: numbers.histogram(10)[1], lambda records: [records // 10] * 10
    ),
    "stats": Case(lambda numbers: numbers.stats().sum(), lambda total: Near(total)),
    "mean": Case(lambda numbers: numbers.mean(), lambda records: Near((records - 1) / 2)),
    "meanApprox": Case(
        lambda numbers: numbers.meanApprox(600_000), lambda records: Near((records - 1) / 2)
    ),
    "variance": Case(lambda numbers: numbers.variance(), lambda records: Near(spread(records, 0))),
    "stdev": Case(lambda numbers: numbers.stdev() ** 2, lambda records: Near(spread(records, 0))),
    "sampleVariance": Case(
        lambda numbers: numbers.sampleVariance(), lambda records: Near(spread(records, 1))
    ),
    "sampleStdev": Case(
        lambda numbers: numbers.sampleStdev() ** 2, lambda records: Near(spread(records, 1))
    ),
}

IN_AND_OUT = {
    "range": Case(lambda sc, records: checksum(sc.range(records), abs), total),
    "parallelize": Case(lambda sc, pair_list: checksum(sc.parallelize(pair_list)), total),
    "broadcast": Case(lambda sc, pair_list: shared(sc, pair_list), lambda records: {records}),
    "textFile": Case(lambda sc, text: checksum(sc.textFile(text), int), total),
    "textFile gzip": Case(lambda sc, gzipped: checksum(sc.textFile(gzipped), int), total),
    "newAPIHadoopFile": Case(
        lambda sc, text: checksum(sc.newAPIHadoopFile(text, *TEXT_INPUT).values(), int), total
    ),
    "wholeTextFiles": Case(
        lambda sc, text: checksum(sc.wholeTextFiles(text), size_of_second) / RECORD_BYTES, records
    ),
    "binaryFiles": Case(
        lambda sc, text: checksum(sc.binaryFiles(text), size_of_second) / RECORD_BYTES, records
    ),
    "binaryRecords": Case(
        lambda sc, text: checksum(sc.binaryRecords(text, RECORD_BYTES), int), total
    ),
    "pickleFile": Case(lambda sc, pickles: checksum(sc.pickleFile(pickles)), total),
    "saveAsTextFile": Case(
        lambda pairs, new_path: pairs.saveAsTextFile(new_path) or new_path, records, lines_in
    ),
    "saveAsTextFile gzip": Case(
        lambda pairs, new_path: pairs.saveAsTextFile(new_path, GZIP) or new_path, records, lines_in
    ),
    "saveAsPickleFile": Case(
        lambda sc, pairs, new_path: pairs.saveAsPickleFile(new_path) or (sc, new_path),
        total,
        lambda saved: checksum(saved[0].pickleFile(saved[1])),
    ),
}

SMALL = {
    "wholeTextFiles small files": Case(
        lambda sc, small_files: checksum(sc.wholeTextFiles(small_files), size_of_second),
        lambda: SMALL_FILES * SMALL_FILE_LINES * RECORD_BYTES,
    ),
    "binaryFiles small files": Case(
        lambda sc, small_files: checksum(sc.binaryFiles(small_files), size_of_second),
        lambda: SMALL_FILES * SMALL_FILE_LINES * RECORD_BYTES,
    ),
    "textFile small files": Case(
        lambda sc, small_files: checksum(sc.textFile(small_files), int),
        lambda: SMALL_FILE_LINES * sum(range(SMALL_FILES)),
    ),
}

SIZED = NARROW | KEYED | WIDE | ACTIONS | IN_AND_OUT
CASES = SIZED | TABLES | SMALL
GROUPS = {
    "narrow": NARROW,
    "keyed": KEYED,
    "wide": WIDE,
    "actions": ACTIONS,
    "files": IN_AND_OUT,
    "sized": SIZED,
    "tables": TABLES,
    "small-files": SMALL,
}


def members_for(function: Callable[..., Any], data: Data) -> list[Any]:
    return [getattr(data, name) for name in inspect.signature(function).parameters]


def seconds_of(name: str, data: Data) -> float:
    case = CASES[name]
    arguments = members_for(case.run, data)
    start = time.perf_counter()
    result = case.run(*arguments)
    seconds = time.perf_counter() - start
    got, expected = case.answer(result), case.expected(*members_for(case.expected, data))
    if not expected == got:  # noqa: SIM201 (Near has only ==)
        sys.exit(f"{name} gave {got!r:.200}, not {expected!r:.200}")
    return seconds


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", type=int, help="a multiple of 100")
    parser.add_argument("--engine", required=True, help="what the lines call it")
    parser.add_argument("--only", nargs="+", choices=[*GROUPS, *CASES], default=["sized"])
    parser.add_argument("--keys", nargs="+", choices=KEYS, default=["int"])
    parser.add_argument("--skewed", nargs="+", choices=["no", "yes"], default=["no"])
    args = parser.parse_args()
    if args.records < 100 or args.records % 100:
        parser.error("the records must be a multiple of 100")
    return args


def main() -> None:
    args = parse_arguments()
    names = [name for chosen in args.only for name in GROUPS.get(chosen, [chosen])]
    with SparkContext() as sc:
        sc.addPyFile(str(Path(__file__).with_name("operations_data.py")))
        warm_up, cold = Data(sc, WARM_UP_RECORDS, "int", False), set(SIZED | TABLES)
        sc.setCheckpointDir(warm_up.new_path)
        for keys, skewed in itertools.product(args.keys, args.skewed):
            data = Data(sc, args.records, keys, skewed == "yes")
            for name in names:
                if name in cold:
                    cold.remove(name)
                    seconds_of(name, warm_up)
                seconds = seconds_of(name, data)
                line = {"engine": args.engine, "operation": name}
                line |= {"records": SMALL_FILES if name in SMALL else args.records, "keys": keys}
                line |= {"skewed": data.skewed, "seconds": round(seconds, 6)}
                print(json.dumps(line), flush=True)
            data.close()
        warm_up.close()


if __name__ == "__main__":
    main()
