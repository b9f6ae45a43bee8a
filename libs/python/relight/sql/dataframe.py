"""DataFrames, as the way into and out of RDDs. There is no SQL engine behind them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn, Self

from relight import _native, _row
from relight._native import Batch, Row
from relight._unsupported import refuse
from relight.errors import NotSupportedError
from relight.rdd import RDD
from relight.rdd.barriers import in_barrier_stage
from relight.sql import _conditions, _show, _zones
from relight.sql._options import listed
from relight.sql._schemas import NativeType, Path, all_types, as_struct, renamed, to_native
from relight.sql._sources import BatchSource, Query, Source, first_rows, joined, then
from relight.sql._tokens import quoted
from relight.sql._used_columns import used_columns
from relight.sql.column import Column
from relight.sql.conf import RuntimeConfig
from relight.sql.types import StructField, StructType
from relight.sql.writer import DataFrameWriter
from relight.storagelevel import StorageLevel

_BATCH_ROWS = 8192


class _NoSuchMember(NotSupportedError, AttributeError):
    pass


def _rows(
    row: NativeType, names: dict[Any, bytes], used: list[int] | None, batches: Iterable[Batch]
) -> Iterator[Row]:
    return _native.rows_of(row, names, used, batches)


def _count(batches: Iterable[Batch]) -> list[int]:
    return [sum(map(len, batches))]


def _deal(count: int, turn: int, batches: Iterable[Batch]) -> Iterator[tuple[int, Batch]]:
    """Cuts each batch evenly among `count` partitions, which take turns for what is left over."""
    for batch in joined(8 * _BATCH_ROWS, batches):
        share, extra = divmod(len(batch), count)
        for part in range(min(count, len(batch))):
            start = part * share + min(part, extra)
            yield (turn + part) % count, batch.slice(start, start + share + (part < extra))
        turn += extra


def _by_key(
    keys: list[Path], row: NativeType, batches: Iterable[Batch]
) -> Iterator[tuple[Any, Batch]]:
    for batch in joined(8 * _BATCH_ROWS, batches):
        values, parts = batch.split_by(batch.select(keys))
        yield from zip(map(tuple, _native.TextOptions({}).cells(row, values)), parts, strict=True)


class DataFrame:
    """Some columns and rows of a source. They move in batches, and become Rows only in `rdd`."""

    def __init__(
        self, session: Any, schema: StructType, source: Source, query: Query | None = None
    ) -> None:
        self.sparkSession = session
        self._conf: RuntimeConfig = session.conf
        self._schema = schema
        self._source = source
        self._query = query or Query.whole(schema)
        self._cache: RDD[Batch] | None = None

    def _batches(self) -> RDD[Batch]:
        return self._source.scan(self._query)

    def _of_batches(self, batches: RDD[Batch], schema: StructType | None = None) -> DataFrame:
        schema = self._schema if schema is None else schema
        return DataFrame(self.sparkSession, schema, BatchSource(batches))

    # Describing.

    @property
    def schema(self) -> StructType:
        return StructType(renamed(field, field.name) for field in self._schema)

    @property
    def columns(self) -> list[str]:
        return self._schema.names

    @property
    def dtypes(self) -> list[tuple[str, str]]:
        return [(field.name, field.dataType.simpleString()) for field in self._schema]

    def printSchema(self, level: int | None = None) -> None:
        print(self._schema.treeString(level or 0))

    def __repr__(self) -> str:
        return f"DataFrame[{', '.join(map(': '.join, self.dtypes))}]"

    # Narrowing.

    def _find(self, name: str) -> tuple[Path, StructField]:
        """Where a column or a field of one is in the source."""
        path, field = self._conf._names.resolve(self._schema, name)
        return self._query.paths[path[0]] + path[1:], field

    def _with_columns(self, columns: Iterable[tuple[Path, StructField]]) -> DataFrame:
        found = list(columns)
        query = self._query._replace(paths=tuple(path for path, _ in found))
        return DataFrame(self.sparkSession, StructType(f for _, f in found), self._source, query)

    def _selected(self, column: str | Column) -> list[tuple[Path, StructField]]:
        if not isinstance(column, str | Column):
            raise TypeError(f"a column is given by its name or as a Column, not as {column!r}")
        kind, target, *alias = ("column", column) if isinstance(column, str) else column._node
        if kind == "alias":
            return [(path, renamed(f, alias[0])) for path, f in self._selected(Column(target))]
        if kind != "column":
            refuse("selecting anything but a column")
        if target == "*":
            return list(zip(self._query.paths, self._schema, strict=True))
        if not target.endswith(".*"):
            return [self._find(target)]
        struct = as_struct(self._find(target[:-2])[1].dataType)
        return [self._find(target[:-1] + quoted(name)) for name in struct.names]

    def select(self, *cols: Any) -> DataFrame:
        """Columns by name, fields of structs such as "user.id", and "*"."""
        return self._with_columns(found for c in listed(cols) for found in self._selected(c))

    def drop(self, *cols: str | Column) -> DataFrame:
        """A name that no column has is ignored."""
        names = self._conf._names
        if not all(isinstance(column, str | Column) for column in cols):
            raise TypeError("drop takes names or Columns, each as an argument of its own")
        given = {names.key(c) for c in cols if isinstance(c, str)}
        spelled = {names.key(str(c._node[1])) for c in cols if isinstance(c, Column)}
        return self._with_columns(
            (path, field)
            for path, field in self._selected("*")
            if (key := names.key(field.name)) not in given | spelled and quoted(key) not in spelled
        )

    def toDF(self, *cols: str) -> DataFrame:
        """The same columns under other names."""
        if len(cols) != len(self._schema):
            raise ValueError(f"{len(cols)} names were given for {len(self._schema)} columns")
        return self._with_columns(
            zip(self._query.paths, map(renamed, self._schema, cols), strict=True)
        )

    def where(self, condition: Column | str) -> DataFrame:
        """The rows in which columns compare so with constants. Files and row groups are skipped."""
        if not isinstance(condition, Column | str):
            raise TypeError("the condition is a Column or a string; for a function, use rdd.filter")
        zone = self._conf._zone
        node = _conditions.parse(condition, zone) if isinstance(condition, str) else condition._node
        bound = _conditions.Binder(self._find, zone).bind(node)
        earlier = self._query.condition
        query = self._query._replace(condition=earlier & bound if earlier else bound)
        return DataFrame(self.sparkSession, self._schema, self._source, query)

    filter = where

    def __getitem__(self, item: Any) -> Any:
        if isinstance(item, Column):
            return self.where(item)
        if isinstance(item, list | tuple):
            return self.select(item)
        name = quoted(self.columns[item]) if isinstance(item, int) else item
        self._selected(name)
        return Column(("column", name))

    def __getattr__(self, name: str) -> Column:
        if "_schema" in vars(self) and name in self._schema.names:
            return Column(("column", quoted(name)))
        raise _NoSuchMember(
            f"DataFrame.{name} is not supported, nor is it a column. Relight has no SQL engine: "
            "go on with .rdd, or with mapInArrow or mapInPandas"
        )

    def __reduce__(self) -> NoReturn:
        raise RuntimeError("a DataFrame can be used only in the driver, not in what tasks run")

    # Arranging.

    def repartition(self, numPartitions: int | str | Column, *cols: str | Column) -> DataFrame:
        """Spreads the rows evenly, or so that those with the same `cols` are together."""
        batches = self._batches()
        if not isinstance(count := numPartitions, int):
            count, cols = batches.context.defaultParallelism, (count, *cols)
        _native.check_partitions(count)
        if cols:
            keys = DataFrame(self.sparkSession, self._schema, self._source).select(*cols)
            pairs = then(batches, _by_key, keys._query.paths, to_native(keys._schema))
        else:
            pairs = then(batches, _deal, count, indexed=True)
        return self._of_batches(then(pairs.partitionBy(count).values(), joined, _BATCH_ROWS))

    def coalesce(self, numPartitions: int) -> DataFrame:
        return self._of_batches(self._batches().coalesce(numPartitions))

    def persist(self, storageLevel: StorageLevel = StorageLevel.MEMORY_AND_DISK_DESER) -> Self:
        """Keeps the batches, for this DataFrame and for those that are made from it later."""
        if self._cache is None:
            self._cache = self._batches()
            self._source, self._query = BatchSource(self._cache), Query.whole(self._schema)
            vars(self).pop("rdd", None)
        if not self._cache.is_cached:
            self._cache.persist(storageLevel)
        return self

    def cache(self) -> Self:
        return self.persist()

    def unpersist(self, blocking: bool = False) -> Self:
        if self._cache is not None:
            self._cache.unpersist()
        return self

    @property
    def is_cached(self) -> bool:
        return self._cache is not None and self._cache.is_cached

    # Leaving.

    @functools.cached_property
    def rdd(self) -> RDD[Row]:
        batches = self._batches()
        share = batches.ctx._jobs.share_until_stop
        structs = (tuple(s.names) for s in all_types(self._schema) if isinstance(s, StructType))
        shared = {names: blob for names in structs if (blob := _row.share_names(names, share))}
        row, columns = to_native(self._schema), self._schema.names
        rows = then(batches, _rows, row, shared, None)
        rows._narrowed = lambda later: (_rows, (row, shared, used_columns(later, columns)), False)
        return rows

    @property
    def write(self) -> DataFrameWriter:
        return DataFrameWriter(self._batches(), self._schema, self._conf)

    def _mapping(self, func: Callable[..., Any], schema: StructType | str) -> Any:
        from relight.sql._mapping import Mapping

        conf = self._conf
        max_rows = int(conf.get("spark.sql.execution.arrow.maxRecordsPerBatch"))
        return Mapping(func, self._schema, as_struct(schema), conf._names, conf._zone, max_rows)

    def _mapped(self, step: Callable[..., Any], returned: StructType, barrier: bool) -> DataFrame:
        batches = then(self._batches(), step)
        if barrier:
            in_barrier_stage(batches)
        return self._of_batches(batches, returned)

    def mapInArrow(
        self, func: Callable[..., Any], schema: StructType | str, barrier: bool = False
    ) -> DataFrame:
        """`func` takes an iterator of a partition's pyarrow RecordBatches, and yields others."""
        mapping = self._mapping(func, schema)
        return self._mapped(mapping.in_arrow, mapping.returned, barrier)

    def mapInPandas(
        self, func: Callable[..., Any], schema: StructType | str, barrier: bool = False
    ) -> DataFrame:
        """The same with DataFrames of pandas."""
        mapping = self._mapping(func, schema)
        return self._mapped(mapping.in_pandas, mapping.returned, barrier)

    def count(self) -> int:
        return sum(self.select()._batches()._run(_count))

    def _as_rows(self, batches: Iterable[Batch]) -> list[Row]:
        return list(_native.rows_of(to_native(self._schema), {}, None, batches))

    def collect(self) -> list[Row]:
        return self._as_rows(self._batches().collect())

    def _head(self, count: int) -> list[Batch]:
        """It reads one partition, and then four times as many as so far; of a gang, all at once."""
        batches, done = self._batches(), 0
        found: list[Batch] = []
        while (missing := count - sum(map(len, found))) > 0 and done < batches.getNumPartitions():
            at_first = batches.getNumPartitions() if batches._ends_barrier_stage() else 1
            more = range(done, min(5 * done or at_first, batches.getNumPartitions()))
            found += first_rows(missing, batches._run(first_rows, missing, partitions=more))
            done = more.stop
        return found

    def take(self, num: int) -> list[Row]:
        return self._as_rows(self._head(num))

    def first(self) -> Row | None:
        return next(iter(self.take(1)), None)

    def head(self, n: int | None = None) -> Any:
        return self.first() if n is None else self.take(n)

    def show(self, n: int = 20, truncate: bool | int = True, vertical: bool = False) -> None:
        spelling = _native.TextOptions({"zone": _zones.offsets(self._conf._zone)})
        row, count = to_native(self._schema), max(n, 0)
        cells = [cells for batch in self._head(count + 1) for cells in spelling.cells(row, batch)]
        limit = 20 if truncate is True else int(truncate)
        print(_show.render(self.columns, cells, count, limit, vertical))

    def toPandas(self) -> Any:
        from relight.sql._pandas import to_pandas

        return to_pandas(self._batches().collect(), self._schema, self._conf._zone)

    def toArrow(self) -> Any:
        """A pyarrow Table."""
        from relight.sql._arrow import pa, to_arrow

        row = to_native(self._schema)
        batches = self._batches().collect() or [Batch.empty(row)]
        return pa.Table.from_batches([to_arrow(batch, row) for batch in batches])
