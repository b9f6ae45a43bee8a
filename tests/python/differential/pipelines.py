"""Seeded random pipelines over pairs of a key and an integer."""

import hashlib
import random
from operator import add

SEEDS = 120

KEYS = {
    "int": lambda n: n - 5,
    "text": lambda n: f"key{'é' * (n % 3)}{n}",
    "tuple": lambda n: (n % 4, str(n // 4)),
    "number": lambda n: (n // 2, float(n // 2), n / 2)[n % 3],
}


def blend(a, b):
    """Shows in its result the order in which it was applied."""
    return (a * 31 + (b or 7)) % 1_000_003 if a is not None else blend(3, b)


def fingerprint(values):
    return sum(place * value for place, value in enumerate(values, 1)) % 1_000_003


def source(sc, rng, key):
    distinct = rng.choice([3, 20, 200])
    size = rng.choice([0, 5, 40, 40, 300])
    pairs = [(key(rng.randrange(distinct)), rng.randrange(100)) for _ in range(size)]
    return sc.parallelize(pairs, rng.randint(1, 4))


def operations(sc, rng, key):
    count, seed, flag = rng.choice([None, 1, 2, 3, 3]), rng.randrange(1000), rng.random() < 0.5

    def other():
        return source(sc, rng, key)

    def joined(pairs):
        return pairs.mapValues(lambda both: blend(*both))

    return {
        "map": lambda r: r.map(lambda kv: (key(kv[1] % 17), kv[1] + 1)),
        "filter": lambda r: r.filter(lambda kv: kv[1] % 3),
        "flatMapValues": lambda r: r.flatMapValues(lambda v: range(v % 3)),
        "withIndex": lambda r: r.mapPartitionsWithIndex(lambda i, p: ((k, v + i) for k, v in p)),
        "reduceByKey": lambda r: r.reduceByKey(blend, count),
        "aggregateByKey": lambda r: r.aggregateByKey(1, blend, add, count),
        "groupByKey": lambda r: r.groupByKey(count).mapValues(fingerprint),
        "distinct": lambda r: r.distinct(count),
        "partitionBy": lambda r: r.partitionBy(count),
        "repartition": lambda r: r.repartition(count or 4),
        "coalesce": lambda r: r.coalesce(count or 2),
        "sortByKey": lambda r: r.sortByKey(flag, count),
        "sortBy": lambda r: r.sortBy(lambda kv: kv[1] % 10, flag, count),
        "sample": lambda r: r.sample(flag, 0.7, seed),
        "union": lambda r: r.union(other()),
        "join": lambda r: joined(r.join(other().reduceByKey(add, count), count)),
        "fullOuterJoin": lambda r: joined(r.fullOuterJoin(other().reduceByKey(max), count)),
        "cogroup": lambda r: joined(r.cogroup(other()).mapValues(lambda s: [*map(fingerprint, s)])),
        "subtractByKey": lambda r: r.subtractByKey(other(), count),
        "subtract": lambda r: r.subtract(other(), count),
        "intersection": lambda r: r.intersection(r.filter(lambda kv: kv[1] % 2)),
        "zipWithIndex": lambda r: r.zipWithIndex().map(lambda p: (p[0][0], p[1])),
        "cache": lambda r: r.map(tuple).cache(),
    }


def run(sc, seed):
    """The steps, the size of each partition, and a digest of the records in their order."""
    rng = random.Random(seed)
    steps = [rng.choice(sorted(KEYS))]
    key = KEYS[steps[0]]
    rdd = source(sc, rng, key)
    for _ in range(rng.randint(2, 5)):
        choices = operations(sc, rng, key)
        steps.append(rng.choice(sorted(choices)))
        rdd = choices[steps[-1]](rdd)
    partitions = rdd.glom().collect()
    digest = hashlib.sha256(repr(partitions).encode()).hexdigest()[:12]
    return " ".join(steps), [len(partition) for partition in partitions], digest
