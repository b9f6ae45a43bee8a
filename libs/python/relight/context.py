"""The entry point of a program."""

from __future__ import annotations

import atexit
import itertools
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any, ClassVar, NoReturn, Self, cast

from relight import _hadoop_input, _jobs, _native, _plan, _program, _settings, _sources
from relight._alias import SPARK_VERSION
from relight._code_fingerprint import CodeFingerprint
from relight._jvm import JavaSparkContext, Log4j, java_view
from relight._module_versions import DriverModules
from relight._types import PathName, T, U
from relight._unsupported import stand_in
from relight.accumulators import Accumulator, AccumulatorParam, default_param
from relight.broadcast import Broadcast
from relight.conf import EXECUTOR_ENV, SparkConf, system_properties
from relight.files import PACKAGE_EXTENSIONS, AddedFiles, files_to_ship, remove_copies
from relight.profiler import BasicProfiler, Profiler
from relight.rdd import RDD, partitioning
from relight.serializers import CPickleSerializer, Serializer
from relight.status import StatusTracker
from relight.taskcontext import in_worker

_DRIVER_ONLY = "a SparkContext can be used only in the driver, not in a function that tasks run"


class SparkContext:
    """A connection to a cluster. A process has one at a time; its threads may share it.

    With no master, it joins the cluster of RELIGHT_PLANNER, or else starts an embedded one.
    """

    PACKAGE_EXTENSIONS = PACKAGE_EXTENSIONS

    _active_spark_context: ClassVar[SparkContext | None] = None
    _lock = threading.RLock()

    def __init__(
        self,
        master: str | None = None,
        appName: str | None = None,
        sparkHome: str | None = None,
        pyFiles: list[str] | None = None,
        environment: dict[str, Any] | None = None,
        batchSize: int = 0,
        serializer: Serializer = CPickleSerializer(),  # noqa: B008 (it has no state)
        conf: SparkConf | None = None,
        gateway: None = None,
        jsc: None = None,
        profiler_cls: type[Profiler] = BasicProfiler,
        udf_profiler_cls: type[Profiler] | None = None,
        memory_profiler_cls: type[Profiler] | None = None,
    ) -> None:
        if in_worker():
            raise RuntimeError(_DRIVER_ONLY)
        named = {"spark.master": master, "spark.app.name": appName, "spark.home": sparkHome}
        self._conf = conf = SparkConf().setAll(conf.getAll() if conf else ())
        conf.setAll((key, value) for key, value in named.items() if value)
        _settings.add_submit_arguments(conf)
        conf.setIfMissing("spark.app.name", os.environ.get("RELIGHT_APP_NAME") or "pyspark-shell")
        conf.setExecutorEnv(pairs=(environment or {}).items())
        settings = _settings.settings_from(conf)
        self._conf_at_start = self.getConf()

        self.master = conf.get("spark.master", "")
        self.appName = conf.get("spark.app.name", "")
        self.sparkHome = conf.get("spark.home")
        self.environment = {
            key.removeprefix(EXECUTOR_ENV): value
            for key, value in conf.getAll()
            if key.startswith(EXECUTOR_ENV)
        }
        self.pythonVer = _program.PYTHON_VERSION
        self.serializer = serializer
        self._batch_size = batchSize
        self._checkpoint_dir = settings.checkpoint_dir or None
        self._fixed_parallelism = conf.contains("spark.default.parallelism")
        self._profiler_cls = profiler_cls if _settings.is_on(conf, "spark.python.profile") else None
        self._profilers: list[tuple[int, Profiler]] = []
        self._rdd_ids = itertools.count()
        self._log4j = Log4j()
        self._start_time = time.time_ns() // 1_000_000
        self._start(settings)
        try:
            self._apply_settings(pyFiles or [])
        except BaseException:
            self.stop()
            raise

    def _start(self, settings: _native.Settings) -> None:
        with SparkContext._lock:
            if other := SparkContext._active_spark_context:
                raise ValueError(
                    f"Cannot run multiple SparkContexts at once: stop {other!r} first, "
                    "or use SparkContext.getOrCreate()"
                )
            variables = _program.worker_variables(self.environment)
            try:
                shipped = files_to_ship(self._conf)
                session = _program.open_session(self._conf, settings, variables, shipped)
            except BaseException:
                remove_copies()
                raise
            modules = DriverModules()
            fingerprint = CodeFingerprint(session.app, modules, variables)
            self._jobs = _jobs.Jobs(session, modules, fingerprint)
            self._files = AddedFiles(self._jobs, shipped)
            self._process = os.getpid()
            SparkContext._active_spark_context = self
        self._conf.set("spark.app.id", "local-" * (not settings.planner) + self._jobs.session.app)
        atexit.register(self.stop)
        self._replace_interrupt_handler(signal.default_int_handler, self._on_interrupt)

    def _apply_settings(self, modules: list[str]) -> None:
        if level := self._conf.get("spark.log.level"):
            self.setLogLevel(level)
        submitted = filter(None, self._conf.get("spark.submit.pyFiles", "").split(","))
        for path in (*modules, *submitted):
            self.addPyFile(path)

    def _replace_interrupt_handler(self, old: Any, new: Any) -> None:
        on_main_thread = threading.current_thread() is threading.main_thread()
        if on_main_thread and signal.getsignal(signal.SIGINT) == old:
            signal.signal(signal.SIGINT, new)

    def _on_interrupt(self, *_: object) -> NoReturn:
        """Ctrl-C reaches the main thread alone, but is meant for the jobs of all."""
        if not self._jobs.stopped and os.getpid() == self._process:
            self.cancelAllJobs()
        raise KeyboardInterrupt

    @classmethod
    def getOrCreate(cls, conf: SparkConf | None = None) -> SparkContext:
        """The running context, or else a new one with these settings."""
        with SparkContext._lock:
            if (running := SparkContext._active_spark_context) is None:
                return SparkContext(conf=conf)
            for key, value in conf.getAll() if conf else ():
                _settings.check_too_late(key, value, running._conf)
            return running

    def stop(self) -> None:
        """Cancels the jobs and frees all that the application holds. A new context may follow."""
        if os.getpid() != self._process:
            return  # A forked child leaves its parent's application alone.
        with SparkContext._lock:
            if SparkContext._active_spark_context is not self:
                return
            SparkContext._active_spark_context = None
            atexit.unregister(self.stop)
            self._replace_interrupt_handler(self._on_interrupt, signal.default_int_handler)
            self._jobs.stop()
            remove_copies()
        if self._profilers:
            folder = self._conf.get("spark.python.profile.dump")
            self.dump_profiles(folder) if folder else self.show_profiles()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, type: object, value: object, trace: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<SparkContext master={self.master} appName={self.appName}>"

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        from html import escape

        url = self.uiWebUrl
        link = f' <a href="{escape(url)}" target="_blank">Web page</a>' if url else ""
        return f"<p><code>{escape(repr(self))}</code>{link}</p>"

    def __reduce__(self) -> NoReturn:
        raise RuntimeError(_DRIVER_ONLY)

    @property
    def version(self) -> str:
        """The release of Spark whose behaviour Relight follows."""
        return SPARK_VERSION

    @property
    def applicationId(self) -> str:
        return self._conf.get("spark.app.id", "")

    @property
    def uiWebUrl(self) -> str | None:
        """The link to this application on the web page, which an embedded cluster now starts."""
        if self._jobs.stopped or not _settings.is_on(self._conf, "spark.ui.enabled", "true"):
            return None
        return self._jobs.session.web_url() or None

    @property
    def startTime(self) -> int:
        """In milliseconds since 1970."""
        return self._start_time

    @property
    def defaultParallelism(self) -> int:
        return self._jobs.session.default_parallelism

    @property
    def defaultMinPartitions(self) -> int:
        return min(self.defaultParallelism, 2)

    @property
    def resources(self) -> dict[str, Any]:
        return {}

    def getConf(self) -> SparkConf:
        """A copy of the settings."""
        return SparkConf(loadDefaults=False).setAll(self._conf.getAll())

    def sparkUser(self) -> str:
        return _native.current_user()

    def setLogLevel(self, logLevel: str) -> None:
        self._log4j.set_level("", logLevel)

    @classmethod
    def setSystemProperty(cls, key: str, value: str) -> None:
        """Sets a default for every later SparkConf."""
        _settings.check(key, str(value))
        system_properties[key] = str(value)

    @classmethod
    def getSystemProperty(cls, key: str) -> str | None:
        return system_properties.get(key)

    emptyRDD = _sources.empty_rdd
    range = _sources.range_
    parallelize = _sources.parallelize
    textFile = _sources.text_file
    wholeTextFiles = _sources.whole_text_files
    binaryFiles = _sources.binary_files
    binaryRecords = _sources.binary_records
    hadoopFile = _hadoop_input.hadoop_file
    hadoopRDD = _hadoop_input.hadoop_rdd
    newAPIHadoopFile = _hadoop_input.new_api_hadoop_file
    newAPIHadoopRDD = _hadoop_input.new_api_hadoop_rdd
    pickleFile = _sources.pickle_file

    sequenceFile = stand_in("SparkContext.sequenceFile")

    @property
    def _jsc(self) -> JavaSparkContext:
        return JavaSparkContext(self)

    @property
    def _jvm(self) -> Any:
        return java_view(self._log4j, self.setSystemProperty)

    @property
    def _gateway(self) -> Any:
        return SimpleNamespace(jvm=self._jvm)

    def union(self, rdds: Sequence[RDD[T]]) -> RDD[T]:
        return cast(RDD[T], partitioning.union_all(rdds)) if rdds else self.emptyRDD()

    def broadcast(self, value: T) -> Broadcast[T]:
        return Broadcast(self, value)

    def accumulator(
        self, value: T, accum_param: AccumulatorParam[T] | None = None
    ) -> Accumulator[T]:
        """Numbers need no `accum_param`."""
        param = default_param(value) if accum_param is None else accum_param
        accumulator = Accumulator(self._jobs.session.add_accumulator(), value, param)
        self._jobs.track(accumulator)
        return accumulator

    def addFile(self, path: PathName, recursive: bool = False) -> None:
        """Copies a file, or with `recursive` a directory, to where SparkFiles.get finds it."""
        self._files.add(os.fspath(path), "file", recursive)

    def addPyFile(self, path: PathName) -> None:
        """Makes a .py or .zip file importable, here and in tasks."""
        self._files.add(os.fspath(path), "code")

    def addArchive(self, path: PathName) -> None:
        """Unpacks a zip or tar file into a folder of its name, which SparkFiles.get finds."""
        self._files.add(os.fspath(path), "archive")

    @property
    def listFiles(self) -> list[str]:
        return self._files.addresses("file", "code")

    @property
    def listArchives(self) -> list[str]:
        return self._files.addresses("archive")

    def setCheckpointDir(self, dirName: PathName) -> None:
        """A folder that every executor can reach. Without one, checkpoints are kept in Redis."""
        self._checkpoint_dir = _native.resolve_path(os.fspath(dirName))
        self._jobs.session.set_checkpoint_dir(self._checkpoint_dir)

    def getCheckpointDir(self) -> str | None:
        return self._checkpoint_dir and _native.address_of(self._checkpoint_dir)

    def setLocalProperty(self, key: str, value: str | None) -> None:
        """For the jobs that this thread starts, and their tasks. None removes it."""
        if value is not None and key.startswith("spark.hadoop."):
            _settings.check_too_late(key, str(value), self._conf)
        self._jobs.set_property(key, value)

    def getLocalProperty(self, key: str) -> str | None:
        return self._jobs.thread.properties.get(key)

    def setJobGroup(self, groupId: str, description: str, interruptOnCancel: bool = False) -> None:
        """Puts this thread's later jobs into a group, for cancelJobGroup."""
        self.setLocalProperty(_plan.GROUP, groupId)
        self.setJobDescription(description)
        self.setInterruptOnCancel(interruptOnCancel)

    def setJobDescription(self, value: str | None) -> None:
        self.setLocalProperty(_plan.DESCRIPTION, value)

    def setInterruptOnCancel(self, interruptOnCancel: bool) -> None:
        """Makes no difference: a cancelled task is always stopped."""
        self.setLocalProperty(_plan.INTERRUPT, str(interruptOnCancel).lower())

    def addJobTag(self, tag: str) -> None:
        """Marks this thread's later jobs, for cancelJobsWithTag."""
        if not tag or "," in tag:
            raise ValueError(f"a job tag cannot be empty or hold a comma: {tag!r}")
        self._set_tags(self.getJobTags() | {tag})

    def removeJobTag(self, tag: str) -> None:
        self._set_tags(self.getJobTags() - {tag})

    def clearJobTags(self) -> None:
        self._set_tags(set())

    def getJobTags(self) -> set[str]:
        return _jobs.tags_in(self._jobs.thread.properties)

    def _set_tags(self, tags: set[str]) -> None:
        self.setLocalProperty(_plan.TAGS, ",".join(sorted(tags)) or None)

    def cancelJobGroup(self, groupId: str) -> None:
        self._jobs.session.cancel_group(groupId)

    def cancelJobsWithTag(self, tag: str) -> None:
        for job in self._jobs.recent():
            if tag in _jobs.tags_in(job.properties):
                job.cancel()

    def cancelAllJobs(self) -> None:
        self._jobs.session.cancel_all()

    def statusTracker(self) -> StatusTracker:
        return StatusTracker(self._jobs)

    def runJob(
        self,
        rdd: RDD[T],
        partitionFunc: Callable[[Iterable[T]], Iterable[U]],
        partitions: Sequence[int] | None = None,
        allowLocal: bool = False,
    ) -> list[U]:
        """All that `partitionFunc` gives for these partitions, by default for every one."""
        chosen = None if partitions is None else list(partitions)
        for index in chosen or ():
            if not 0 <= index < rdd.getNumPartitions():
                raise ValueError(f"no partition {index} among {rdd.getNumPartitions()}")
        if chosen and len(set(chosen)) < len(chosen):
            return [item for p in chosen for item in rdd._run(partitionFunc, partitions=[p])]
        return rdd._run(partitionFunc, partitions=chosen)

    def _new_profiler(self, rdd_id: int) -> Profiler | None:
        if self._profiler_cls is None:
            return None
        self._profilers.append((rdd_id, profiler := self._profiler_cls(self)))
        return profiler

    def _take_profilers(self) -> list[tuple[int, Profiler]]:
        if self._profiler_cls is None:
            raise RuntimeError("there are no profiles unless spark.python.profile is true")
        profilers, self._profilers = self._profilers, []
        return profilers

    def show_profiles(self) -> None:
        """Prints the profiles that have not been shown or dumped yet."""
        for rdd_id, profiler in self._take_profilers():
            profiler.show(rdd_id)

    def dump_profiles(self, path: str) -> None:
        """Writes them into a folder instead."""
        for rdd_id, profiler in self._take_profilers():
            profiler.dump(rdd_id, path)
