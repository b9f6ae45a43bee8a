"""Lineage as the driver builds it. The cluster hears of a node when a job first needs it."""

import functools
import io
import os
import pickle
import sys
from collections.abc import Sequence
from typing import NamedTuple

from relight import _native
from relight._native import Mapping, NodeKind
from relight._types import Call
from relight._user_functions import Lineage, NodeFunctions, UserFunction, lineage_of
from relight.resource import ResourceProfile, request_of

_PACKAGE = os.path.dirname(__file__) + os.sep


#: Local properties that say how to show, schedule or cancel a job, but not what it computes.
GROUP = "spark.jobGroup.id"
DESCRIPTION = "spark.job.description"
INTERRUPT = "spark.job.interruptOnCancel"
TAGS = "spark.job.tags"
POOL = "spark.scheduler.pool"
_LABELS = {GROUP, DESCRIPTION, INTERRUPT, TAGS, POOL, "callSite.short", "callSite.long"}


@functools.cache
def _public_name(method: str) -> str:
    first, *rest = method.strip("_").split("_")
    return first + "".join(word.title() for word in rest).replace("Rdd", "RDD")


def call_site() -> tuple[str, str]:
    """The method that the user's program called, and the FILE:LINE of that call."""
    frame, method = sys._getframe(1), ""
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, method = frame.f_back, frame.f_code.co_name
    return _public_name(method), f"{frame.f_code.co_filename}:{frame.f_lineno}"


class SharedCode(NamedTuple):
    """What a task loads before it runs any node."""

    #: The id of the blob that lists the files of SparkContext.addFile.
    file_list: bytes | None = None
    #: The driver's versions of the user's modules: a Snapshot.listing.
    modules: bytes | None = None


class NodeCode(NamedTuple):
    """All that a worker is told about a node. `read` and `pipeline` are Node's, pickled."""

    shared: SharedCode
    properties: dict[str, str]
    read: bytes
    pipeline: bytes
    #: For reports: the operation that each of the user's functions in the pipeline belongs to.
    operations: list[str]

    def encode(self) -> tuple[bytes, bytes]:
        """The node's preamble and its code. A named checkpoint compares only the code.

        The preamble holds labels, and the modules, which CodeFingerprint compares.
        """
        custom: list[tuple[str, str]] = []
        labels: list[tuple[str, str]] = []
        for name in sorted(self.properties):
            (labels if name in _LABELS else custom).append((name, self.properties[name]))
        preamble = pickle.dumps((self.shared.modules, labels, self.operations))
        return preamble, pickle.dumps((self.shared.file_list, custom, self.read, self.pipeline))

    @staticmethod
    def decode(data: bytes) -> "NodeCode":
        file = io.BytesIO(data)
        modules, labels, operations = pickle.load(file)
        file_list, custom, read, pipeline = pickle.load(file)
        shared = SharedCode(file_list, modules)
        return NodeCode(shared, dict(custom + labels), read, pipeline, operations)


class Parent(NamedTuple):
    node: "Node"
    mapping: Mapping = Mapping.same
    argument: int = 0


class Node:
    """One node of the lineage. It gets a `handle` in the session when a job first needs it.

    A task gets the node's input from `read`, or else from its parents one after another. It then
    runs `pipeline` on that: the user's functions, pickled when the node was made.
    """

    def __init__(
        self,
        partitions: int,
        parents: Sequence[Parent] = (),
        *,
        read: Call | None = None,
        pipeline: bytes = b"",
        blobs: Sequence[_native.Blob] = (),
        kind: NodeKind = NodeKind.data,
        segments: int = 0,
        site: tuple[str, str] | None = None,
        functions: Sequence[UserFunction] = (),
        takes_turns: bool = False,
        splittable: bool = False,
    ) -> None:
        self.partitions = partitions
        self.site = site or call_site()
        self.handle: _native.Node | None = None
        self.cached = False
        #: It reads only shuffles and runs no function of the user's, so a child may be splittable.
        self.takes_turns = takes_turns
        self._splittable = splittable
        self.barrier = False
        #: Whether an ancestor in the same stage is a barrier node.
        self.behind_barrier: bool = any(
            (node.barrier or node.behind_barrier) and mapping != Mapping.shuffle
            for node, mapping, _ in parents
        )
        self.profiles: list[ResourceProfile] = []
        #: For the web page: its dataset's name; and each step of `pipeline`, with site and name.
        self.name = b""
        self.fused_steps: list[tuple[str, str, bytes]] = []
        self._parents = parents
        self._read = read
        self._pipeline = pipeline
        self._blobs = blobs
        self._kind = kind
        self._segments = segments
        self._functions = NodeFunctions(functions) if functions else None
        #: The user's functions in this node and its nearest ancestors.
        self.lineage: Lineage = lineage_of([p.node.lineage for p in parents], self._functions)

    def realize(
        self, session: _native.Session, shared: SharedCode, properties: dict[str, str]
    ) -> _native.Node:
        """Adds to the session this node and those of its ancestors that are still missing."""
        pending = [self]
        while pending:
            node = pending[-1]
            if missing := [parent.node for parent in node._parents if not parent.node.handle]:
                pending += reversed(missing)
            elif not pending.pop().handle:
                node._add(session, shared, properties)
        assert self.handle
        return self.handle

    def _add(
        self, session: _native.Session, shared: SharedCode, properties: dict[str, str]
    ) -> None:
        read = pickle.dumps(self._read) if self._read else b""
        functions = self._functions.functions if self._functions else ()
        operations = [function.operation for function in functions]
        code = NodeCode(shared, properties, read, self._pipeline, operations).encode()
        parents = [(node.handle, mapping, argument) for node, mapping, argument in self._parents]
        shape = self._kind, self.partitions, self._segments, parents
        reads_all = not (self._read or self._pipeline)
        handle = session.add(
            *shape, *code, self._blobs, *self.site, self._splittable, reads_all, self.fused_steps
        )
        if self.name:
            session.set_name(handle, self.name)
        if self.profiles:
            session.set_resources(handle, *request_of(self.profiles))
        if self.barrier:
            session.set_barrier(handle)
        self.handle = handle
        if self._functions:
            self._functions.node = handle.id
        if self.cached:
            session.set_cached(self.handle, True)
        # The session owns these now, so that a checkpoint frees them when it cuts the lineage.
        self._parents, self._blobs, self._read, self._pipeline = (), (), None, b""


def revise_shared_code(session: _native.Session, shared: SharedCode) -> None:
    """Hands new added files or module versions to the nodes that the session has already."""
    for handle in session.nodes():
        session.revise(handle, *NodeCode.decode(handle.code)._replace(shared=shared).encode())
