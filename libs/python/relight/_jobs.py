"""Runs an application's jobs, and keeps what they share: properties, accumulators, classes."""

import contextlib
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from relight import _native, _pickling
from relight._module_versions import DriverModules, Snapshot
from relight._plan import DESCRIPTION, GROUP, POOL, TAGS, Node, SharedCode, revise_shared_code
from relight._types import T
from relight.accumulators import Accumulator
from relight.errors import Error, no_stop_iteration

_REMEMBERED_JOBS = 1000


def tags_in(properties: dict[str, str]) -> set[str]:
    return set(properties.get(TAGS, "").split(",")) - {""}


class Job:
    """A running job, or what StatusTracker reports of a recent one, whose `handle` is None."""

    def __init__(
        self, handle: _native.Job, last: Node, tasks: int, properties: dict[str, str]
    ) -> None:
        assert last.handle
        self.handle: _native.Job | None = handle
        self.number = handle.number
        self.stage = last.handle.id
        self.site = last.site
        self.lineage = last.lineage
        self.tasks = tasks
        self.properties = properties
        self.status = "RUNNING"
        #: Held while the job runs, so that its tasks can fetch the modules.
        self.modules: Snapshot | None = None

    def cancel(self) -> None:
        if handle := self.handle:
            handle.cancel()


class _Thread(threading.local):
    def __init__(self) -> None:
        #: Replaced, never changed, so that jobs and other threads can share it.
        self.properties: dict[str, str] = {}


def _list_records(job: _native.Job) -> list[Any]:
    records: list[Any] = []
    last = False
    while not last:
        starts_over, more, last = job.next_run()
        if starts_over:
            records.clear()
        _pickling.without_gc(records.extend, more)
    return records


class Jobs:
    """Owns the native session. Safe to share between threads."""

    def __init__(
        self, session: _native.Session, modules: DriverModules, describe_imports: Callable[[], str]
    ) -> None:
        self._session: _native.Session | None = session
        self._modules = modules
        self._describe_imports = describe_imports
        self._lock = threading.RLock()
        self._recent: dict[int, Job] = {}
        #: Those of them that are running.
        self._open: set[Job] = set()
        self._accumulators = weakref.WeakValueDictionary[int, Accumulator[Any]]()
        self._kept_blobs: dict[bytes, _native.Blob] = {}
        self.thread = _Thread()
        #: The id of the blob that lists the files of SparkContext.addFile.
        self.file_list: bytes | None = None
        self._shared_code_of_nodes = SharedCode()

    @property
    def stopped(self) -> bool:
        return self._session is None

    @property
    def session(self) -> _native.Session:
        if self._session is None:
            raise Error("this SparkContext has been stopped")
        self._session.check_process()
        return self._session

    def _check_process(self) -> None:
        """Call it before taking a lock, which in a forked child may be held for good."""
        if session := self._session:
            session.check_process()

    def stop(self) -> None:
        session, self._session = self._session, None
        if session:
            session.stop()
            self._kept_blobs.clear()
            _pickling.forget_shipped_code()

    def keep(self, blob: _native.Blob) -> bytes:
        """Holds a blob until the context stops, and returns its id."""
        return self._kept_blobs.setdefault(blob.id, blob).id

    def share_until_stop(self, data: bytes) -> bytes:
        return self.keep(self.session.share(data))

    def new_payload(self) -> _pickling.Payload:
        self._check_process()
        return _pickling.Payload(self.share_until_stop)

    def track(self, accumulator: Accumulator[Any]) -> None:
        self._accumulators[accumulator.aid] = accumulator
        weakref.finalize(accumulator, self.session.remove_accumulator, accumulator.aid)

    def set_property(self, key: str, value: str | None) -> None:
        others = {name: text for name, text in self.thread.properties.items() if name != key}
        self.thread.properties = others if value is None else {**others, key: value}

    def realize(self, node: Node) -> _native.Node:
        """Adds the node to the session, and gives all its nodes the latest files and modules."""
        session = self.session
        with self._lock:
            return self._realize(session, node)

    def _realize(self, session: _native.Session, node: Node) -> _native.Node:
        latest = self.file_list, self._modules.latest.listing
        if latest != self._shared_code_of_nodes:
            revise_shared_code(session, shared := SharedCode(*latest))
            self._shared_code_of_nodes = shared
        return node.realize(session, self._shared_code_of_nodes, self.thread.properties)

    def submit(self, result: Node, partitions: Sequence[int] | None) -> Job:
        properties = self.thread.properties
        description, group, pool = (properties.get(key, "") for key in (DESCRIPTION, GROUP, POOL))
        session = self.session
        with self._lock:
            modules = self._modules.update(session)
            last = self._realize(session, result)
        handle = session.submit(last, partitions, description, group, pool, self._describe_imports)
        job = Job(handle, result, len(partitions or range(result.partitions)), properties)
        job.modules = modules
        with self._lock:
            self._recent[job.number] = job
            self._open.add(job)
            if len(self._recent) > _REMEMBERED_JOBS:
                self._forget_oldest()
        return job

    def _forget_oldest(self) -> None:
        if oldest := next((job for job in self._recent.values() if not job.handle), None):
            del self._recent[oldest.number]

    def wait(self, job: Job) -> Iterator[Any]:
        """Returns once the driver has all the records; they are decoded as they are read."""
        return self._finish(job, _native.Job.wait)

    def _finish(self, job: Job, wait: Callable[[_native.Job], T]) -> T:
        assert job.handle
        session = self.session
        try:
            results = wait(job.handle)
            job.status = "SUCCEEDED"
        finally:
            if job.lineage:
                self._note_steps(job, session)
            self.close(job)
            if updates := session.take_updates():
                self._apply(updates)
        return results

    def _note_steps(self, job: Job, session: _native.Session) -> None:
        """Keeps what RDD.explain() prints."""
        with self._lock:
            if reports := session.take_step_reports():  # Those of other running jobs too.
                by_node = {each.node: each for j in self._open.copy() for each in j.lineage}
                for report in reports:
                    if functions := by_node.get(report.node):
                        functions.add(report)
        if job.status == "SUCCEEDED":
            for functions in job.lineage:
                functions.note_success()

    def close(self, job: Job) -> None:
        """Cancels the job unless it has succeeded, and frees what it holds."""
        if job.status == "RUNNING":
            job.status = "FAILED"
            # Dropping the handle would not do, since a traceback may hold it too.
            with contextlib.suppress(Error):  # A forked child leaves its parent's job alone.
                job.cancel()
        job.handle = job.modules = None
        job.lineage = ()
        self._open.discard(job)

    def stream(self, result: Node, partitions: Sequence[int] | None = None) -> Iterator[Any]:
        """The records of these partitions, by default all, one partition after another."""
        return (
            iter(())
            if self._is_empty(result, partitions)
            else self.wait(self.submit(result, partitions))
        )

    def run(self, result: Node, partitions: Sequence[int] | None = None) -> list[Any]:
        """The same as a list, which is built while the job runs."""
        if self._is_empty(result, partitions):
            return []
        return self._finish(self.submit(result, partitions), _list_records)

    def _is_empty(self, result: Node, partitions: Sequence[int] | None) -> bool:
        self.session  # noqa: B018 (a stopped context refuses even an empty job)
        return result.partitions == 0 or partitions == []

    def _apply(self, updates: list[tuple[int, bytes]]) -> None:
        with self._lock, no_stop_iteration:
            for number, update in updates:
                if accumulator := self._accumulators.get(number):
                    accumulator.add(_pickling.load_record(update))

    def recent(self) -> list[Job]:
        """The newest first."""
        self._check_process()
        with self._lock:
            return list(reversed(self._recent.values()))
