"""Runs tasks. The extension calls a Runner for each, and does all that is done per record."""

import faulthandler
import functools
import gc
import os
import pickle
import sys
from collections.abc import Iterable
from typing import Any

from relight import (
    _dynamic_code,
    _module_versions,
    _native,
    _pickling,
    _splitting,
    accumulators,
    files,
    taskcontext,
)
from relight._native import Compiling
from relight._plan import NodeCode
from relight._types import Call
from relight._user_functions import uses_in
from relight.errors import Error, FatalError

_PACKAGE = os.path.dirname(_pickling.unpack.__code__.co_filename) + os.sep


def _describe(error: BaseException) -> str:
    """The traceback, without Relight's own frames."""
    import traceback

    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_PACKAGE)]
    if isinstance(error, Error) and not report.stack:
        return str(error)
    text = "".join(report.format()).rstrip()
    if isinstance(error, ModuleNotFoundError):
        text += (
            f"\nThe executor's Python, {sys.executable} on {os.uname().nodename}, lacks the module "
            f"{error.name}: install it there, or ship it with addPyFile or --py-files."
        )
    return text


#: The unpickled pipeline of each node that the running task has begun, and what survey() has found
#: among so many of them.
_pipelines: dict[int, Any] = {}
_surveys: dict[int, tuple[str, bool]] = {}
#: For find_step(): those nodes' NodeCode.operations, and the index of each function in a pipeline.
_operations: dict[int, list[str]] = {}
_indexes: dict[int, tuple[Any, dict[tuple[str, int], int]]] = {}


def survey() -> tuple[str, bool]:
    """The extension asks this before it compiles a step. See _compiler.stage."""
    from relight._compiler import stage

    if len(_pipelines) not in _surveys:
        _surveys[len(_pipelines)] = stage.survey(_pipelines.values())
    return _surveys[len(_pipelines)]


def find_step(kind: str, function: object) -> tuple[int, int, str]:
    """The extension asks this for the report of a step: its node, its index among the user's
    functions there, and its operation. The node is zero for a function of Relight's own."""
    for node, pipeline in reversed(_pipelines.copy().items()):  # Another thread may add one.
        if node not in _indexes or _indexes[node][0] is not pipeline:
            steps, write, _ = pipeline
            uses = [use for step in (*steps, write) if step for use in uses_in(step)]
            places = {(how, id(f)): index for index, (how, f) in reversed([*enumerate(uses)])}
            # An object may unpickle as another, and then the driver has counted differently.
            _indexes[node] = pipeline, places if len(uses) == len(_operations[node]) else {}
        if (index := _indexes[node][1].get((kind, id(function)))) is not None:
            return node, index, _operations[node][index]
    return 0, 0, ""


def _start_task(code: NodeCode) -> None:
    _dynamic_code.forget_functions()
    if _module_versions.adopt(code.shared.modules):
        # These caches may hold objects of the modules that were replaced.
        _pickling.forget_shipped_code()
        _native.forget_broadcasts()


@functools.cache
def _finish_start() -> None:
    """What must follow the start of the extension's worker. It runs once."""
    # The worker has read and erased this variable, but Python keeps a copy of each.
    os.environ.pop(_native.s3_settings_variable, None)
    # Enabled after the worker's own crash handler, so that the Python stack is printed first.
    faulthandler.enable(2, all_threads=False)


def _flush_after_failure() -> None:
    """An unfinished line belongs with the task's error, which a broken stream must not replace."""
    import contextlib

    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()


class Runner:
    """Runs the tasks of one stage. `code` has an encoded NodeCode for each node."""

    def __init__(self, code: dict[int, bytes]) -> None:
        _finish_start()
        self._code = {node: NodeCode.decode(data) for node, data in code.items() if data}
        #: Unpickled by the first task that needs one, since only a task can load a Table.
        self._reads: dict[int, Call] = {}
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 1000 + 8 * len(code)))

    def compute(
        self, task: _native.Task, node: int, partition: int, output: _native.Output
    ) -> tuple[bytes, bool] | None:
        """Returns what went wrong, if anything did, and whether that is fatal."""
        is_new_task = taskcontext.enter(task, self._code[node].properties)
        try:
            if is_new_task:
                _start_task(self._code[node])
            steps, write, profiler = self._prepare(node)
            arguments = (task, node, partition, steps, write, output)
            if profiler:
                profiler.profile(lambda: self._write(*arguments))
            else:
                self._write(*arguments)
            sys.stdout.flush()
            sys.stderr.flush()
        except BaseException as error:
            _flush_after_failure()
            text = _describe(error).replace("\0", "\\x00").encode(errors="backslashreplace")
            return text, isinstance(error, FatalError)
        finally:
            if is_new_task:
                _pipelines.clear()
                _surveys.clear()
                _operations.clear()
                _indexes.clear()
        return None

    def _prepare(self, node: int) -> Any:
        """Returns the node's steps, writer and profiler. Each task gets its own copy."""
        code = self._code[node]
        if code.shared.file_list:
            files.install_in_worker(code.shared.file_list)
        if not code.pipeline:
            return (), None, None
        _operations[node] = code.operations
        pipeline = _pipelines[node] = _pickling.unpack(code.pipeline)
        return pipeline

    def _write(
        self,
        task: _native.Task,
        node: int,
        partition: int,
        steps: Any,
        write: Any,
        output: _native.Output,
    ) -> None:
        if task.is_piece:
            _splitting.write_piece(task, self._read(task, node, partition), steps, write, output)
            return
        function, arguments = write or (_native.write_records, ())
        function(self._run(task, node, partition, steps), output, *arguments)

    def _read(self, task: _native.Task, node: int, partition: int) -> Any:
        inputs = [self._input(task, *edge) for edge in task.edges(node, partition)]
        if pickled := self._code[node].read:
            read = self._reads.get(node) or self._reads.setdefault(node, pickle.loads(pickled))
            return read[0](inputs, partition, *read[1])
        return inputs[0] if len(inputs) == 1 else _native.chain(inputs)

    def _run(self, task: _native.Task, node: int, partition: int, steps: Any) -> Iterable[Any]:
        if pieces := task.read_pieces(node):
            steps = steps[_splitting.Head.of(steps).end :]
        records: Iterable[Any] = pieces or self._read(task, node, partition)
        for function, arguments, indexed in steps:
            if indexed:
                records = function(*arguments, partition, records)
            else:
                records = function(*arguments, records)
        return records

    def _input(
        self, task: _native.Task, parent: int, stored: bool, begin: int, end: int
    ) -> Iterable[Any]:
        if end - begin > 1:
            parts = (self._input(task, parent, stored, p, p + 1) for p in range(begin, end))
            return _native.chain(parts)
        if stored:
            return task.read(parent, begin)
        return iter(self._run(task, parent, begin, self._prepare(parent)[0]))


def main(compile_mode: str) -> int:
    """`compile_mode` is the setting spark.relight.compile."""
    when = {"false": Compiling.never, "true": Compiling.when_it_pays, "always": Compiling.always}
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    _module_versions.start_recording()
    # Tasks allocate millions of records that seldom form cycles, so collect garbage less often.
    gc.freeze()
    gc.set_threshold(100_000, 20, 20)
    gc.enable()
    return _native.serve(
        Runner, accumulators.take_updates, when[compile_mode], os.fsencode(_PACKAGE)
    )
