"""Tells the runtime what a function or a class is. It goes by what an object is, never by the name
that it was found under, so a patched built-in is simply unknown."""

import builtins
import enum
import os
import sys
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MethodDescriptorType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import Any

from relight._native import Row

_STANDARD_LIBRARY = os.path.join(os.path.dirname(os.__file__), "")
_PACKAGE = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")
#: These are plain loops over functions in C, and are compiled as the user's code is.
_COMPILED_MODULES = ("heapq.py", "random.py")
#: The table of built-ins has these, though they are written in Python.
_CLASSES_IN_PYTHON = (("collections", "Counter"), ("csv", "DictReader"))
_IMMUTABLE_TYPE = 1 << 8

#: Built-in types whose operations run no code of the user's and change none of its variables.
_PLAIN_TYPES = {
    *("int", "float", "complex", "str", "bytes", "range", "slice"),
    *("datetime.datetime", "datetime.date", "datetime.time", "datetime.timedelta"),
    *("datetime.timezone", "decimal.Decimal", "re.Pattern", "re.Match", "hashlib.HASH"),
    *("struct.Struct", "time.struct_time", "random.Random", "io.StringIO"),
}
#: Built-in types that run the user's code only for what they hold.
_CONTAINERS = {
    *("list", "tuple", "dict", "set", "frozenset", "bytearray"),
    *("collections.deque", "collections.defaultdict", "collections.OrderedDict"),
}
#: Built-in functions that run no code of the user's, as long as their arguments are of plain types.
_PLAIN_MODULES = {
    *("math", "cmath", "operator", "hashlib", "zlib", "binascii", "struct", "time", "unicodedata"),
    *("abs", "ascii", "bin", "chr", "divmod", "format", "hash", "hex", "oct", "ord", "pow"),
    *("repr", "round", "len", "min", "max", "bool", "heapq"),
}
#: What a named tuple's class may define without changing how its instances act as tuples.
_NAMED_TUPLE_HOOKS = {"__new__", "__repr__", "__getnewargs__", "__replace__", "__class_getitem__"}
_ANNOTATION_HOOKS = {"__annotate__", "__annotate_func__", "__init_subclass__"}


def _qualified(module: str, name: str) -> str:
    """Without the underscore of a module that is the C part of another."""
    return name if module == "builtins" else f"{module.lstrip('_')}.{name}"


def is_library(code: CodeType) -> bool:
    """Whether it is of Python's library or an installed package, and so is not compiled."""
    path = code.co_filename
    file = path.removeprefix(_STANDARD_LIBRARY)
    is_median = file == "statistics.py" and code.co_name == "median"
    if path.startswith(_PACKAGE) or file in _COMPILED_MODULES or is_median:
        return False
    return path.startswith((_STANDARD_LIBRARY, "<frozen")) or "-packages" + os.sep in path


def name_of(callee: Any) -> str | None:
    """The name that a function or class of Python's own has in the table of built-ins."""
    if callee is Row:
        return "relight.Row"
    if isinstance(callee, type):
        module = sys.modules.get(callee.__module__)
        is_known = (callee.__module__, callee.__name__) in _CLASSES_IN_PYTHON
        if callee.__flags__ & _IMMUTABLE_TYPE or (
            is_known and getattr(module, callee.__name__, None) is callee
        ):
            return _qualified(callee.__module__, callee.__name__)
        return "random.Random" if callee.__module__ in ("random", "_random") else None
    if type(callee) is FunctionType and callee.__code__.co_filename.startswith(_STANDARD_LIBRARY):
        name = callee.__code__.co_qualname.replace("namedtuple.<locals>", "namedtuple")
        return _qualified(callee.__globals__.get("__name__", ""), name)
    if type(callee) in (MethodDescriptorType, WrapperDescriptorType):
        return f"{name_of(callee.__objclass__)}.{callee.__name__}"
    if isinstance(callee, BuiltinFunctionType):
        owner = callee.__self__
        if isinstance(owner, ModuleType):
            return _qualified(owner.__name__, callee.__name__)
        if callee.__qualname__ == "str.maketrans":
            return callee.__qualname__
        classes = owner.__mro__ if isinstance(owner, type) else type(owner).__mro__
        for cls in classes:
            if callee.__name__ in vars(cls) and not hasattr(vars(cls)[callee.__name__], "__code__"):
                return f"{name_of(cls)}.{callee.__name__}"
    return None


def builtins_of(function: Any) -> dict[str, Any]:
    names: dict[str, Any] = function.__builtins__
    return names


def identify(callee: Any) -> tuple[str, bool, bool]:
    """Its name or "", whether it runs no code of the user's if its arguments are plain, and
    whether it is a function that may be compiled."""
    name = name_of(callee) or ""
    if type(callee) is FunctionType and not is_library(callee.__code__):
        return name, False, builtins_of(callee) is vars(builtins)
    owner = name.rpartition(".")[0] or name
    is_plain = name in _PLAIN_TYPES or owner in _PLAIN_TYPES or owner in _PLAIN_MODULES
    is_plain = is_plain or name in _CONTAINERS or owner in _CONTAINERS
    # Other threads change variables during a sleep, which is how a loop waits for them.
    is_plain = (is_plain or owner == "re") and name not in ("re.compile", "time.sleep")
    return name, is_plain, False


def is_usual_generator(cls: type) -> bool:
    """Whether nothing has replaced the methods of `random.Random` that its others call."""
    called = "random", "getrandbits", "randrange", "_randbelow"
    return all(str(name_of(getattr(cls, name))).startswith("random.Random.") for name in called)


def _is_named_tuple(cls: Any) -> bool:
    made = cls.__new__
    if not getattr(made, "__globals__", {}).get("__name__", "").startswith("namedtuple_"):
        return False
    if made.__code__.co_varnames[1 : made.__code__.co_argcount] != getattr(cls, "_fields", None):
        return False
    hooks = {
        name
        for base in cls.__mro__
        if base not in (tuple, object)
        for name, value in vars(base).items()
        if name.startswith("__") and callable(value)
    }
    # Not `__dictoffset__`, since cloudpickle's copy of any class has a dict.
    has_no_dict = all(vars(base).get("__slots__") == () for base in cls.__mro__[:-2])
    has_one_maker = sum("_make" in vars(base) for base in cls.__mro__) == 1
    return has_no_dict and has_one_maker and hooks <= _NAMED_TUPLE_HOOKS | _ANNOTATION_HOOKS


def _is_plain_class(cls: Any) -> bool:
    return (
        cls.__new__ is object.__new__
        and cls.__dictoffset__ != 0
        and cls.__getattribute__ is object.__getattribute__
        and not getattr(cls, "__abstractmethods__", None)
        and not hasattr(cls, "__del__")
        and not any(vars(base).get("__slots__") for base in cls.__mro__)
    )


class Shape(enum.IntEnum):
    """As in runtime/classes.hpp."""

    OPAQUE = 0
    PLAIN = 1
    CONTAINER = 2
    NAMED_TUPLE = 3
    ATTRIBUTES = 4


def describe_class(cls: Any) -> tuple[Shape, tuple[str, ...]]:
    """How compiled code may hold its instances, and a named tuple's fields."""
    if name_of(cls) in _PLAIN_TYPES:
        return Shape.PLAIN, ()
    if name_of(cls) in _CONTAINERS:
        return Shape.CONTAINER, ()
    if type(cls).__call__ is type.__call__:
        if issubclass(cls, tuple) and _is_named_tuple(cls):
            return Shape.NAMED_TUPLE, cls._fields
        if _is_plain_class(cls):
            return Shape.ATTRIBUTES, ()
    return Shape.OPAQUE, ()
