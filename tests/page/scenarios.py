"""Jobs worth looking at: `scenarios.py NAME FOLDER`. Some wait for FOLDER/go to appear.

The tests find the lines that a stack should have by their comments.
"""

import contextlib
import os
import sys
import time
from pathlib import Path

from relight import BarrierTaskContext, SparkConf, SparkContext

name, gate = sys.argv[1], os.path.join(sys.argv[2], "go")
LONG = "<b>" + "a_very_long_name_without_spaces" * 8


def wait_for_gâte():
    while not os.path.exists(gate):
        time.sleep(0.5)  # Stuck in sleep.


def hold(index, records):
    if index == 2:
        wait_for_gâte()  # Called from here.
    return records


def hold_all(records):
    wait_for_gâte()
    return records


def slow_task(sc):
    pairs = sc.range(200_000, numSlices=4).map(lambda n: (n, n))
    print(pairs.partitionBy(8).mapPartitionsWithIndex(hold).count())


def few_even_keys(sc):
    pairs = sc.range(200_000, numSlices=4).map(lambda n: (n % 3, n))
    pairs.groupByKey(8).mapPartitionsWithIndex(hold).count()


def hot_key(sc):
    pairs = sc.range(60_000, numSlices=4).map(lambda n: ("<i>whale" if n % 4 else str(n), n))
    pairs.groupByKey(2).count()


def colliding_keys(sc):
    pairs = sc.range(100_000, numSlices=4).map(lambda n: (n if n % 10 == 0 else 4 * n, n))
    pairs.partitionBy(4).count()


def split(sc):
    facts = sc.range(60_000, numSlices=2).map(lambda n: (0 if n % 40 else n, f"{n:<20}"))
    joined = facts.join(sc.parallelize([(0, "zero")], 2), 4)
    joined.map(lambda pair: wait_for_gâte() or 1 if pair[1][0].startswith("7777 ") else 1).sum()


def split_given_up(sc):
    facts = sc.range(60_000, numSlices=2).map(lambda n: (0 if n % 40 else n, f"{n:<20}"))
    seen = []
    facts.partitionBy(4).map(lambda pair: seen.append(1)).count()


def collatz(n):  # Compiled from here.
    steps = 0
    while n != 0:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


def compiled(sc):
    sc.parallelize([27], 1).map(collatz).count()


def holds_the_gil(sc):
    import re

    def match(text):
        return re.compile("(a+)+$").match(text)  # Stuck in a regular expression.

    sc.parallelize(["a" * 60 + "b"], 1).map(match).count()


def every_activity(sc):
    Path(gate + ".txt").write_text("".join(f"{n:<100}\n" for n in range(200_000)))
    lines = sc.textFile(gate + ".txt", 2)
    lines.map(lambda line: (line, line)).groupByKey(1).count()


def one_stage(sc):
    print(sc.range(2, numSlices=2).mapPartitions(hold_all).count())


def prints_and_fails(sc):
    def reject(number):
        for line in range(20_000):
            print("chatter", line)
        print(f"<b>looking at {number}", end="")
        try:
            raise KeyError(number)
        except KeyError:
            raise ValueError("no such customer\nsecond line\n  third line") from None

    sc.parallelize([7], 1).map(reject).collect()


def named(sc):
    numbers = sc.range(100, numSlices=2)
    squares = numbers.map(lambda n: n * n).setName("squares")
    even = squares.filter(lambda n: n % 2 == 0).cache()
    even.count()
    even.setName("<i>even ones")
    even.keyBy(str).groupByKey().setName("groups").count()
    wait_for_gâte()


def sixty_stages(sc):
    sc.setJobDescription(LONG)
    pairs = sc.range(8, numSlices=2).map(lambda n: (n, n)).setName(LONG)
    for _ in range(29):
        pairs = pairs.map(lambda pair: pair).reduceByKey(max)
        pairs = pairs.map(lambda pair: pair).groupByKey().mapValues(max)
    pairs.repartition(1).count()


def barrier(sc):
    def meet(records):
        task = BarrierTaskContext.get()
        if task.partitionId() == 1:
            wait_for_gâte()
        task.barrier()
        return records

    sc.range(2, numSlices=2).barrier().mapPartitions(meet).count()


def fill(sc):
    sc.range(8, numSlices=8).mapPartitions(hold_all).count()


def hold_one(sc):
    sc.range(1, numSlices=1).mapPartitions(hold_all).count()


def many_jobs(sc):
    """150 jobs of 30 applications and 3 users. Each application's last job fails."""
    sc.stop()
    for app in range(30):
        os.environ["SPARK_USER"] = ("ada", "bob", "eve")[app % 3]
        settings = SparkConf().set("spark.task.maxFailures", 1)
        with SparkContext(appName=f"app {app}", conf=settings) as context:
            for job in range(5):
                context.setJobDescription(f"report {app}.{job}")
                with contextlib.suppress(Exception):
                    context.range(1, numSlices=1).map(lambda _, job=job: 1 / (4 - job)).count()


globals()[name](SparkContext(appName=LONG if name == "sixty_stages" else name))
