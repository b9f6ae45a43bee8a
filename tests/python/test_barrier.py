"""Barrier stages on real executors. The simulator has the rare cases."""

import os
import signal
import socket
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from relight import BarrierTaskContext, JobError, TaskContext
from relight.sql import SparkSession

from harness import BIN, wait_until


@pytest.fixture
def sc(gpu_cluster, connect, monkeypatch):
    monkeypatch.setenv("RELIGHT_RESOURCE_WAIT", "0")
    return connect(gpu_cluster)


def agreed(rdd):
    """Each task gives a random text that its gang has agreed on."""
    return rdd.barrier().mapPartitions(
        lambda _: [BarrierTaskContext.get().allGather(uuid.uuid4().hex)[0]]
    )


def test_tasks_find_each_other(sc):
    def meet(index, numbers):
        task = BarrierTaskContext.get()
        assert TaskContext.get() is task
        host = task.getTaskInfos()[0].address.rpartition(":")[0]
        with socket.create_server((host, 0)) as server:
            ports = task.allGather(str(server.getsockname()[1]))
            with socket.create_connection((host, int(ports[(index + 1) % 4]))) as peer:
                peer.sendall(bytes([sum(numbers)]))
            with server.accept()[0] as peer:
                received = peer.recv(1)[0]
        task.barrier()
        yield received, len(task.getTaskInfos()), task.allGather(f"\u00e9{index}")

    results = sc.range(8, numSlices=4).barrier().mapPartitionsWithIndex(meet).collect()
    assert results == [(n, 4, [f"\u00e9{i}" for i in range(4)]) for n in (13, 1, 5, 9)]


@pytest.mark.parametrize("how", ["raise", "exit"])
def test_all_run_again_if_one_fails_after_the_others_are_done(sc, how):
    counted = sc.accumulator(0)

    def fail_once(_):
        task = BarrierTaskContext.get()
        task.barrier()
        counted.add(1)
        if (task.partitionId(), task.attemptNumber()) == (1, 0):
            time.sleep(0.1)
            os._exit(1) if how == "exit" else int("boom")
        yield task.attemptNumber()

    assert sc.range(3, numSlices=3).barrier().mapPartitions(fail_once).collect() == [1, 1, 1]
    assert counted.value == 3


def test_it_works_between_shuffles_from_the_cache_and_for_a_part(sc):
    rdd = agreed(sc.range(9).repartition(3))
    assert [n for _, n in rdd.map(lambda x: (x, 1)).reduceByKey(int.__add__).collect()] == [3]
    assert len(rdd.take(2)) == 2
    rdd.cache()
    assert len(set(rdd.collect() + rdd.collect() + rdd.coalesce(1).collect())) == 1


def test_jobs_that_each_need_all_slots_take_turns(sc):
    def run(_):
        return [len(set(agreed(sc.range(4, numSlices=4)).collect())) for _ in range(5)]

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(run, range(3))) == [[1] * 5] * 3


def test_a_dataframe_is_mapped_in_a_barrier_stage(sc):
    pytest.importorskip("pyarrow")

    def keep_if_gathered(batches):
        return batches if BarrierTaskContext.get().allGather("x") == ["x", "x"] else iter(())

    frame = SparkSession.builder.getOrCreate().range(0, 4, 1, 2)
    assert frame.mapInArrow(keep_if_gathered, "id long", barrier=True).count() == 4


def test_mistakes_are_named(sc):
    def uneven(index, _):
        if index == 0:
            BarrierTaskContext.get().barrier()
        return []

    two = sc.range(2, numSlices=2)
    mistakes = {
        "partition 1: it ended after 0 barrier calls": two.barrier().mapPartitionsWithIndex(uneven),
        "not in a barrier stage": two.map(lambda _: BarrierTaskContext.get()),
        "Put a shuffle": agreed(two).union(two),
        "needs slots for 5 tasks at once.*has them for 4": agreed(sc.range(5, numSlices=5)),
    }
    for message, rdd in mistakes.items():
        with pytest.raises(JobError, match=message):
            rdd.count()


def test_a_gang_outlives_the_leaders_and_a_lost_cache_is_made_whole(
    start_cluster, connect, tmp_path
):
    cluster = start_cluster(standbys=1)
    sc = connect(cluster)

    def wait_for_the_test(index, _):
        task = BarrierTaskContext.get()
        (tmp_path / str(index)).touch()
        while index == 0 and not (tmp_path / "go").exists():
            time.sleep(0.01)
        yield task.attemptNumber(), task.allGather(uuid.uuid4().hex)[0]

    rdd = sc.range(2, numSlices=2).barrier().mapPartitionsWithIndex(wait_for_the_test).cache()
    with ThreadPoolExecutor(1) as thread:
        job = thread.submit(rdd.collect)
        try:
            wait_until(lambda: len(list(tmp_path.iterdir())) == 2, "the tasks to start")
            for role in ("planner", "dispatcher"):
                os.kill(cluster.leader(role)["pid"], signal.SIGKILL)
            wait_until(lambda: len(cluster.services("executor")) == 2, "the executors to rejoin")
        finally:
            (tmp_path / "go").touch()
        [(attempt, before)] = set(job.result())
    assert attempt == 0

    os.kill(cluster.pids("executor")[0], signal.SIGKILL)
    [(_, after)] = set(rdd.collect())
    assert after != before
    assert {text for _, text in rdd.collect()} == {after}


def test_cpp_tasks_gather_and_run_again_together(gpu_cluster):
    program = BIN / "relight-test-sharing"
    assert gpu_cluster.run(program, "gather").stdout == "3 tasks: 0.1 1.1 2.1\n" * 3
    refused = gpu_cluster.run(program, "cache-a-barrier", check=False)
    assert "call it before barrier()" in refused.stderr


def test_take_and_a_local_iterator_see_one_gang(sc):
    def agree(_):
        yield BarrierTaskContext.get().allGather(os.urandom(8).hex())[0]

    tokens = sc.range(2, numSlices=2).barrier().mapPartitions(agree).map(str)
    zipped = tokens.zip(sc.range(2, numSlices=2)).keys()
    for first, second in tokens.take(2), tokens.toLocalIterator(), zipped.take(2):
        assert first == second


def test_in_cpp_too_take_and_a_local_iterator_see_one_gang(gpu_cluster):
    tokens = gpu_cluster.run(BIN / "relight-test-sharing", "read-in-parts").stdout.split()
    assert tokens == [tokens[0]] * 2 + [tokens[2]] * 3


def test_zip_with_index_numbers_the_gang_that_it_counted(sc, gpu_cluster):
    uneven = sc.range(2, numSlices=2).barrier().mapPartitions(lambda _: range(1 + os.urandom(1)[0]))
    in_python = uneven.zipWithIndex().values().collect()
    assert in_python == list(range(len(in_python)))
    in_cpp = gpu_cluster.run(BIN / "relight-test-sharing", "number-a-gang").stdout.split()
    assert in_cpp
    assert in_cpp == [str(index) for index in range(len(in_cpp))]
