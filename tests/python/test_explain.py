"""RDD.explain(), and workers that do not compile."""

import functools
import gc
import json
import operator
import re
import shutil
import sys
import weakref

import pytest

from harness import BUILD, run

ALWAYS = {"spark.relight.compile": "always"}
TOO_SHORT = "interpreted: too short to repay compiling"


@pytest.fixture
def explain(capsys):
    """What an RDD prints: the operation, the function's name and the verdict of each step."""

    def steps_of(rdd):
        capsys.readouterr()
        assert rdd.explain() is None
        return re.findall(
            r"^(.*) at test_explain.py:\d+: (.*)\n  (.*)$", capsys.readouterr().out, re.M
        )

    return steps_of


def line_of(function, offset):
    return f"{__file__}:{function.__code__.co_firstlineno + offset}"


def with_locals():
    def peek(number):
        number += 1
        return len(locals())

    return peek


def test_before_any_job_it_says_what_can_be_compiled(connect, cluster, explain):
    def same(pair):
        return pair[0] is pair[1]

    peek = with_locals()
    pairs = connect(cluster, ALWAYS).range(9).map(peek).keyBy(lambda n: n % 2).filter(same)
    totals = pairs.reduceByKey(operator.add).mapValues(operator.methodcaller("conjugate"))
    identity = (
        f"cannot be compiled: {line_of(same, 1)}: `is` may compare numbers, strings or tuples"
    )
    frame = f"cannot be compiled: {line_of(peek, 2)}: `locals` may look into the function's frame"
    unknown = "cannot be compiled: it is a function of a library that the compiler does not know"
    assert explain(totals) == [
        ("map", "peek", frame),
        ("keyBy", "<lambda>", "can be compiled"),
        ("filter", "same", identity),
        ("reduceByKey (map side)", "add", "can be compiled"),
        ("reduceByKey (reduce side)", "add", "can be compiled"),
        ("mapValues", "methodcaller", unknown),
    ]


def test_after_a_job_it_counts_the_calls_of_each_step(connect, cluster, explain):
    def grow(number):
        return number * 2**62 if number % 100 == 50 else number

    peek = with_locals()
    numbers = connect(cluster, ALWAYS).range(2000, numSlices=4).map(grow).cache()
    counts = numbers.map(peek).map(lambda n: (n, 1)).reduceByKey(lambda a, b: a + b, 2)
    assert counts.collect() == [(1, 2000)]
    fell_back = f"20 fell back: {line_of(grow, 1)}: an operation is left to CPython"
    *steps, before_shuffle, after_shuffle = explain(counts)
    assert steps == [
        ("map", "grow", f"native in 2,000 calls; {fell_back}"),
        (
            "map",
            "peek",
            f"interpreted: {line_of(peek, 2)}: `locals` may look into the function's frame",
        ),
        ("map", "<lambda>", "native in 2,000 calls"),
    ]
    assert re.fullmatch(r"native in ([\d,]+ of )?1,996 calls", before_shuffle[2])
    assert after_shuffle == ("reduceByKey (reduce side)", "<lambda>", "native in 3 calls")
    assert explain(numbers) == explain(counts)[:1]


def test_each_rdd_has_its_own_counts_over_all_its_jobs(connect, cluster, explain):
    sc = connect(cluster, ALWAYS)
    few, many = (sc.range(size, numSlices=6).map(abs) for size in (10, 600))
    assert (few.count(), many.count(), many.coalesce(1).reduce(max)) == (10, 600, 599)
    assert explain(few) == [("map", "abs", "native in 10 calls")]
    assert explain(many) == [("map", "abs", "native in 1,200 calls")]
    assert [step[2] for step in explain(few.union(many).map(str))] == [
        "native in 10 calls",
        "native in 1,200 calls",
        "can be compiled",
    ]

    twice = sc.range(5).map(abs).map(abs)
    twice.count()
    assert [step[2] for step in explain(twice)] == [
        "native in 10 calls",
        "counted with the earlier step that has the same function",
    ]


def test_by_default_only_a_long_step_is_compiled(connect, cluster, explain):
    sc = connect(cluster, {"spark.relight.compile": "true"})
    short = sc.range(3).map(lambda n: n + 1)
    long = sc.range(3_000_000, numSlices=2).map(lambda n: n * n % 7)
    assert (short.count(), long.count()) == (3, 3_000_000)
    assert explain(short)[0][2] == TOO_SHORT
    assert re.fullmatch(r"native in [\d,]+ of 3,000,000 calls", explain(long)[0][2])


def test_steps_have_the_names_that_the_program_used(connect, cluster, explain):
    class Scale:
        def __call__(self, pair):
            return pair

    def by_parity(key):
        return key % 2

    pairs = connect(cluster, ALWAYS).range(40).distinct().groupBy(functools.partial(max, 3))
    mixed = pairs.mapValues(len).partitionBy(2, by_parity).mapPartitions(list).map(Scale())
    result = mixed.aggregateByKey(0, max, min).sortBy(operator.itemgetter(1), numPartitions=2)
    assert result.count() == 37
    steps = explain(result)
    assert [step[:2] for step in steps] == [
        ("groupBy", "max"),
        ("mapValues", "len"),
        ("partitionBy (partitioner)", "by_parity"),
        ("mapPartitions", "list"),
        ("map", "Scale.__call__"),
        ("aggregateByKey (map side)", "max"),
        ("aggregateByKey (reduce side)", "min"),
        ("sortBy", "itemgetter"),
    ]
    # Each key has one value there.
    assert [step[2] for step in steps if not step[2].startswith("native in ")] == [
        "never called"
    ] * 2


def test_the_setting_turns_it_off_and_the_variable_is_its_default(
    connect, cluster, explain, monkeypatch
):
    monkeypatch.setenv("RELIGHT_COMPILE", "false")
    sc = connect(cluster)
    rdds = [sc.range(size).map(lambda n: n + 1) for size in (1, 50_000)]
    assert [rdd.count() for rdd in rdds] == [1, 50_000]
    assert {explain(rdd)[0][2] for rdd in rdds} == {"interpreted: spark.relight.compile is false"}


def test_it_neither_fixes_a_closure_nor_keeps_one_alive(sc, explain):
    class Table:
        offset = 0

    def shifted(table):
        return sc.range(1).map(lambda n: (n + table.offset, 0))

    rdd = shifted(table := Table())
    explain(rdd)
    table.offset = 5
    rdd, alive = rdd.partitionBy(1), weakref.ref(table)
    del table
    gc.collect()
    assert alive() is None
    assert explain(rdd) == [("map", "<lambda>", "can be compiled")]
    assert rdd.collect() == [(5, 0)]


def test_a_long_lineage_shows_its_end(sc, capsys):
    rdd = sc.parallelize([(1, 1)])
    rdd.explain()
    assert capsys.readouterr().out == "No step calls a function of the program's.\n"
    for _ in range(150):
        rdd = rdd.map(tuple).partitionBy(1)
    rdd.mapValues(str).explain()
    first, *lines = capsys.readouterr().out.splitlines()
    assert (first, len(lines)) == ("Only the last 100 steps are shown.", 200)
    assert lines[-2].startswith("mapValues")


def test_the_planner_keeps_the_reports_of_tasks_that_succeeded(connect, cluster):
    from relight import TaskContext

    def flaky(number):
        return 1 // (number != 9 or TaskContext.get().attemptNumber())

    sc = connect(cluster, ALWAYS)
    assert sc.range(10, numSlices=2).map(flaky).distinct().reduce(max) == 1
    job = json.loads(cluster.run("relight", "jobs", f"{sc.applicationId}-0", "--json").stdout)
    [mapped], [reduced] = (stage["functions"] for stage in job["stages"])
    assert (mapped["operation"], mapped["place"]) == ("map", line_of(flaky, 0))
    assert (mapped["compiled"], mapped["interpreted"]) == (10, 0)
    assert (reduced["operation"], reduced["name"]) == ("reduce", "max")


def test_a_large_table_is_not_indexed_in_a_worker_that_is_short_of_memory(start_cluster, connect):
    def look_up(_):
        table = dict.fromkeys(range(500_000), 1)
        yield sum(table[key] for key in range(500_000))

    sc = connect(start_cluster(executors=1, slot_memory="8MiB"), ALWAYS)
    assert sc.range(1, numSlices=1).mapPartitions(look_up).collect() == [500_000]


def test_an_executor_without_the_compiler_interprets_and_says_so(cluster, script, tmp_path):
    missing = "librelight-compiler.so"
    package = shutil.copytree(BUILD / "python/relight", tmp_path / "lib/relight")
    (package / missing).unlink()
    program = script("""
        from relight import SparkContext

        squares = SparkContext().range(4).map(lambda n: n * n)
        print(squares.collect())
        squares.explain()
    """)
    variables = {"PYTHONPATH": str(package.parent), "RELIGHT_COMPILE": "always"}
    done = run(sys.executable, program, env=cluster.env | variables)
    result, _, verdict = done.stdout.splitlines()
    assert result == "[0, 1, 4, 9]"
    assert verdict.startswith("  interpreted: this executor cannot load the compiler: ")
    assert missing in verdict
    assert "Python functions are interpreted, since this executor cannot load" in done.stderr
