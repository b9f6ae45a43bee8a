"""In a series of small jobs, the program's own thread does the work of the driver's connection."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from relight.errors import Error

from harness import metrics


def count_to(sc, n):
    return sc.range(n, numSlices=2).count()


def test_threads_that_come_and_go_each_get_their_answers(sc):
    def series(first):
        time.sleep(first / 2000)
        return [count_to(sc, n) for n in range(first, first + 40)]

    with ThreadPoolExecutor(3) as pool:
        answers = [n for part in pool.map(series, range(0, 240, 40)) for n in part]
    assert answers == list(range(240))


def test_a_slow_job_and_a_large_result_may_follow_small_jobs(sc):
    for _ in range(3):
        assert [count_to(sc, n) for n in range(10)] == list(range(10))
        assert sc.range(1, numSlices=1).map(lambda n: time.sleep(0.02) or n).collect() == [0]
        assert count_to(sc, 1) == 1
        assert sc.range(1, numSlices=1).map(lambda _: bytes(300_000)).collect() == [bytes(300_000)]


def test_another_thread_can_stop_the_context_in_mid_series(sc):
    count_to(sc, 1)
    stopper = threading.Timer(0.05, sc.stop)
    stopper.start()
    with pytest.raises(Error, match="stopped"):
        while True:
            count_to(sc, 1)
    stopper.join()


def test_executors_on_the_drivers_machine_fetch_nothing_for_a_first_job(cluster, script):
    def received():
        addresses = [executor["http"] for executor in cluster.services("executor")]
        return sum(
            metrics(it)["relight_executor_transfer_received_bytes_total"] for it in addresses
        )

    script("", "helper.py")
    program = script("""
        import helper, pyspark
        print(pyspark.SparkContext().range(2, numSlices=2).count())
    """)
    before = received()
    assert cluster.run("relight", "submit", program).stdout == "2\n"
    assert received() == before
