"""Between batches and pandas, for toPandas and createDataFrame. It needs no pyarrow."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from relight._native import Batch
from relight.sql import _zones
from relight.sql import types as t
from relight.sql._schemas import to_native

_DTYPES: dict[type, str] = {
    t.ByteType: "int8",
    t.ShortType: "int16",
    t.IntegerType: "int32",
    t.LongType: "int64",
    t.FloatType: "float32",
    t.DoubleType: "float64",
    t.TimestampType: "datetime64[us]",
    t.TimestampNTZType: "datetime64[us]",
    t.DayTimeIntervalType: "timedelta64[us]",
}


def _numbers(batches: list[Batch], column: int, dtype: Any) -> Any:
    """As in PySpark, a null is NaN or NaT, and so makes floats of integers."""
    parts = [np.empty(0, dtype)]
    for values, nulls in (batch.numbers(column) for batch in batches):
        parts.append(np.frombuffer(values, dtype))
        if nulls and (mask := np.frombuffer(nulls, bool)).any():
            parts[-1] = parts[-1].astype(float if dtype.kind == "i" else dtype)
            parts[-1][mask] = dtype.type("NaT") if dtype.kind in "mM" else np.nan
    return np.concatenate(parts)


def _series(batches: list[Batch], schema: t.StructType, column: int, zone: str) -> Any:
    data_type = schema.fields[column].dataType
    if dtype := _DTYPES.get(type(data_type)):
        series = pd.Series(_numbers(batches, column, np.dtype(dtype)), copy=False)
        if isinstance(data_type, t.TimestampType):
            series = series.dt.tz_localize("UTC").dt.tz_convert(_zones.find(zone))
            series = series.dt.tz_localize(None)
        with suppress(ValueError):  # Nanoseconds reach only from 1677 to 2262.
            return series.astype(dtype.replace("[us]", "[ns]")) if "[" in dtype else series
        return series
    text_dtype = pd.Series([""]).dtype
    in_arrow = getattr(text_dtype, "storage", "") == "pyarrow"
    if isinstance(data_type, t.StringType) and in_arrow and batches:
        from relight.sql._arrow import pa, to_arrow

        row = to_native(schema[column : column + 1])
        chunks = [to_arrow(batch.select([(column,)]), row).column(0) for batch in batches]
        # This checks the UTF-8; what is not that gets its U+FFFD below.
        with suppress(pa.ArrowInvalid):
            (texts := pa.chunked_array(chunks)).validate(full=True)
            return pd.Series(text_dtype.__from_arrow__(texts), copy=False)
    row, values = to_native(schema), []
    for batch in batches:
        values += batch.values(row, column)
    is_plain = isinstance(data_type, t.StringType | t.BooleanType) and values
    return pd.Series(values, dtype=None if is_plain else object)


def to_pandas(batches: list[Batch], schema: t.StructType, zone: str) -> Any:
    columns = {index: _series(batches, schema, index, zone) for index in range(len(schema))}
    frame = pd.DataFrame(columns, index=pd.RangeIndex(sum(map(len, batches))), copy=False)
    frame.columns = schema.names
    return frame


def plain_arrow_table(frame: Any, like_arrow: bool) -> Any:
    """The frame as from_pandas() reads it, but with no object for each value.

    None unless pandas has pyarrow, and every column is of strings or of NumPy's plain numbers.
    """
    if (pa := sys.modules.get("pyarrow")) is None or frame.empty:
        return None
    arrays = []
    for _, series in frame.items():
        dtype = series.dtype
        if isinstance(dtype, np.dtype) and dtype.char in "?bhilqfd" and dtype.isnative:
            wide = {"i": np.int64, "f": np.float64}.get(dtype.kind, dtype)
            values = series.to_numpy(dtype if like_arrow else wide)
            arrays.append(pa.array(values, from_pandas=like_arrow))
        elif pd.api.types.infer_dtype(series) == "string":
            try:
                arrays.append(pa.array(series, pa.string(), from_pandas=True))
            except (pa.ArrowException, UnicodeError):
                return None
        else:
            return None
    return pa.Table.from_arrays(arrays, list(map(str, frame.columns)))


def from_pandas(frame: Any, like_arrow: bool) -> tuple[list[Any], list[t.DataType | None]]:
    """The values of each column, and its type if its dtype gives one.

    With PySpark's Arrow setting, NaN is null and numbers keep their width.
    """
    columns, types = [], []
    narrow = {dtype: cls() for cls, dtype in _DTYPES.items()} if like_arrow else {}
    by_kind = {"b": t.BooleanType(), "i": t.LongType(), "u": t.LongType(), "f": t.DoubleType()}
    by_kind |= {"M": t.TimestampType(), "m": t.DayTimeIntervalType()}
    for _, series in frame.items():
        kind = series.dtype.kind
        values = list(series.dt.to_pydatetime()) if kind == "M" else series.tolist()
        if like_arrow or not (kind == "f" and isinstance(series.dtype, np.dtype)):
            for index in np.flatnonzero(series.isna().to_numpy()):
                values[index] = None
        columns.append(values)
        types.append(narrow.get(str(series.dtype).lower()) if kind in "if" else None)
        types[-1] = types[-1] or by_kind.get(kind)
    return columns, types
