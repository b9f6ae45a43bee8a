"""What a task can learn about itself."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, cast

from relight import _native
from relight.errors import FatalError
from relight.resource import ResourceInformation


class TaskContext:
    """One attempt at one partition."""

    # The defaults are those of a context that is made outside any task.
    _stage: int | None = None
    _partition: int | None = None
    _attempt: int | None = None
    _id: int | None = None
    _properties: Mapping[str, str] = MappingProxyType({})
    _cpus = 1
    _resources: Mapping[str, list[str]] = MappingProxyType({})
    #: In a barrier stage, the address of each task.
    _gang: Sequence[str] = ()

    def __new__(cls) -> "TaskContext":
        """As in PySpark, `TaskContext()` in a task is another way to say `TaskContext.get()`."""
        return TaskContext.get() or super().__new__(cls)

    @classmethod
    def get(cls) -> "TaskContext | None":
        """The context of the running task, or None in the driver."""
        if (task := _running.task) and not _running.context:
            cpus, resources, gang = task.grant()
            made = object.__new__(BarrierTaskContext if gang else TaskContext)
            made._cpus, made._resources, made._gang = cpus, resources, gang
            made._stage, made._partition = task.stage, task.partition
            made._attempt, made._id = task.attempt, task.id
            made._properties = _running.properties
            _running.context = made
        return _running.context

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (type(self),), vars(self)

    def stageId(self) -> int:
        return cast(int, self._stage)

    def partitionId(self) -> int:
        return cast(int, self._partition)

    def attemptNumber(self) -> int:
        """Counts from 0."""
        return cast(int, self._attempt)

    def taskAttemptId(self) -> int:
        """Differs from that of every other attempt, of any task."""
        return cast(int, self._id)

    def getLocalProperty(self, key: str) -> str | None:
        """What SparkContext.setLocalProperty set on the thread that started the job."""
        return self._properties.get(key)

    def cpus(self) -> int:
        """The cores that are set aside for the task."""
        return self._cpus

    def resources(self) -> dict[str, ResourceInformation]:
        """The addresses that the task has of each resource that it asked for."""
        return {name: ResourceInformation(name, [*own]) for name, own in self._resources.items()}


class BarrierTaskInfo:
    """`address` is HOST:PORT of the task's executor."""

    def __init__(self, address: str) -> None:
        self.address = address


class BarrierTaskContext(TaskContext):
    """A task of a barrier stage. All must call barrier() and allGather() equally often."""

    @classmethod
    def get(cls) -> "BarrierTaskContext":
        """The context of the running task. Raises an error outside a barrier stage."""
        context = TaskContext.get()
        if not isinstance(context, BarrierTaskContext):
            raise FatalError("It is not in a barrier stage: use rdd.barrier().mapPartitions(f)")
        return context

    def barrier(self) -> None:
        """Waits until all tasks of the stage have come here."""
        self.allGather()

    def allGather(self, message: str = "") -> list[str]:
        """The same, and returns each task's `message`, in the order of their partitions."""
        if not isinstance(message, str):
            raise TypeError("Argument `message` must be of type `str`")
        message.encode()  # The error for a lone surrogate then names it.
        return current_task().all_gather(message)

    def getTaskInfos(self) -> list[BarrierTaskInfo]:
        """One for each task of the stage, in the order of their partitions."""
        return [BarrierTaskInfo(address) for address in self._gang]


class _Running:
    task: _native.Task | None = None
    properties: dict[str, str]
    context: TaskContext | None = None


_running = _Running()


def enter(task: _native.Task, properties: dict[str, str]) -> bool:
    """Makes `task` the running one. Returns False if it was already, as when it fills a cache."""
    if task is _running.task:
        return False
    _running.task, _running.properties, _running.context = task, properties, None
    return True


def current_task() -> _native.Task:
    assert _running.task, "only a worker has a task"
    return _running.task


def in_worker() -> bool:
    return _running.task is not None
