"""Operations whose loops are in the extension, against plain Python, on objects and on Values."""

import math
import random
from collections import Counter
from operator import add

import pytest
from relight import JobError

SEED = 41


@pytest.fixture(params=["false", "always"])
def sc(request, cluster, connect):
    return connect(cluster, {"spark.relight.compile": request.param})


def pyspark_generator(partition):
    generator = random.Random(SEED ^ partition)
    for _ in range(10):
        generator.randint(0, 1)
    return generator


def poisson(generator, mean):
    count = 0
    if mean < 20:
        product = generator.random()
        while product > math.exp(-mean):
            count, product = count + 1, product * generator.random()
    else:
        elapsed = generator.expovariate(mean)
        while elapsed < 1:
            count, elapsed = count + 1, elapsed + generator.expovariate(mean)
    return count


def sampled(parts, copies):
    kept = []
    for index, part in enumerate(parts):
        generator = pyspark_generator(index)
        kept += [record for record in part for _ in range(copies(generator, record))]
    return kept


def test_long_samples_draw_as_random_does(sc):
    pairs = sc.range(4000, numSlices=2).map(lambda n: (f"key {n % 3}", [n]))
    parts, fractions = pairs.glom().collect(), {"key 0": 0, "key 1": 0.6, "key 2": 21.5}
    cases = [
        (pairs.sample(False, 0.3, SEED), lambda g, _: g.random() < 0.3),
        (pairs.sample(True, 1.5, SEED), lambda g, _: poisson(g, 1.5)),
        (pairs.randomSplit([1, 3], SEED)[1], lambda g, _: g.random() >= 0.25),
        (pairs.sampleByKey(False, fractions, SEED), lambda g, p: g.random() < fractions[p[0]]),
        (pairs.sampleByKey(True, fractions, SEED), lambda g, p: poisson(g, fractions[p[0]])),
    ]
    for rdd, copies in cases:
        assert rdd.collect() == sampled(parts, copies)
    assert pairs.map(list).sampleByKey(False, fractions, SEED).collect() == cases[3][0].collect()
    with pytest.raises(JobError, match="KeyError: 'key 1'"):
        pairs.sampleByKey(False, {"key 0": 1, "key 2": 1}).count()


def test_zip_keeps_one_side_while_the_other_makes_garbage(sc):
    texts = sc.range(40, numSlices=2).map(lambda n: (str(n) * 20, [n]))
    rare = (
        sc.range(200_000, numSlices=2).map(lambda n: (n, str(n))).filter(lambda p: p[0] % 5000 == 0)
    )
    expected = [((str(n) * 20, [n]), (5000 * n, str(5000 * n))) for n in range(40)]
    assert texts.zip(rare).collect() == expected
    for unequal in texts.zip(sc.range(42, numSlices=2)), sc.range(42, numSlices=2).zip(texts):
        with pytest.raises(JobError, match="same number of elements in each partition"):
            unequal.count()


def test_ranges_reach_the_ends_of_64_bits_and_beyond(sc):
    top = 2**63 - 1
    shapes = [
        (top - 3, top),
        (top - 3, top + 3),
        (top, -top, -(2**62)),
        (-top - 2, -top + 2),
        (3, 3),
    ]
    for shape in shapes:
        assert sc.range(*shape, numSlices=2).collect() == list(range(*shape))


def test_a_task_counts_one_nan_as_one_value(sc):
    counts = sc.range(100_000, numSlices=2).map(lambda _: math.nan).countByValue()
    assert list(counts.values()) == [50_000, 50_000]


@pytest.mark.parametrize("odd", ["text", 2.0, True], ids=repr)
def test_the_driver_merges_keys_in_order_of_appearance(sc, odd):
    keys = [n * 7 % 1500 for n in range(4000)]
    keys[2500] = odd
    counts = sc.parallelize(keys, 3).countByValue()
    assert repr(list(counts.items())) == repr(list(Counter(keys).items()))
    assert counts["missing"] == 0
    joined = {}
    for place, key in enumerate(keys):
        joined[key] = joined.get(key, "") + f"{place},"
    pairs = sc.parallelize([(key, f"{place},") for place, key in enumerate(keys)], 3)
    assert repr(pairs.reduceByKeyLocally(add)) == repr(joined)


def test_a_broadcast_shares_what_its_value_shared(sc):
    text, row = "some " + str(SEED), [1]
    plain = {"a": [1, 2.5, None, (True, b"xy", {3}), 2**80], (1, ""): {}}
    for value in plain, None, b"\x80", "":
        shared = sc.broadcast(value)
        assert sc.range(1).map(lambda _, shared=shared: shared.value).collect() == [value]
        assert shared.value == value
    for part in text, row, (text, 1):
        twice = sc.broadcast([{1: part}, (part,)])
        assert twice.value[0][1] is twice.value[1][0]


def test_an_accumulator_that_outlasts_a_task_goes_on_counting(sc):
    total = sc.accumulator(0)
    shared = sc.broadcast(total)
    sc.range(600, numSlices=6).foreach(lambda n: shared.value.add(n))
    assert total.value == sum(range(600))
