"""Pickles functions, and the records that the extension cannot encode by itself.

cloudpickle writes a class of `__main__` out in full, which is too much to repeat in each record.
So the driver shares every such class that it ships as a blob, and records hold only the blob's id.
"""

import gc
import io
import operator
import pickle
import threading
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, TypeVar

import cloudpickle

from relight import _dynamic_code, _native
from relight._types import T, U
from relight.taskcontext import current_task

#: All that the picklers below treat specially. They let any other object pass at once, for speed.
_CODE_TYPES = (type, FunctionType, MethodType, TypeVar)

_id_of_class: dict[type, bytes] = {}
_class_of_id: dict[bytes, type] = {}
#: Types of records that need cloudpickle, so that the standard pickler is not tried again.
_hold_dynamic_code: set[type] = set()
#: Relight's own functions that are pickled by name, by their ids. Every job has some, and
#: cloudpickle is slow to find that out.
_own_named_functions: dict[int, FunctionType] = {}


class _Thread(threading.local):
    payload: "Payload | None" = None


_thread = _Thread()


def _register(classes: dict[type, bytes]) -> None:
    _id_of_class.update(classes)
    _class_of_id.update(zip(classes.values(), classes, strict=True))


def _register_shipped(classes: dict[type, bytes], functions: dict[FunctionType, str]) -> None:
    _register(classes)
    _dynamic_code.register_functions(functions)


def forget_shipped_code() -> None:
    _dynamic_code.forget_functions()
    _id_of_class.clear()
    _class_of_id.clear()
    _hold_dynamic_code.clear()


def _shared_class(blob_id: bytes) -> type:
    if blob_id not in _class_of_id:
        _register({pickle.loads(current_task().blob(blob_id)): blob_id})
    return _class_of_id[blob_id]


def _is_dynamic(cls: type) -> bool:
    """Whether cloudpickle sends the class by value, because workers cannot import it."""
    reduced = _dynamic_code.Pickler(io.BytesIO()).reducer_override(cls)
    return reduced is not NotImplemented and cls.__module__ != "builtins"


class Payload:
    """Pickles one value for workers, and collects the blobs that the value refers to.

    While it is entered as a context manager, it also collects for records that this thread encodes.
    """

    def __init__(self, share_until_stop: Callable[[bytes], bytes]) -> None:
        self.blobs: list[_native.Blob] = []
        self._share_until_stop = share_until_stop
        self._classes: dict[type, bytes] = {}
        self.functions: dict[FunctionType, str] = {}

    def __enter__(self) -> None:
        self._outer, _thread.payload = _thread.payload, self

    def __exit__(self, *exception: object) -> None:
        _thread.payload = self._outer

    def include(self, cls: type) -> None:
        if cls not in self._classes:
            self._classes[cls] = self._share_until_stop(_dynamic_code.dumps(cls))
            _register({cls: self._classes[cls]})

    def pack(self, value: object) -> bytes:
        """For unpack()."""
        self.pack_into(file := io.BytesIO(), value)
        return file.getvalue()

    def pack_into(self, file: Any, value: object) -> None:
        """The payload is pickled last, when it knows all the code in the value."""
        try:
            with self:
                _ClosurePickler(file).dump((value, self))
        except (TypeError, AttributeError, RuntimeError, StopIteration) as error:
            raise pickle.PicklingError(f"Could not serialize object: {error}") from error

    def __reduce__(self) -> tuple[Any, ...]:
        return _register_shipped, (self._classes, self.functions)


def without_gc(build: Callable[[U], T], source: U) -> T:
    """Pauses the garbage collector, which would only slow down building many live objects."""
    if not gc.isenabled():
        return build(source)
    gc.disable()
    try:
        return build(source)
    finally:
        gc.enable()


def unpack(data: bytes | memoryview) -> Any:
    return without_gc(pickle.loads, data)[0]


def retain(blobs: list[_native.Blob]) -> None:
    """Keeps the blobs alive for as long as the value that this thread is pickling for workers."""
    if _thread.payload:
        _thread.payload.blobs += blobs


class _ClosurePickler(_dynamic_code.Pickler):
    def reducer_override(self, obj: object) -> Any:
        if not isinstance(obj, _CODE_TYPES) or id(obj) in _own_named_functions:
            return NotImplemented
        reduced = super().reducer_override(obj)
        if reduced is NotImplemented:
            if type(obj) is FunctionType and str(obj.__module__).startswith("relight."):
                _own_named_functions[id(obj)] = obj
        elif payload := _thread.payload:
            if isinstance(obj, type):
                payload.include(obj)
            elif type(obj) is FunctionType and (name := _dynamic_code.name_of_function(obj)):
                payload.functions[obj] = name
        return reduced


def _blob_of_class(cls: type) -> bytes | None:
    if _thread.payload and _is_dynamic(cls):
        _thread.payload.include(cls)
    return _id_of_class.get(cls)


def _is_class_method(method: MethodType) -> bool:
    owner = method.__self__
    return isinstance(owner, type) and getattr(owner, getattr(method, "__name__", ""), 0) == method


class _RecordPickler(_dynamic_code.Pickler):
    def reducer_override(self, obj: object) -> Any:
        if not isinstance(obj, _CODE_TYPES):
            return NotImplemented
        if isinstance(obj, type) and (blob_id := _blob_of_class(obj)):
            return _shared_class, (blob_id,)
        if type(obj) is FunctionType and (name := _dynamic_code.name_of_function(obj)):
            return _dynamic_code.find_function, (name, _dynamic_code.dumps(obj))
        if type(obj) is MethodType and _is_class_method(obj):
            return getattr, (obj.__self__, obj.__name__)  # cloudpickle would copy its function.
        return super().reducer_override(obj)


class _PlainPickler(pickle.Pickler):
    """Unlike its base, it can be given a `persistent_id` in every version of Python."""


class _RecordUnpickler(pickle.Unpickler):
    persistent_load = staticmethod(lambda part: part)


def _dump_with(kind: type[pickle.Pickler], record: object) -> bytes:
    pickler = kind(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
    pickler.persistent_id = _native.new_finder_of_equal_parts()  # type: ignore[method-assign]
    pickler.dump(record)
    return file.getvalue()


def _dump_by_name(record: object) -> bytes | None:
    """Uses the standard pickler, which is several times faster. None if workers could not import
    a class or function in the record."""
    if type(record) not in _hold_dynamic_code and not cloudpickle.list_registry_pickle_by_value():
        try:
            if b"__main__" not in (data := _dump_with(_PlainPickler, record)):
                return data
        except (pickle.PicklingError, AttributeError, TypeError):
            pass
        _hold_dynamic_code.add(type(record))
    return None


def dump_record(record: object) -> bytes:
    """Its bytes do not show which equal strings or tuples are one object."""
    return _dump_by_name(record) or _dump_with(_RecordPickler, record)


def load_record(data: bytes) -> Any:
    return _RecordUnpickler(io.BytesIO(data)).load()


def overrides(cls: type, *hooks: str) -> bool:
    return any(getattr(cls, hook, None) is not getattr(object, hook, None) for hook in hooks)


def _is_plain(cls: Any) -> bool:
    """Whether an instance is just its class and its `__dict__`, or is a named tuple."""
    if overrides(cls, "__getstate__", "__setstate__", "__getnewargs_ex__"):
        return False
    if issubclass(cls, tuple):
        return hasattr(cls, "_fields")
    return (
        cls.__new__ is object.__new__
        and cls.__dictoffset__ != 0
        and not any(vars(base).get("__slots__") for base in cls.__mro__)
    )


def name_class(cls: type) -> tuple[bytes | None, bool]:
    """Tells the extension how to encode instances of a class.

    The first result is a name for find_class(), or None if instances must be pickled. The second
    says whether they are plain; of the others, the extension asks reduce_record() for the parts.
    """
    reduces = overrides(cls, "__reduce__", "__reduce_ex__")
    special = cls in cloudpickle.CloudPickler.dispatch_table or issubclass(cls, type)
    if special or not (reduces or _is_plain(cls)):
        return None, False
    blob_id = _blob_of_class(cls)
    try:
        return b"#" + blob_id if blob_id else dump_record(cls), not reduces
    except pickle.PicklingError:  # Some built-in types have no name, though their instances do.
        return None, False


reduce_record = operator.methodcaller("__reduce_ex__", 4)


def find_class(name: bytes) -> type:
    return _shared_class(name[1:]) if name.startswith(b"#") else load_record(name)
