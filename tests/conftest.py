"""Fixtures for every test of real processes. The helpers behind them are in harness.py."""

import os
import signal

import pytest

from harness import BIN, Cluster


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_works():
    """A shell ignores SIGINT in a background job, and so would every program that a test starts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="session")
def no_outside_settings():
    """Keeps the tests away from whatever cluster the developer's shell points at."""
    for name in ("RELIGHT_PLANNER", "RELIGHT_KEY_FILE", "RELIGHT_REDIS", "RELIGHT_DIR"):
        os.environ.pop(name, None)


@pytest.fixture(scope="session")
def bin_dir():
    return BIN


@pytest.fixture
def start_cluster(tmp_path_factory):
    """Starts clusters of the test's own: start_cluster(executors=3, standbys=1, env={...})."""
    clusters = []

    def start(**options):
        clusters.append(Cluster(tmp_path_factory.mktemp("cluster"), **options))
        return clusters[-1]

    yield start
    for started in clusters:
        started.down()
        print(started.logs())  # pytest shows this if the test failed.


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Two executors of one slot, shared by all tests that do it no harm."""
    shared = Cluster(tmp_path_factory.mktemp("cluster"))
    yield shared
    shared.down()
