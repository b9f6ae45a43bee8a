"""Browser tests that watch jobs for seconds. scripts/test-page runs the check_*.py files here."""

import itertools
from pathlib import Path

import pytest
from browser import Page, get_json, open_chromium

from harness import Cluster, wait_until

SCENARIOS = Path(__file__).parent / "scenarios.py"


class Scene:
    """A cluster, the drivers that a test has started on it, and its page."""

    def __init__(self, cluster, chromium, folder):
        self.cluster = cluster
        self.gate = folder / "go"
        self.drivers = []
        self.url, self.token = cluster.run("relight", "ui").stdout.strip().split("/#token=")
        self.page = Page(chromium, self.url)
        self.page.visit(f"token={self.token}", "Jobs")

    def api(self, path):
        return get_json(self.url, self.token, path)

    def relight(self, *arguments):
        return self.cluster.run("relight", *arguments).stdout

    def start(self, *command):
        """Starts a driver, and returns the id of its first job."""
        before = {job["id"] for job in self.api("jobs")["jobs"]}
        self.drivers.append(self.cluster.start(*command))

        def new_jobs():
            status = self.drivers[-1].poll()
            found = {job["id"] for job in self.api("jobs")["jobs"]} - before
            assert found or status is None, self.drivers[-1].communicate()
            return found

        return min(wait_until(new_jobs, "the job"))

    def submit(self, scenario, **settings):
        """Each setting's underscores stand for dots."""
        pairs = (
            ("--conf", f"{name.replace('_', '.')}={value}") for name, value in settings.items()
        )
        flags = itertools.chain.from_iterable(pairs)
        return self.start("relight", "submit", *flags, SCENARIOS, scenario, self.gate.parent)

    def await_job(self, job, condition):
        def fitting():
            shown = self.api(f"jobs/{job}")
            return shown["stages"] and condition(shown) and shown

        return wait_until(fitting, f"job {job} to be as wanted", timeout=120)

    def await_end(self, job):
        return self.await_job(job, lambda shown: shown["state"] != "running")

    def await_running(self, job, tasks=1):
        """Returns the job's last stage, once that many of its tasks have run for a second."""

        def has_them(shown):
            running = shown["stages"][-1]["running"]
            started = [task for task in running if task["activity"] != "starting"]
            return sum(task["duration_us"] > 1e6 for task in started) >= tasks

        return self.await_job(job, has_them)["stages"][-1]

    def visit_stage(self, job, text):
        """Opens the job's last stage."""
        stage = self.api(f"jobs/{job}")["stages"][-1]["id"]
        return self.page.visit(f"/jobs/{job}/stages/{stage}", text)

    def close(self):
        for driver in self.drivers:
            driver.terminate()
            print(driver.communicate())
        self.page.check_health()


@pytest.fixture(scope="session")
def chromium():
    with open_chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Two executors of one slot, of which each has a GPU."""
    env = {"RELIGHT_MIN_SPLIT_BYTES": "1200KiB", "RELIGHT_DRIVER_GRACE": "500ms"}
    shared = Cluster(
        tmp_path_factory.mktemp("cluster"), env, slot_memory="32MiB", resources="gpu=a,b"
    )
    yield shared
    shared.down()


@pytest.fixture
def watch(chromium, tmp_path):
    """Makes the Scene of a cluster."""
    scenes = []

    def make(cluster):
        scenes.append(Scene(cluster, chromium, tmp_path))
        return scenes[-1]

    yield make
    for one in scenes:
        one.close()


@pytest.fixture
def scene(watch, cluster):
    return watch(cluster)
