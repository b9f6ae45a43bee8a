"""createDataFrame: a schema and batches from an RDD, a list, pandas or Arrow."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import Any

from relight import _native
from relight._native import Batch
from relight.context import SparkContext
from relight.rdd import RDD
from relight.sql import _zones
from relight.sql import types as t
from relight.sql._inference import Inference, merge
from relight.sql._schemas import NativeType, all_types, as_struct, renamed, to_native
from relight.sql._sources import then
from relight.sql.conf import RuntimeConfig

#: PySpark looks at this many records of an RDD, if the first has a None.
_SAMPLE_ROWS = 100

Made = tuple[t.StructType, RDD[Batch]]


def _batches(row: NativeType, wrap: bool, records: Iterable[Any]) -> Iterator[Batch]:
    return _native.batches_of(row, "local", zip(records) if wrap else records)


def _infer_part(inference: Inference, rows: Iterable[Any]) -> list[t.StructType]:
    return [inference.of_rows(rows)]


def _unknown_column(schema: t.DataType) -> str | None:
    return next((f.name for f in t._parts(schema) if t.NullType() in all_types(f.dataType)), None)


def _is_from(data: object, package: str) -> bool:
    return any(cls.__module__.partition(".")[0] == package for cls in type(data).__mro__)


class Creation:
    def __init__(self, context: SparkContext, conf: RuntimeConfig, schema: Any) -> None:
        self._context = context
        self._conf = conf
        self._inference = Inference(
            conf._is_on("spark.sql.pyspark.inferNestedDictAsStruct.enabled")
        )
        schema = t.DataType.fromDDL(schema) if isinstance(schema, str) else schema
        #: A schema that is no struct is that of a single column.
        self._wrap = isinstance(schema, t.DataType) and not isinstance(schema, t.StructType)
        schema = t.StructType([t.StructField("value", schema)]) if self._wrap else schema
        self._given = as_struct(schema) if isinstance(schema, t.DataType) else None
        self._names = [] if schema is None or self._given is not None else list(schema)

    def make(self, data: Any, sampling_ratio: float | None) -> Made:
        if isinstance(data, RDD):
            schema = self._given if self._given is not None else self._of_rdd(data, sampling_ratio)
            return self._named(schema), then(data, _batches, to_native(schema), self._wrap)
        if _is_from(data, "pandas"):
            return self._from_pandas(data)
        if hasattr(data, "__arrow_c_stream__"):
            return self._from_arrow(data)
        if _is_from(data, "numpy"):
            self._names = self._names or ["value"] * (data.ndim == 1 or data.shape[1] == 1)
            data = (data.reshape(-1, 1) if data.ndim == 1 and not self._wrap else data).tolist()
        rows = data if isinstance(data, list) else list(data)
        schema = (
            self._given
            if self._given is not None
            else self._known(self._inference.of_rows(rows), rows)
        )
        return self._spread(schema, zip(rows) if self._wrap else rows, len(rows), "local")

    def _known(self, schema: t.StructType, rows: list[Any]) -> t.StructType:
        if not rows:
            raise ValueError("cannot infer a schema from no rows; give one")
        if (column := _unknown_column(self._named(schema))) is not None:
            raise ValueError(f"cannot infer the type of column {column!r} from None; give a schema")
        return schema

    def _named(self, schema: t.StructType) -> t.StructType:
        if len(self._names) > len(schema):
            raise ValueError(f"{len(self._names)} names were given for {len(schema)} columns")
        return t.StructType(
            [*map(renamed, schema, self._names), *schema.fields[len(self._names) :]]
        )

    def _of_rdd(self, rdd: RDD[Any], sampling_ratio: float | None) -> t.StructType:
        rows = rdd.take(1)
        schema: Any = self._inference.of_rows(rows)
        if sampling_ratio is not None:
            sample = rdd if sampling_ratio >= 0.99 else rdd.sample(False, sampling_ratio)
            for part in sample._run(_infer_part, self._inference):
                schema = merge(schema, part)
        elif _unknown_column(schema) is not None:
            for row in rdd.take(_SAMPLE_ROWS):
                schema = merge(schema, self._inference.of_rows([row]))
                if _unknown_column(schema) is None:
                    break
        return self._known(schema, rows)

    def _spread(self, schema: t.StructType, rows: Iterable[Any], size: int, zone: Any) -> Made:
        row, count, rest = to_native(schema), self._context.defaultParallelism, iter(rows)
        cuts = pairwise(size * part // count for part in range(count + 1))
        parts = [list(_native.batches_of(row, zone, islice(rest, end - at))) for at, end in cuts]
        return self._named(schema), self._context.parallelize(parts, count).flatMap(iter)

    def _from_pandas(self, frame: Any) -> Made:
        from relight.sql._pandas import from_pandas, plain_arrow_table

        like_arrow = self._conf._is_on("spark.sql.execution.arrow.pyspark.enabled")
        if self._given is None and (table := plain_arrow_table(frame, like_arrow)) is not None:
            return self._from_arrow(table)
        columns, types = from_pandas(frame, like_arrow)
        if (schema := self._given) is None:
            schema = t.StructType()
            for name, values, known in zip(map(str, frame.columns), columns, types, strict=True):
                schema.add(name, known or self._inference.of_values(values, name))
            self._known(schema, [()])
        rows = zip(*columns, strict=True)
        return self._spread(schema, rows, len(frame), _zones.offsets(self._conf._zone))

    def _from_arrow(self, data: Any) -> Made:
        from relight.sql import _arrow, _mapping

        def plain(arrow: Any) -> t.DataType | None:
            found = _arrow.plain_type(arrow)
            return t.TimestampType() if isinstance(found, t.TimestampNTZType) else found

        table = _arrow.pa.table(data)
        if (schema := self._given) is None:
            schema = as_struct(_arrow.spark_type(_arrow.pa.struct(list(table.schema)), "", plain))
        importer = _arrow.Importer(schema, self._conf._names, self._conf._zone)
        count = self._context.defaultParallelism
        cuts = pairwise(len(table) * part // count for part in range(count + 1))
        parts = [
            [
                batch
                for piece in table.slice(begin, end - begin).to_batches(32_768)
                for batch in _mapping.from_arrow(piece, importer)
            ]
            for begin, end in cuts
        ]
        return self._named(schema), self._context.parallelize(parts, count).flatMap(iter)
