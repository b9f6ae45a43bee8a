"""What a task can learn about itself."""

from typing import Any, ClassVar, Self

from relight import _native


class TaskContext:
    """The attempt that is running in this process."""

    _current: ClassVar[Any] = None
    _task: _native.Task
    _properties: dict[str, str]

    @classmethod
    def get(cls) -> Self | None:
        """None in the driver."""
        return cls._current  # type: ignore[no-any-return]

    def stageId(self) -> int:
        return self._task.stage

    def partitionId(self) -> int:
        return self._task.partition

    def attemptNumber(self) -> int:
        """From 0."""
        return self._task.attempt

    def taskAttemptId(self) -> int:
        """No other attempt of any task has the same."""
        return self._task.id

    def getLocalProperty(self, key: str) -> str | None:
        """What SparkContext.setLocalProperty set on the thread that started the job."""
        return self._properties.get(key)

    def cpus(self) -> int:
        return 1

    def resources(self) -> dict[str, Any]:
        return {}


def current_task() -> _native.Task:
    return TaskContext._current._task  # type: ignore[no-any-return]


def in_worker() -> bool:
    return TaskContext._current is not None
