"""Deals with the parts of a key that Python compares by identity. The extension calls this.

Keys are copied on their way, and a copy of such a part equals no other, unless unpickling finds the
same object again.
"""

import pickle
from types import FunctionType, ModuleType
from typing import Any

from relight._pickling import dump_record, load_record, overrides
from relight.errors import FatalError

_REMEMBERED_KEYS = 1024


def name_of_singleton(value: Any) -> str | None:
    """For an object that hashes by its address: a name to hash instead, if unpickling gives the
    same object again, as for a module or Ellipsis. Otherwise it equals no key of another task."""
    cls = type(value)
    if isinstance(value, ModuleType):
        return value.__name__
    if not overrides(cls, "__reduce__", "__reduce_ex__", "__new__"):
        return None
    try:
        is_singleton = load_record(dump_record(value)) is value
    except (pickle.PicklingError, TypeError):
        return None
    return str(getattr(value, "__name__", cls.__name__)) if is_singleton else None


def _survives_copying(function: FunctionType) -> bool:
    pickled = dump_record(function)
    return load_record(pickled) is load_record(pickled)


def refuse_split(key: object, parts: list[object], recent: set[object]) -> None:
    """Takes a key whose copies differ from each other, and its parts that hash by identity. Raises
    if the key evidently stands for one that other records have too, which it would never meet.

    `recent` holds the task's latest such keys. Objects that are made for one record each are
    rightly different keys, so for objects only a repeat is evidence.
    """
    objects = [part for part in parts if not isinstance(part, FunctionType)]
    for part in parts:
        if isinstance(part, FunctionType) and not _survives_copying(part):
            raise FatalError(
                f"a key holds the function {part.__qualname__}, whose copies are not equal, so "
                "equal keys would not meet: use a name instead, or a function that `def` defines "
                "at the top level"
            )
    if not objects:
        return
    if key in recent:
        raise FatalError(
            f"several keys hold the same {type(objects[0]).__qualname__} instance, whose copies "
            "are not equal, so the keys would not meet: give its class __eq__ and __hash__, or use "
            "a string or an enum member instead"
        )
    if len(recent) == _REMEMBERED_KEYS:
        recent.clear()
    recent.add(key)
