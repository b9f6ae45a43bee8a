"""Values that reach each executor once."""

import pickle
import weakref
from functools import cached_property
from typing import IO, Any, Generic

import cloudpickle

from relight import _native, _pickling
from relight._context_protocol import Context
from relight._types import T
from relight.errors import Error, no_stop_iteration
from relight.taskcontext import current_task, in_worker

#: The driver's broadcasts, so that one inside a result or another broadcast unpickles to itself.
_originals: "weakref.WeakValueDictionary[bytes, Broadcast[Any]]" = weakref.WeakValueDictionary()


def _unpickle(blob_id: bytes) -> "Broadcast[Any]":
    if original := _originals.get(blob_id):
        return original
    handle: Broadcast[Any] = Broadcast.__new__(Broadcast)
    handle._blob_id, handle._blobs = blob_id, []
    return handle


def _load(data: memoryview) -> Any:
    if data[0] == pickle.PROTO[0]:  # No encoded record starts with this byte.
        return _pickling.unpack(data)
    return _pickling.without_gc(next, _native.decode(data))


class Broadcast(Generic[T]):
    """A read-only copy of a value as it was when SparkContext.broadcast was called."""

    def __init__(self, sc: Context, value: T) -> None:
        payload = sc._jobs.new_payload()
        written = _native.BlobWriter()
        if _native.is_unshared_data(value):
            written.write_records((value,))
        else:
            payload.pack_into(written, value)
        blob = sc._jobs.session.share_written(written)
        self._blob_id = blob.id
        self._blobs = [blob, *payload.blobs]
        _originals[blob.id] = self

    def _held_blobs(self) -> list[_native.Blob]:
        if not self._blobs:
            raise Error("this broadcast variable cannot be used after destroy()")
        return self._blobs

    @cached_property
    def value(self) -> T:
        if in_worker():
            return current_task().broadcast(self._blob_id, _load)  # type: ignore[no-any-return]
        with no_stop_iteration:
            return _load(memoryview(self._held_blobs()[0]))  # type: ignore[no-any-return]

    def unpersist(self, blocking: bool = False) -> None:
        """Does nothing: executors drop their copies by themselves."""
        self._require_driver("unpersist")

    def destroy(self, blocking: bool = False) -> None:
        """Frees the value once no RDD needs it. No new job may use it."""
        self._require_driver("destroy")
        self._held_blobs()
        self._blobs = []

    def _require_driver(self, method: str) -> None:
        if in_worker():
            raise RuntimeError(f"Broadcast.{method} can be called only in the driver")

    def dump(self, value: T, f: IO[bytes]) -> None:
        """Pickles `value` into a file, and closes that."""
        with f:
            cloudpickle.dump(value, f)

    def load(self, file: IO[bytes]) -> T:
        return pickle.load(file)  # type: ignore[no-any-return]

    def load_from_path(self, path: str) -> T:
        with open(path, "rb") as file:
            return self.load(file)

    def __reduce__(self) -> tuple[Any, ...]:
        if not in_worker():
            _pickling.retain(self._held_blobs())
        return _unpickle, (self._blob_id,)
