"""Objects whose identity differs between processes, or is shared where a copy is expected."""

from operator import add

from relight import AccumulatorParam


def test_classes_meet_as_keys(sc):
    kinds = sc.parallelize([1, "a"] * 100, 8).map(lambda value: (type(value), 1))
    counts = kinds.reduceByKey(add, 5).collect()
    assert sorted((kind.__name__, count) for kind, count in counts) == [("int", 100), ("str", 100)]


def test_accumulator_counts_once_when_zero_returns_its_argument(sc):
    class Lists(AccumulatorParam):
        def zero(self, value):
            return value

        def addInPlace(self, total, more):
            total += more
            return total

    seen = sc.accumulator([], Lists())
    sc.range(6, numSlices=3).cache().coalesce(1).foreach(lambda n: seen.add([n]))
    assert sorted(seen.value) == list(range(6))
