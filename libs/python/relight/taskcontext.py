"""What a task can learn about itself."""

from typing import Any

from relight import _native


class TaskContext:
    """One attempt at one partition."""

    _stage: int
    _partition: int
    _attempt: int
    _id: int
    _properties: dict[str, str]

    @classmethod
    def get(cls) -> "TaskContext | None":
        """That of the running task, or None in the driver."""
        if (task := _running.task) and not _running.context:
            _running.context = made = TaskContext()
            made._stage, made._partition = task.stage, task.partition
            made._attempt, made._id = task.attempt, task.id
            made._properties = _running.properties
        return _running.context

    def stageId(self) -> int:
        return self._stage

    def partitionId(self) -> int:
        return self._partition

    def attemptNumber(self) -> int:
        """From 0."""
        return self._attempt

    def taskAttemptId(self) -> int:
        """No other attempt of any task has the same."""
        return self._id

    def getLocalProperty(self, key: str) -> str | None:
        """What SparkContext.setLocalProperty set on the thread that started the job."""
        return self._properties.get(key)

    def cpus(self) -> int:
        return 1

    def resources(self) -> dict[str, Any]:
        return {}


class _Running:
    task: _native.Task | None = None
    properties: dict[str, str]
    context: TaskContext | None = None


_running = _Running()


def enter(task: _native.Task, properties: dict[str, str]) -> None:
    """Called again, to no effect, when a task goes on to fill a cache."""
    if task is not _running.task:
        _running.task, _running.properties, _running.context = task, properties, None


def current_task() -> _native.Task:
    assert _running.task, "only a worker has a task"
    return _running.task


def in_worker() -> bool:
    return _running.task is not None
