"""Tests import the package from the build folder."""

import sys
import textwrap

import pytest

from harness import BUILD, Cluster

sys.path.insert(0, str(BUILD / "python"))


@pytest.fixture
def connect(monkeypatch):
    """Makes a context on a cluster: connect(cluster, {"spark.task.maxFailures": 2})."""
    from relight import SparkConf, SparkContext

    contexts = []

    def make(cluster, settings=None):
        for name, value in cluster.env.items():
            monkeypatch.setenv(name, value)
        contexts.append(SparkContext(conf=SparkConf().setAll((settings or {}).items())))
        return contexts[-1]

    yield make
    for context in contexts:
        context.stop()


@pytest.fixture
def sc(cluster, connect):
    return connect(cluster)


@pytest.fixture
def spark(sc):
    from relight.sql import SparkSession

    session = SparkSession(sc)
    session.conf.set("spark.sql.session.timeZone", "UTC")
    return session


@pytest.fixture
def cramped(start_cluster, connect):
    """A worker here is stopped at about 110 MiB, well short of what its tests shuffle."""
    return connect(start_cluster(slot_memory="8MiB"))


@pytest.fixture
def script(tmp_path):
    """Writes a program, and returns its path."""

    def write(text, name="program.py"):
        (tmp_path / name).write_text(textwrap.dedent(text))
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def gpu_cluster(tmp_path_factory):
    """Two executors of two slots and one GPU each, shared by all tests that do it no harm."""
    folder = tmp_path_factory.mktemp("cluster")
    shared = Cluster(
        folder, env={"RELIGHT_MEMORY": "2GiB"}, slots=2, slot_memory="32MiB", resources="gpu=a,b"
    )
    yield shared
    shared.down()
