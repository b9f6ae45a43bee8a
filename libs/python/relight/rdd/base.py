"""What the operations on an RDD build on: how a run of steps becomes a node of lineage."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, Generic, NoReturn, Self

from relight._context_protocol import Context
from relight._native import NodeKind
from relight._plan import Node, Parent, call_site
from relight._splitting import is_splittable
from relight._types import Call, PartitionFunc, Step, T_co
from relight._user_functions import UserFunction, uses_in
from relight.resource import ResourceProfile, request_of
from relight.storagelevel import StorageLevel

_KINDS = {"emptyRDD": "EmptyRDD", "parallelize": "ParallelCollectionRDD", "union": "UnionRDD"}


class Partitioner:
    """Puts a key into partition `partitionFunc(key) % numPartitions`."""

    def __init__(self, numPartitions: int, partitionFunc: PartitionFunc) -> None:
        self.numPartitions = numPartitions
        self.partitionFunc = partitionFunc

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Partitioner) and vars(self) == vars(other)

    def __call__(self, k: Any) -> int:
        return self.partitionFunc(k) % self.numPartitions


class BaseRDD(Generic[T_co]):
    """An RDD without its operations: its place in the lineage, and the means to extend that.

    It is either a node of lineage, or one more step on its parent. As in PySpark, a run of steps is
    pickled only when a shuffle, a cache or an action ends it; until then, its functions see changes
    to the variables that they use.
    """

    def __init__(self, jrdd: Node | None, ctx: Context, jrdd_deserializer: object = None) -> None:
        self.ctx = ctx
        self.partitioner: Partitioner | None = None
        self.is_cached = False
        self.is_checkpointed = False
        self._own_node: Node | None = jrdd
        self._link: tuple[BaseRDD[Any], Step] | None = None
        #: Given the steps that follow, makes one that does less in place of this RDD's own.
        self._narrowed: Callable[[list[Step]], Step] | None = None
        self._functions: list[UserFunction] | None = None
        self._partitions = jrdd.partitions if jrdd else 0
        self._site = jrdd.site if jrdd else call_site()
        self._id: int | None = next(ctx._rdd_ids) if jrdd else None
        self._name: str | None = None
        self._level = StorageLevel.NONE
        self._locally_checkpointed = False
        self._profile: ResourceProfile | None = None
        #: Whether its step makes a stage a barrier stage.
        self._barrier = False
        #: PySpark's batch size for this RDD, which decides cartesian's order; zero if it grows.
        self._batch = 0

    def _then(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        indexed: bool = False,
        keep: bool = False,
    ) -> BaseRDD[Any]:
        """A child that applies one more Step. With `keep`, it keeps this RDD's partitioner."""
        child: BaseRDD[Any] = type(self)(None, self.ctx)
        child._partitions = self._partitions
        child._link = self, (function, arguments, indexed)
        child.partitioner = self.partitioner if keep else None
        return child

    def _user_functions(self) -> list[UserFunction]:
        """Those in the step that leads to this RDD."""
        if self._functions is None:
            assert self._link
            self._functions = [UserFunction(self._site, use) for use in uses_in(self._link[1])]
        return self._functions

    def _end_pipeline(
        self, kind: NodeKind, site: tuple[str, str], write: Call | None = None, segments: int = 0
    ) -> Node:
        """A node that runs the steps since the nearest stored or wide ancestor."""
        steps: list[Step] = []
        functions: list[UserFunction] = []
        rdd: BaseRDD[Any] = self
        fused: list[BaseRDD[Any]] = []
        while rdd._link and not (rdd.is_cached and rdd._own_node):
            functions += reversed(rdd._user_functions())
            fused.append(rdd)
            steps.append(rdd._narrowed(steps[::-1]) if rdd._narrowed else rdd._link[1])
            rdd = rdd._link[0]
        functions.reverse()
        if write:
            functions += (UserFunction(site, use) for use in uses_in(write))
        profiler = None if kind == NodeKind.data else self.ctx._new_profiler(self.id())
        payload = self.ctx._jobs.new_payload()
        work = steps[::-1], write, profiler
        node = Node(
            self._partitions,
            [Parent(rdd._node())],
            pipeline=payload.pack(work) if any(work) else b"",
            blobs=payload.blobs,
            kind=kind,
            segments=segments,
            site=site,
            functions=functions,
            splittable=rdd._node().takes_turns and is_splittable(work[0]),
        )
        node.barrier = any(one._barrier for one in fused)
        node.profiles = [one._profile for one in fused if one._profile]
        shown = ((*one._site, one._shown_name()) for one in reversed(fused))
        node.fused_steps = [step for step, _ in itertools.groupby(shown)]
        return node

    def _ends_barrier_stage(self) -> bool:
        """If so, an action must be one job: each would run all tasks anew, as another gang."""
        rdd: BaseRDD[Any] = self
        while rdd._link and not rdd._barrier:
            rdd = rdd._link[0]
        return rdd._barrier or rdd._node().barrier or rdd._node().behind_barrier

    def _node(self) -> Node:
        """The node that holds this RDD's records. Making it pickles the steps, once."""
        if self._own_node is None:
            self._own_node = self._end_pipeline(NodeKind.data, self._site)
            self._own_node.name = self._shown_name()
        return self._own_node

    def _result(self) -> Node:
        """A new result node that collects this RDD. Each job needs its own."""
        return Node(self._partitions, [Parent(self._node())], kind=NodeKind.result)

    def _run(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        indexed: bool = False,
        partitions: Sequence[int] | None = None,
    ) -> list[Any]:
        """Runs a job that applies `function` to each partition, and collects what that gives."""
        last = self._then(function, *arguments, indexed=indexed)
        return self.ctx._jobs.run(last._end_pipeline(NodeKind.result, last._site), partitions)

    def __repr__(self) -> str:
        method, place = self._site
        kind = _KINDS.get(method, "PythonRDD")
        return f"{self._name or ''} {kind}[{self.id()}] at {method} at {place}".lstrip()

    def __reduce__(self) -> NoReturn:
        raise RuntimeError(
            "an RDD can be used only in the driver, not in a broadcast or in a function that "
            "tasks run, as in a.map(lambda x: b.count() * x)"
        )

    @property
    def context(self) -> Any:
        """The SparkContext that made this RDD."""
        return self.ctx

    def id(self) -> int:
        if self._id is None:
            self._id = next(self.ctx._rdd_ids)
        return self._id

    def name(self) -> str | None:
        return self._name

    def setName(self, name: str) -> Self:
        """Names it in its repr, and on the web page."""
        self._name = name
        if node := self._own_node:
            node.name = self._shown_name()
            if node.handle:
                self.ctx._jobs.session.set_name(node.handle, node.name)
        return self

    def _shown_name(self) -> bytes:
        return str(self._name).encode(errors="replace") if self._name else b""

    def getNumPartitions(self) -> int:
        return self._partitions

    def toDebugString(self) -> bytes:
        """The lineage, indented at each shuffle."""
        return self.ctx._jobs.realize(self._node()).describe()

    def withResources(self, profile: ResourceProfile) -> Self:
        """Gives each task of a stage with this RDD what the profile asks for."""
        if not isinstance(profile, ResourceProfile):
            raise TypeError(f"withResources takes a ResourceProfile, not {type(profile).__name__}")
        if node := self._own_node:
            profiles = [*(other for other in node.profiles if other is not self._profile), profile]
            if node.handle:
                self.ctx._jobs.session.set_resources(node.handle, *request_of(profiles))
            node.profiles = profiles
        self._profile = profile
        return self

    def getResourceProfile(self) -> ResourceProfile | None:
        return self._profile
