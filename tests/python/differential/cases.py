"""Programs that must give the same on Relight as on PySpark. Each returns what is compared."""

import dataclasses
import datetime
import enum
import math
import threading
from collections import Counter, defaultdict, namedtuple
from decimal import Decimal
from fractions import Fraction
from operator import add, mul

from pyspark import AccumulatorParam, InheritableThread, SparkConf, StorageLevel, TaskContext
from pyspark.statcounter import StatCounter

WORDS = ["ash", "elm", "oak", "ash", "yew", "fir", "oak", "ash", "bay", "elm", "box", "ash"]
PAIRS = [(word, place) for place, word in enumerate(WORDS)]
OTHERS = [("oak", "a"), ("lime", "b"), ("ash", "c"), ("oak", "d"), ("pine", "e")]


def outcome(function, *arguments):
    """Its value as text, or the kind of its failure."""
    try:
        return repr(function(*arguments))
    except Exception as error:
        if type(error).__name__ in ("JobError", "Py4JJavaError"):
            return "the job fails"
        return next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins").__name__


def parts(rdd):
    return rdd.glom().collect()


def rounded(*numbers):
    return [f"{number:.9g}" for number in numbers]


def case_parallelize_boundaries(sc):
    shapes = [(0, 3), (2, 5), (10, 3), (11, 4), (100, 7), (5000, 3)]
    return [sc.parallelize(list(range(n)), p).glom().map(len).collect() for n, p in shapes]


def case_parallelize_any_iterable(sc):
    sources = ["text", {"a": 1, "b": 2}, (n * n for n in range(5)), (1, 2, 3), b"ab"]
    return [parts(sc.parallelize(source)) for source in sources]


def case_ranges(sc):
    ranges = [sc.range(7), sc.range(3, 20, 4, 3), sc.range(9, 0, -2, 4), sc.range(5, 5)]
    return [parts(rdd) for rdd in ranges]


def case_values_keep_their_types(sc):
    values = [None, True, 0, -1, 2**63 - 1, -(2**63), 2**63, -(10**40), -0.0, math.inf, 1 + 2j]
    values += [
        "",
        "é€😀",
        "\ud800",
        b"",
        b"\0\xff",
        bytearray(b"x"),
        (),
        [],
        {},
        {1, 2},
        frozenset([3]),
    ]
    values += [[(1, [2.5, {"k": (None,)}])], Counter("aab"), range(3)]
    values += [
        Decimal("1.50"),
        Fraction(1, 3),
        datetime.date(2020, 2, 29),
        defaultdict(list, a=[1]),
    ]
    return sc.parallelize(enumerate(values), 3).cache().partitionBy(2).collect()


def case_shared_and_cyclic_objects(sc):
    def build(_):
        row, loop = [0], []
        loop.append(loop)
        return [row, row], loop

    (first, second), loop = sc.range(1).map(build).repartition(2).collect()[0]
    return first is second, loop[0] is loop


def case_classes_of_the_driver(sc):
    Point = namedtuple("Point", "x y")

    @dataclasses.dataclass(frozen=True, order=True)
    class Cell:
        row: int
        name: str

    class Box:
        def __init__(self, n):
            self.n = n

    class Suit(enum.IntEnum):
        CLUBS = 1
        HEARTS = 2

    def build(n):
        return Cell(n % 3, "c"), (Point(n, -n), Box(n), Suit(n % 2 + 1))

    found = sc.range(6).map(build).groupByKey(2).mapValues(list).sortByKey().collect()
    assert all(type(cell) is Cell and type(items[0][0]) is Point for cell, items in found)
    return [(cell.row, [(p.y, s.n, suit.name) for p, s, suit in items]) for cell, items in found]


def case_equal_keys_of_different_types(sc):
    Pair = namedtuple("Pair", "a b")
    keys = [2, 1, 1.0, True, "1", b"1", Decimal(1), Fraction(2), 0, -0.0, False, None, 0.5]
    keys += [Fraction(1, 2), (1, "a"), (1.0, "a"), Pair(True, "a"), 2**70, float(2**70)]
    pairs = sc.parallelize([(key, place) for place, key in enumerate(keys)], 3)
    return (
        parts(pairs.reduceByKey(add, 4)),
        parts(pairs.groupByKey(4).mapValues(list)),
        pairs.keys().distinct(3).collect(),
        pairs.join(sc.parallelize([(1.0, "x"), ((1, "a"), "y")]), 2).collect(),
    )


def case_keys_with_their_own_equality(sc):
    class Folded:
        def __init__(self, text):
            self.text = text

        def __eq__(self, other):
            return self.text.lower() == other.text.lower()

        def __hash__(self):
            return len(self.text)

    names = sc.parallelize(["Ab", "cd", "aB", "CD", "x", "ab"], 3).map(lambda s: (Folded(s), 1))
    return names.reduceByKey(add, 2).map(lambda kv: (kv[0].text, kv[1])).collect()


def case_keys_that_equal_nothing(sc):
    class Thing:
        pass

    things = sc.range(6).map(lambda _: Thing())
    nans = sc.range(6).map(lambda _: float("nan"))
    return things.distinct().count(), nans.distinct().count(), nans.groupBy(float).count()


def case_bad_records(sc):
    bad = [[([1], 1)], [5], [(1, 2, 3)]]
    return [outcome(sc.parallelize(data, 1).reduceByKey(add).collect) for data in bad]


def case_pairs_as_lists_and_longer_rows(sc):
    rows = sc.parallelize([["a", 1], ["b", 2], ["a", 3], "az"], 2)
    wide = sc.parallelize([("a", 1, "x"), ("b", 2, "y")])
    return (
        rows.groupByKey().mapValues(list).collect(),
        wide.mapValues(str).collect(),
        wide.values().collect(),
        wide.join(wide).collect(),
        wide.countByKey(),
    )


def case_stop_iteration_is_an_error(sc):
    def stop(*_):
        raise StopIteration

    numbers = sc.range(4)
    rdds = [numbers.map(stop), numbers.filter(stop), numbers.flatMap(stop)]
    rdds.append(numbers.keyBy(bool).reduceByKey(stop))
    return [outcome(rdd.collect) for rdd in rdds], outcome(numbers.reduce, stop)


def case_functions_are_bound_late(sc):
    factor = 2
    scaled = sc.range(3).map(lambda n: n * factor)
    shuffled = scaled.repartition(1)
    factor = 3
    first = scaled.collect()
    factor = 4
    return first, scaled.collect(), scaled.sum(), shuffled.collect()


def case_each_task_gets_its_own_closure(sc):
    seen = []
    return sc.range(8, numSlices=8).map(lambda n: seen.append(n) or len(seen)).collect(), seen


def case_combining(sc):
    pairs = sc.parallelize(PAIRS, 3)
    return (
        parts(pairs.reduceByKey(add)),
        parts(pairs.foldByKey(100, add, 2)),
        parts(pairs.aggregateByKey([], lambda a, v: a.append(v) or a, add, 2, len)),
        parts(pairs.combineByKey(str, lambda a, v: f"{a}+{v}", lambda a, b: f"({a}|{b})")),
        pairs.reduceByKeyLocally(max),
        pairs.countByKey(),
        pairs.keys().countByValue(),
        pairs.collectAsMap(),
    )


def case_joins(sc):
    left, right = sc.parallelize(PAIRS, 3), sc.parallelize(OTHERS, 2)
    joins = [left.join, left.leftOuterJoin, left.rightOuterJoin, left.fullOuterJoin]
    grouped = left.groupWith(right, left).mapValues(lambda sides: [list(side) for side in sides])
    return [parts(join(right)) for join in joins], parts(grouped), parts(left.subtractByKey(right))


def case_partitioners(sc):
    left, right = sc.parallelize(PAIRS, 3).partitionBy(4), sc.parallelize(OTHERS).partitionBy(4)
    derived = [left.map(tuple), left.mapValues(str), left.filter(bool), left.sample(False, 0.5, 1)]
    derived += [left.union(right), left.join(right), left.coalesce(2), left.reduceByKey(add)]
    shapes = [(rdd.partitioner == left.partitioner, rdd.getNumPartitions()) for rdd in derived]
    return shapes, left.partitionBy(4) is left, parts(left + right), left.lookup("ash")


def case_portable_hash_places_keys(sc):
    keys = [None, -1, -2, 2**61, -7, 3.25, "x", b"y", (), (None, "a", (-1, 2.5)), frozenset([4])]
    return parts(sc.parallelize([(key, 0) for key in keys]).partitionBy(7).keys())


def case_sorts(sc):
    pairs = sc.parallelize(PAIRS, 3)
    return (
        parts(pairs.sortByKey()),
        parts(pairs.sortByKey(False, 4)),
        parts(pairs.sortByKey(numPartitions=1, keyfunc=lambda word: word[::-1])),
        parts(pairs.sortBy(lambda kv: (len(set(kv[0])), -kv[1]))),
        parts(pairs.repartitionAndSortWithinPartitions(2, lambda word: ord(word[1]), False)),
    )


def case_sorts_sample_alike(sc):
    numbers = sc.range(3000, numSlices=5).map(lambda n: n * 7919 % 3001)
    return numbers.sortBy(lambda n: n, numPartitions=4).glom().map(len).collect()


def case_sorts_of_awkward_keys(sc):
    days = [datetime.date(2021, 1 + n * 5 % 12, 3) for n in range(9)]
    columns = [
        [2**53 + 1, float(2**53), 2**53, -0.0, 0, True, -math.inf, 2**80, 0.5, Fraction(1, 3)],
        ["abcdefghz", "abcdefgh", "", "é", "z", "\uffff", "😀", "a\0", "a"],
        [(1, "b"), (1,), (), (0, "z", 3), (1.0, "a"), (-1, None)],
        [[2, 1], [2], [1, 9]],
        days,
        [1, "a"],
    ]
    return [outcome(sc.parallelize(c, 1).sortBy(lambda key: key).collect) for c in columns]


def case_repartition_and_coalesce(sc):
    numbers = sc.range(230, numSlices=5)
    rdds = [numbers.repartition(n) for n in (1, 3, 4, 7)] + [numbers.coalesce(n) for n in (2, 9)]
    return [rdd.glom().map(lambda part: (len(part), part[:1])).collect() for rdd in rdds]


def case_cartesian_and_zips(sc):
    numbers, words = sc.range(5), sc.parallelize(WORDS[:5])
    return (
        parts(numbers.cartesian(words)),
        parts(sc.parallelize([1, 2, 3, 4], 2).cartesian(sc.parallelize("abcd", 1))),
        parts(numbers.zip(numbers.map(str))),
        parts(sc.parallelize(WORDS, 5).zipWithIndex()),
        parts(sc.parallelize(WORDS, 5).zipWithUniqueId()),
        outcome(numbers.zip, sc.range(5, numSlices=3)),
        outcome(numbers.zip(sc.range(9)).count),
    )


def case_samples(sc):
    numbers = sc.range(60, numSlices=3)
    keyed = numbers.keyBy(lambda n: n % 2)
    return (
        numbers.sample(False, 0.2, 7).collect(),
        numbers.sample(True, 0.4, 8).collect(),
        sc.range(2).sample(True, 25.0, 9).countByValue(),
        [rdd.collect() for rdd in numbers.randomSplit([1, 2, 0.5], 10)],
        [numbers.takeSample(again, n, 11) for again in (False, True) for n in (0, 4, 70)],
        [keyed.sampleByKey(again, {0: 0.1, 1: 0.5}, 12).values().collect() for again in (0, 1)],
        outcome(numbers.sample, False, -1),
    )


def case_reductions(sc):
    numbers, words = sc.range(1, 20, numSlices=9), sc.parallelize(WORDS, 5)
    return (
        (numbers.reduce(mul), numbers.fold(1, add), numbers.sum(), words.reduce(add)),
        words.aggregate([], lambda a, w: a.append(w[0]) or a, add),
        [numbers.map(str).treeReduce(add, depth) for depth in (1, 2, 3)],
        [numbers.treeAggregate(1, add, add, depth) for depth in (1, 2, 3)],
        (words.max(), words.min(), words.max(key=len), words.min(key=lambda w: w[1])),
        outcome(numbers.treeReduce, add, 0),
    )


def case_heads(sc):
    sparse = sc.range(100, numSlices=12).filter(lambda n: n > 80)
    pairs = sc.parallelize(PAIRS, 4)
    return (
        [sparse.take(n) for n in (-1, 0, 2, 50)],
        (sparse.first(), sparse.isEmpty(), list(sparse.toLocalIterator(True))),
        (pairs.top(3), pairs.top(3, lambda kv: kv[0]), pairs.takeOrdered(4, lambda kv: kv[0])),
        sc.runJob(sparse, lambda part: [sum(part)], [11, 0, 10]),
    )


def case_empty_rdds(sc):
    answers = []
    for rdd in (sc.emptyRDD(), sc.parallelize([], 3)):
        answers += [rdd.count(), rdd.sum(), rdd.take(1), rdd.fold(5, add), rdd.takeOrdered(2)]
        answers += [outcome(rdd.first), outcome(rdd.reduce, add), outcome(rdd.max)]
        answers += [parts(rdd.reduceByKey(add, 2)), parts(rdd.sortByKey()), parts(rdd.distinct())]
        answers += [parts(rdd.union(sc.range(2))), parts(sc.parallelize(OTHERS).leftOuterJoin(rdd))]
        answers += [parts(rdd.repartition(2)), rdd.cartesian(rdd).collect()]
    return answers


def case_statistics(sc):
    stats = sc.parallelize([3, 1.5, -2, 8, 8, 0.25, 40], 3).stats()
    local = StatCounter([1, 2]).mergeStats(StatCounter(range(40)))
    numbers = sc.range(10)
    return (
        {name: rounded(value) for name, value in stats.asDict().items()},
        rounded(stats.stdev(), local.mean(), local.variance(), StatCounter().variance()),
        repr(numbers.stats()),
        (numbers.countApprox(9000), numbers.sumApprox(9000), numbers.meanApprox(9000)),
        abs(sc.range(5000).map(lambda n: str(n % 2000)).countApproxDistinct() - 2000) < 250,
    )


def case_histograms(sc):
    numbers = sc.parallelize([0, 1, 2.5, None, math.nan, 7, 10, 10], 3)
    buckets = [
        1,
        2,
        3,
        [0, 5, 10],
        (1, 2, 9),
        [-math.inf, 3, math.inf],
        0,
        [1],
        [2, 1],
        [1, 1],
        "x",
    ]
    words = sc.parallelize(WORDS)
    return [outcome(numbers.histogram, each) for each in buckets], words.histogram(["a", "e", "z"])


def case_pipe(sc):
    words = sc.parallelize(WORDS, 2)
    return (
        parts(words.pipe("sort -u")),
        words.pipe("sh -c 'wc -l; echo $MARK'", {"MARK": "m", "PATH": "/usr/bin:/bin"}).collect(),
        words.pipe("grep zzz").collect(),
        outcome(words.pipe("grep zzz", checkCode=True).collect),
    )


def case_accumulators(sc):
    class Joined(AccumulatorParam):
        def zero(self, value):
            return set()

        def addInPlace(self, value1, value2):
            return value1 | value2

    total, seen = sc.accumulator(10), sc.accumulator({-1}, Joined())

    def note(n):
        nonlocal total
        total += n
        seen.add({n % 3})
        return n

    cached = sc.range(6).map(note).cache()
    cached.count()
    cached.map(note).keyBy(bool).reduceByKey(add).count()
    reading = outcome(sc.range(2).foreach, lambda _: total.value)
    return total.value, sorted(seen.value), str(total), reading, outcome(sc.accumulator, [])


def case_broadcasts(sc):
    table = {"ash": 1}
    shared = sc.broadcast(table)
    table["elm"] = 2
    found = sc.parallelize(WORDS).map(lambda word: shared.value.get(word, 0))
    before = found.sum()
    shared.unpersist()
    return before, found.sum(), shared.value


def case_storage_levels(sc):
    rdd = sc.range(4).map(str)
    states = [(rdd.is_cached, str(rdd.getStorageLevel()))]
    for change in (rdd.cache, rdd.unpersist, lambda: rdd.persist(StorageLevel.DISK_ONLY_2)):
        states.append((change().is_cached, repr(rdd.getStorageLevel()), rdd.collect()))
    rdd.unpersist()
    return states, str(StorageLevel.OFF_HEAP), rdd.name(), rdd.setName("digits").name()


def case_task_context_and_properties(sc):
    def look(_):
        task = TaskContext.get()
        return (
            task.partitionId(),
            task.attemptNumber(),
            task.getLocalProperty("colour"),
            task.cpus(),
        )

    shuffled = sc.range(2).map(look).repartition(1)
    sc.setLocalProperty("colour", "red")
    seen = [TaskContext.get(), sc.range(2).map(look).collect(), shuffled.collect()]
    for kind in (threading.Thread, InheritableThread):
        thread = kind(target=lambda: seen.append(sc.getLocalProperty("colour")))
        thread.start()
        thread.join()
    sc.setLocalProperty("colour", None)
    return seen, sc.getLocalProperty("colour")


def case_context(sc):
    conf = (
        SparkConf(False).setAppName("a").set("n", 3).setIfMissing("n", 4).setExecutorEnv("V", "w")
    )
    return (
        (sc.master, sc.defaultParallelism, sc.defaultMinPartitions, sc.version),
        (sorted(conf.getAll()), conf.get("x", "y"), conf.toDebugString()),
        outcome(type(sc), "local"),
        type(sc).getOrCreate() is sc,
        outcome(sc.range(2).map(lambda _: sc).collect),
    )
