"""The schema of Python's objects, as PySpark infers it."""

from __future__ import annotations

from array import array
from collections.abc import Collection, Iterable
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from relight.sql import types as t

_NULL = t.NullType()
#: A subclass comes before its base.
_TYPES: dict[type, t.DataType] = {
    type(None): _NULL,
    bool: t.BooleanType(),
    int: t.LongType(),
    float: t.DoubleType(),
    str: t.StringType(),
    bytes: t.BinaryType(),
    bytearray: t.BinaryType(),
    Decimal: t.DecimalType(38, 18),
    datetime: t.TimestampType(),
    date: t.DateType(),
    timedelta: t.DayTimeIntervalType(),
}
_ARRAY_ELEMENTS = {"b": "byte", "B": "short", "h": "short", "H": "int", "i": "int", "f": "float"}


def merge(old: t.DataType, new: t.DataType, column: str = "") -> t.DataType:
    if old is new or isinstance(new, t.NullType):
        return old
    if isinstance(old, t.NullType):
        return new
    if isinstance(old, t.StructType) and isinstance(new, t.StructType):
        others = {field.name: field.dataType for field in new}
        by_name = old.names != new.names
        types = (
            [others.get(name, _NULL) for name in old.names]
            if by_name
            else [f.dataType for f in new]
        )
        merged = [
            t.StructField(field.name, merge(field.dataType, other, column or field.name))
            for field, other in zip(old, types, strict=True)
        ]
        return t.StructType(
            merged + [field for field in new if by_name and field.name not in old.names]
        )
    if isinstance(old, t.ArrayType) and isinstance(new, t.ArrayType):
        return t.ArrayType(merge(old.elementType, new.elementType, column))
    if isinstance(old, t.MapType) and isinstance(new, t.MapType):
        key = merge(old.keyType, new.keyType, column)
        return t.MapType(key, merge(old.valueType, new.valueType, column))
    if type(old) is type(new):
        return old
    if (
        isinstance(old, t.AtomicType)
        and isinstance(new, t.AtomicType)
        and t.StringType() in (old, new)
    ):
        return t.StringType()
    raise TypeError(
        f"column {column!r} has both {old.simpleString()} and {new.simpleString()}; give a schema"
    )


class Inference:
    def __init__(self, dicts_are_structs: bool) -> None:
        self._dicts_are_structs = dicts_are_structs

    def of_rows(self, rows: Iterable[Any]) -> t.StructType:
        """A field that is always None is of NullType."""
        schema: t.DataType = _NULL
        seen: set[object] = set()
        for row in rows:
            # Rows of plain values mostly repeat a few combinations of types.
            shape = None
            if isinstance(row, tuple | list):
                shape = type(row), tuple(getattr(row, "__fields__", ())), *map(type, row)
                if shape in seen:
                    continue
            schema = merge(schema, self._of_record(row, ""))
            if shape and len(seen) < 1024 and all(cls in _TYPES for cls in shape[2:]):
                seen.add(shape)
        return t.StructType(t._parts(schema))

    def _of_record(self, record: Any, column: str) -> t.StructType:
        items: Iterable[tuple[str, Any]]
        if isinstance(record, tuple | list):
            names = getattr(record, "__fields__", None) or getattr(record, "_fields", None)
            items = zip(names or (f"_{n + 1}" for n in range(len(record))), record, strict=False)
        elif isinstance(record, dict) or (hasattr(record, "__dict__") and not callable(record)):
            items = sorted((record if isinstance(record, dict) else vars(record)).items())
        else:
            place = f"column {column!r}" if column else "a row"
            raise TypeError(
                f"cannot infer a schema for {place}, which is of type {type(record).__name__}"
            )
        return t.StructType(t.StructField(n, self.of_value(v, column or n)) for n, v in items)

    def of_values(self, values: Collection[Any], column: str) -> t.DataType:
        # A plain value's class tells its type, so one of each will do.
        one_of_each = dict(zip(map(type, values), values, strict=True))
        merged: t.DataType = _NULL
        for value in one_of_each.values() if one_of_each.keys() <= _TYPES.keys() else values:
            merged = merge(merged, self.of_value(value, column), column)
        return merged

    def of_value(self, value: Any, column: str) -> t.DataType:
        if known := _TYPES.get(type(value)):
            return known
        if isinstance(value, list):
            return t.ArrayType(self.of_values(value, column))
        if isinstance(value, dict) and self._dicts_are_structs:
            named = ((name, item) for name, item in value.items() if item is not None)
            return t.StructType(t.StructField(n, self.of_value(item, column)) for n, item in named)
        if isinstance(value, dict):
            return t.MapType(self.of_values(value, column), self.of_values(value.values(), column))
        if isinstance(value, array):
            ddl = _ARRAY_ELEMENTS.get(value.typecode)
            element = t.DataType.fromDDL(ddl) if ddl else self.of_values(value, column)
            return t.ArrayType(element, False)
        for cls, data_type in _TYPES.items():
            if isinstance(value, cls):
                return data_type
        if hasattr(value, "dtype") and value.dtype.kind in "iuf":  # NumPy's numbers and arrays.
            return self.of_value(value.tolist(), column)
        return self._of_record(value, column)
