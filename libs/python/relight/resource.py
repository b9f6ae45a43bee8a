"""What the tasks of a stage need: `pyspark.resource`.

Executors have a fixed size, so a request for an executor counts only for the memory that it gives
each task.
"""

from collections.abc import Iterable
from itertools import count
from typing import NamedTuple, Self

from relight import _native

__all__ = [
    "ExecutorResourceRequest",
    "ExecutorResourceRequests",
    "ResourceInformation",
    "ResourceProfile",
    "ResourceProfileBuilder",
    "TaskResourceRequest",
    "TaskResourceRequests",
]

_MIB = 2**20
#: Spark's default profile is number 0.
_profile_ids = count(1)


class ResourceInformation:
    """The devices of one kind that a task has."""

    def __init__(self, name: str, addresses: list[str]) -> None:
        self.name = name
        self.addresses = addresses


class ExecutorResourceRequest:
    """An amount of memory is in mebibytes."""

    def __init__(
        self, resourceName: str, amount: int, discoveryScript: str = "", vendor: str = ""
    ) -> None:
        self.resourceName = resourceName
        self.amount = amount
        self.discoveryScript = discoveryScript
        self.vendor = vendor


class TaskResourceRequest:
    def __init__(self, resourceName: str, amount: float) -> None:
        self.resourceName = resourceName
        self.amount = float(amount)


class ExecutorResourceRequests:
    """Each task gets `memory` and `pysparkMemory`, divided among the tasks that `cores` hold."""

    def __init__(self) -> None:
        self.requests: dict[str, ExecutorResourceRequest] = {}

    def _bytes(self, name: str, amount: str) -> Self:
        size = int(amount) * _MIB if amount.isdigit() else _native.parse_bytes(amount)
        return self.resource(name, size // _MIB)

    def memory(self, amount: str) -> Self:
        return self._bytes("memory", amount)

    def memoryOverhead(self, amount: str) -> Self:
        return self._bytes("memoryOverhead", amount)

    def pysparkMemory(self, amount: str) -> Self:
        return self._bytes("pyspark.memory", amount)

    def offheapMemory(self, amount: str) -> Self:
        return self._bytes("offHeap", amount)

    def cores(self, amount: int) -> Self:
        return self.resource("cores", amount)

    def resource(
        self, resourceName: str, amount: int, discoveryScript: str = "", vendor: str = ""
    ) -> Self:
        if amount < 0:
            raise ValueError(f"an executor cannot have {amount} {resourceName}")
        request = ExecutorResourceRequest(resourceName, amount, discoveryScript, vendor)
        self.requests[resourceName] = request
        return self


class TaskResourceRequests:
    def __init__(self) -> None:
        self.requests: dict[str, TaskResourceRequest] = {}

    def cpus(self, amount: int) -> Self:
        return self.resource("cpus", amount)

    def resource(self, resourceName: str, amount: float) -> Self:
        """`amount` is a whole number of addresses, or a fraction of one that tasks share."""
        if resourceName == "cpus" and not (1 <= amount < 2**31 and amount == int(amount)):
            raise ValueError(
                f"a task cannot need {amount} cpus: it must be a positive whole number"
            )
        self.requests[resourceName] = TaskResourceRequest(resourceName, amount)
        return self


class ResourceProfile:
    """What RDD.withResources takes. A ResourceProfileBuilder makes it."""

    def __init__(
        self,
        _java_resource_profile: None = None,
        _exec_req: dict[str, ExecutorResourceRequest] | None = None,
        _task_req: dict[str, TaskResourceRequest] | None = None,
    ) -> None:
        self.id = next(_profile_ids)
        self.executorResources = dict(_exec_req or {})
        self.taskResources = dict(_task_req or {})


class ResourceProfileBuilder:
    def __init__(self) -> None:
        self.executorResources: dict[str, ExecutorResourceRequest] = {}
        self.taskResources: dict[str, TaskResourceRequest] = {}

    def require(self, resourceRequest: ExecutorResourceRequests | TaskResourceRequests) -> Self:
        if isinstance(resourceRequest, TaskResourceRequests):
            self.taskResources.update(resourceRequest.requests)
        else:
            self.executorResources.update(resourceRequest.requests)
        return self

    def clearExecutorResourceRequests(self) -> None:
        self.executorResources = {}

    def clearTaskResourceRequests(self) -> None:
        self.taskResources = {}

    @property
    def build(self) -> ResourceProfile:
        return ResourceProfile(None, self.executorResources, self.taskResources)


class Request(NamedTuple):
    """The arguments of _native.Session.set_resources."""

    cpus: int
    executor_memory: int
    executor_cores: int
    amounts: dict[str, float]


def request_of(profiles: Iterable[ResourceProfile]) -> Request:
    """The largest amount of each resource, as the planner takes it over the nodes of a stage."""
    task: dict[str, float] = {}
    executor: dict[str, int] = {}
    for profile in profiles:
        for name, of_task in profile.taskResources.items():
            task[name] = max(of_task.amount, task.get(name, of_task.amount))
        for name, of_executor in profile.executorResources.items():
            executor[name] = max(of_executor.amount, executor.get(name, 0))
    memory = executor.get("memory", 0) + executor.get("pyspark.memory", 0)
    return Request(int(task.pop("cpus", 0)), memory * _MIB, executor.get("cores", 0), task)
