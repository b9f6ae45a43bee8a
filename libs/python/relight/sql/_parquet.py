"""Parquet, through pyarrow, which is given Relight's own files."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from relight import _native
from relight._native import Batch, FileInfo
from relight.errors import AnalysisException, CorruptFileError, Error, FatalError, MissingFileError
from relight.sql import _arrow
from relight.sql import types as t
from relight.sql._arrow import pa
from relight.sql._conditions import Condition
from relight.sql._files import Listing, Piece
from relight.sql._options import Options
from relight.sql._parquet_file import BATCH_ROWS, Naming, ParquetFile
from relight.sql._schemas import Names, all_types, to_native
from relight.sql._sources import joined, runs
from relight.sql.conf import RuntimeConfig

import pyarrow.parquet as pq  # isort: skip (_arrow says what to do if pyarrow is missing)

_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_SPARK_VERSION = b"org.apache.spark.version"
_CODECS = {"none": "", "uncompressed": "", "snappy": ".snappy", "gzip": ".gz", "zstd": ".zstd"}
_CODECS |= {"brotli": ".br", "lz4": ".lz4raw", "lz4_raw": ".lz4raw"}
_TIMESTAMP_TYPES = ("timestamp_micros", "timestamp_millis", "int96")

_ROW_GROUP_ROWS = 1 << 20
_ROW_GROUP_BYTES = 64 << 20
#: With more files than this, tasks read the schemas that are to be merged.
_MAX_FILES_IN_DRIVER = 16


class _Output(io.RawIOBase):
    def __init__(self, out: Callable[[Any], None]) -> None:
        self._out = out

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._out(data)
        return len(data)


def _has_early_time(array: Any) -> bool:
    """Whether it has a value on which the calendars of Spark 2 and of today disagree."""
    if pa.types.is_struct(array.type):
        return any(map(_has_early_time, array.flatten()))
    if array.type.num_fields:
        return _has_early_time(array.values)
    is_date = pa.types.is_date32(array.type)
    if not is_date and not pa.types.is_timestamp(array.type):
        return False
    from pyarrow import compute

    least = compute.min(array)
    if not least.is_valid:
        return False
    per_second = 1 if is_date else {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[array.type.unit]
    return bool(least.value < (-141_427 if is_date else -2_208_988_800 * per_second))


def _merged(old: t.DataType, new: t.DataType, names: Names, column: str) -> t.DataType:
    if isinstance(old, t.StructType) and isinstance(new, t.StructType):
        fields = {names.key(field.name): field for field in old}
        for field in new:
            known = fields.setdefault(key := names.key(field.name), field)
            both = _merged(known.dataType, field.dataType, names, column or field.name)
            fields[key] = t.StructField(known.name, both, True, known.metadata)
        return t.StructType(fields.values())
    if isinstance(old, t.ArrayType | t.MapType) and type(new) is type(old):
        pairs = zip(t._parts(old), t._parts(new), strict=True)
        return type(old)(*(_merged(a.dataType, b.dataType, names, column) for a, b in pairs))  # type: ignore[arg-type]
    if isinstance(old, t.DecimalType) and isinstance(new, t.DecimalType) and old.scale == new.scale:
        return t.DecimalType(max(old.precision, new.precision), old.scale)
    if old == new or t.NullType() in (old, new):
        return new if old == t.NullType() else old
    raise AnalysisException(
        f"column {column!r} has {new.simpleString()} where earlier files have "
        f"{old.simpleString()}; give a schema that holds both"
    )


class ParquetReader:
    can_cut_files = True
    has_footers = True

    def __init__(self, options: Options, conf: RuntimeConfig) -> None:
        self._names = conf._names
        self._merge = options.is_on("mergeSchema", conf._is_on("spark.sql.parquet.mergeSchema"))
        self._binary_as_string = conf._is_on("spark.sql.parquet.binaryAsString")
        self._infer_ntz = conf._is_on("spark.sql.parquet.inferTimestampNTZ.enabled")
        self._all_legacy = "LEGACY" in (
            options.text(
                f"{kind}RebaseMode", conf.get(f"spark.sql.parquet.{kind}RebaseModeInRead")
            ).upper()
            for kind in ("datetime", "int96")
        )

    def check(self, schema: t.StructType) -> None:
        pass

    def look_at(self, listing: Listing, given: t.StructType) -> None:
        pass

    def infer_schema(self, listing: Listing) -> t.StructType:
        files = sorted(listing.table.files, key=lambda file: file.path)
        if not self._merge:
            found = list(islice(self._schemas(files), 1))
        elif len(files) > _MAX_FILES_IN_DRIVER:
            found = listing.pieces(self)._run(self._distinct_schemas)
        else:
            found = self._distinct_schemas((file, 0, file.size) for file in files)
        if not found:
            raise AnalysisException(f"{listing.name} has no files to infer a schema from")
        if not self._merge:
            return found[0][1]
        merged: Any = t.StructType()
        for path, schema in sorted(found, key=lambda pair: pair[0]):
            try:
                merged = _merged(merged, schema, self._names, "")
            except AnalysisException as error:
                raise AnalysisException(f"cannot merge the schema of {path}: {error}") from None
        return t.StructType(merged)

    def _distinct_schemas(self, pieces: Iterable[Piece]) -> list[tuple[str, t.StructType]]:
        first_with: dict[t.StructType, str] = {}
        for path, schema in self._schemas(file for file, begin, _ in pieces if begin == 0):
            first_with.setdefault(schema, path)
        return [(path, schema) for schema, path in first_with.items()]

    def _schemas(self, files: Iterable[FileInfo]) -> Iterator[tuple[str, t.StructType]]:
        for file in files:
            try:
                yield file.path, self._schema_of(file)
            except (MissingFileError, CorruptFileError) as error:
                file.skip_or_raise(error)

    def _schema_of(self, info: FileInfo) -> t.StructType:
        file = ParquetFile(info)
        with suppress(KeyError, TypeError, ValueError, Error):
            return t.StructType.fromJson(json.loads(file.notes[_SPARK_SCHEMA])).toNullable()
        leaves = iter(file.metadata.schema)

        def plain(arrow: Any) -> t.DataType | None:
            found, is_int96 = _arrow.plain_type(arrow), next(leaves).physical_type == "INT96"
            if isinstance(found, t.TimestampNTZType) and (is_int96 or not self._infer_ntz):
                return t.TimestampType()
            if isinstance(found, t.BinaryType) and self._binary_as_string:
                return t.StringType()
            if isinstance(found, t.NullType) and not self._merge:
                return t.IntegerType()
            return t.LongType() if isinstance(found, t.DayTimeIntervalType) else found

        try:
            schema = _arrow.spark_type(pa.struct(list(file.arrow_schema)), "", plain)
        except AnalysisException as error:
            raise AnalysisException(f"{file.path}: {error}") from None
        return t.StructType(t._parts(schema)).toNullable()

    def read(
        self, piece: Piece, schema: t.StructType, used: set[int], condition: Condition | None
    ) -> Iterator[Batch]:
        try:
            yield from self._read(piece, schema, used, condition)
        except (MissingFileError, CorruptFileError) as error:
            piece[0].skip_or_raise(error)

    def _read(
        self, piece: Piece, schema: t.StructType, used: set[int], condition: Condition | None
    ) -> Iterator[Batch]:
        file = ParquetFile(piece[0])
        in_file = Naming((FatalError,), lambda: file.path)
        order = sorted(used)
        wanted = t.StructType(schema.fields[index] for index in order)
        importer = _arrow.Importer(wanted, self._names)
        stored = file.arrow_schema.names
        with in_file:
            found = {at: importer.position(stored, schema.fields[at].name) for at in order}
            column_of = {at: stored[index] for at, index in found.items() if index is not None}
            # A type that cannot be read is an error even if statistics would skip every row.
            types = [None if i is None else file.arrow_schema.field(i).type for i in found.values()]
            importer.batch([type_ and pa.nulls(0, type_) for type_ in types], 0)
        groups = list(file.row_groups(*piece[1:]))
        if condition:
            groups = _pruned(file, groups, condition, schema, column_of)
        paths = [(order.index(at),) if at in used else () for at in range(len(schema))]
        if not column_of:
            for _, group in groups:
                for done in range(0, group.num_rows, BATCH_ROWS):
                    size = min(BATCH_ROWS, group.num_rows - done)
                    yield importer.batch([None] * len(order), size).select(paths)
            return
        columns = [name for name in stored if name in column_of.values()]
        for batch in file.read(groups, columns):
            arrays = [batch.column(column_of[at]) if at in column_of else None for at in order]
            with in_file:
                self._check_calendar(file, batch)
                imported = importer.batch(arrays, batch.num_rows)
            yield imported.select(paths)

    def _check_calendar(self, file: ParquetFile, batch: Any) -> None:
        legacy = any(key.startswith(b"org.apache.spark.legacy") for key in file.notes)
        if legacy or self._all_legacy or file.notes.get(_SPARK_VERSION, b"").startswith(b"2."):
            for name, array in zip(batch.schema.names, batch.columns, strict=True):
                if _has_early_time(array):
                    raise FatalError(
                        f"column {name!r} has a date before 1582 or a timestamp before 1900 in the "
                        "Julian calendar of Spark 2; rewrite the file with Spark 3 or later"
                    )


def _pruned(
    file: ParquetFile,
    groups: list[tuple[int, Any]],
    condition: Condition,
    schema: t.StructType,
    column_of: dict[int, str],
) -> list[tuple[int, Any]]:
    """The row groups in which the statistics allow a row that meets the condition."""
    where = _native.Filter(condition.tree)
    in_file = {name: op for name, op in condition.operands.items() if op[0][0] in column_of}
    operands = condition._replace(operands=in_file).plain_columns(schema)

    def may_keep_rows(group: Any) -> bool:
        bounds = {name: file.bounds(group, column_of[at]) for name, at in operands.items()}
        return where.may_keep_rows({name: known for name, known in bounds.items() if known})

    return [(index, group) for index, group in groups if may_keep_rows(group)]


class ParquetWriter:
    compression = _native.Compression.none

    def __init__(self, schema: t.StructType, options: Options, conf: RuntimeConfig) -> None:
        default = options.text(
            "parquet.compression", conf.get("spark.sql.parquet.compression.codec")
        )
        codec = options.choice("compression", _CODECS, default)
        self.extension = _CODECS[codec] + ".parquet"
        self._codec = codec.removesuffix("_raw") if _CODECS[codec] else "none"
        self._schema = schema.toNullable()
        setting = "spark.sql.parquet.outputTimestampType"
        self._timestamps = options.choice(setting, _TIMESTAMP_TYPES, conf.get(setting))
        self._group_bytes = options.parsed("parquet.block.size", int, str(_ROW_GROUP_BYTES))
        for field in schema:
            types = all_types(field.dataType)
            if t.StructType() in types:
                raise AnalysisException(f"column {field.name!r} has a struct without fields")
            if t.TimestampNTZType() in types and self._timestamps != _TIMESTAMP_TYPES[0]:
                raise AnalysisException(
                    f"column {field.name!r} is a timestamp_ntz, so {setting} must be "
                    "TIMESTAMP_MICROS"
                )

    def write(self, batches: Iterable[Batch], out: Callable[[Any], None]) -> None:
        row = to_native(self._schema)
        schema = _arrow.to_arrow(Batch.empty(row), row).schema
        with pq.ParquetWriter(
            pa.PythonFile(_Output(out), "w"),
            schema.with_metadata({_SPARK_SCHEMA: self._schema.json()}),
            compression=self._codec,
            write_page_checksum=True,
            store_decimal_as_integer=True,
            use_deprecated_int96_timestamps=self._timestamps == "int96",
            coerce_timestamps="ms" if self._timestamps == "timestamp_millis" else None,
            allow_truncated_timestamps=True,
        ) as writer:
            for run in runs(joined(1024, batches), _ROW_GROUP_ROWS, self._group_bytes):
                table = pa.Table.from_batches([_arrow.to_arrow(batch, row) for batch in run])
                writer.write_table(table, row_group_size=max(table.num_rows, 1))
