"""Tables in files: what is the same for every format."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC
from typing import Any, NamedTuple, Protocol

from relight import _native
from relight._file_settings import FileSettings
from relight._native import Batch, FileInfo, ValueKind
from relight._plan import Node
from relight._table import Table
from relight.context import SparkContext
from relight.errors import AnalysisException, Error, FatalError
from relight.rdd import RDD
from relight.sql import _zones
from relight.sql import types as t
from relight.sql._conditions import Condition, rename
from relight.sql._options import Options
from relight.sql._schemas import to_native
from relight.sql._sources import Query, Scan, then
from relight.sql.conf import RuntimeConfig
from relight.taskcontext import current_task

#: A file, and the begin and end of a range of its bytes.
Piece = tuple[FileInfo, int, int]

_VALUE_KINDS: list[tuple[Any, ValueKind]] = [
    (t.NullType, ValueKind.null),
    (t.BooleanType, ValueKind.boolean),
    (t.IntegralType, ValueKind.integer),
    (t.DecimalType, ValueKind.decimal),
    (t.FractionalType, ValueKind.real),
    (t.DateType, ValueKind.date),
    (t.TimestampType | t.TimestampNTZType, ValueKind.timestamp),
    (t.StringType, ValueKind.text),
]


class Reader(Protocol):
    """A format with its options. It is pickled for tasks."""

    can_cut_files: bool
    #: Whether it reads the end of each file first.
    has_footers: bool

    def infer_schema(self, listing: Listing) -> t.StructType: ...

    def look_at(self, listing: Listing, given: t.StructType) -> None:
        """In place of infer_schema: warns if the files seem not to be as the program says."""

    def check(self, schema: t.StructType) -> None:
        """Raises an AnalysisException if the format cannot have these columns."""

    def read(
        self, piece: Piece, schema: t.StructType, used: set[int], condition: Condition | None
    ) -> Iterable[Batch]:
        """It may leave columns that are not `used` empty, and skip rows that fail `condition`."""


def _read_pieces(inputs: object, partition: int, splits: bytes, footers: bool) -> list[Piece]:
    return current_task().pieces(splits, partition, footers)


class Listing:
    """The files of a table, as they were when it was defined."""

    def __init__(
        self, context: SparkContext, conf: RuntimeConfig, paths: list[str], options: Options
    ) -> None:
        options.refuse("modifiedBefore")
        options.refuse("modifiedAfter")
        FileSettings(context)
        self.context = context
        self.name = ",".join(paths)
        self._max_bytes = _native.parse_bytes(conf.get("spark.sql.files.maxPartitionBytes"))
        flat = options.is_on("recursiveFileLookup")
        base, pattern = options.text("basePath"), options.text("pathGlobFilter")
        try:
            self.table = _native.TableFiles(paths, base, pattern, not flat)
        except Error as error:
            raise AnalysisException(str(error)) from None
        missing, corrupt = (
            options.is_on(name, conf._is_on("spark.sql.files." + name))
            for name in ("ignoreMissingFiles", "ignoreCorruptFiles")
        )
        self.table.set_skip_rules(missing, corrupt)

    def pieces(self, reader: Reader, table: _native.TableFiles | None = None) -> RDD[Piece]:
        table = table or self.table
        least = -(-sum(file.size for file in table.files) // max(self._max_bytes, 1))
        splits, count = table.plan(self.context.defaultParallelism, least, reader.can_cut_files)
        shared = Table(self.context, splits, count)
        node = Node(count, read=(_read_pieces, (shared, reader.has_footers)), blobs=shared.blobs)
        return RDD[Piece](node, self.context).setName(self.name)


class _Layout(NamedTuple):
    """All that a task needs to turn pieces into batches of the table."""

    reader: Reader
    #: The columns that are in the files, and those that are in the names of folders.
    stored: t.StructType
    folders: t.StructType
    zone: str

    def scan(self, query: Query, pieces: Iterable[Piece]) -> Scan:
        return Scan(query, functools.partial(self._read, pieces, query.condition))

    def _read(
        self, pieces: Iterable[Piece], condition: Condition | None, used: set[int]
    ) -> Iterator[Batch]:
        stored = {index for index in used if index < len(self.stored)}
        for piece in pieces:
            batches = self.reader.read(piece, self.stored, stored, condition)
            if stored != used:
                constants = self._folder_values(piece[0].path, used)
                batches = (batch.with_constants(constants) for batch in batches)
            yield from batches

    def _folder_values(self, path: str, used: set[int]) -> Batch:
        kinds = [(field.name, _value_kind(field)) for field in self.folders]
        values = _native.partition_values(path, kinds)
        try:
            (row,) = _native.batches_of(
                to_native(self.folders), _zones.offsets(self.zone), [values]
            )
        except (TypeError, ValueError) as error:
            raise FatalError(f"{path}: {error}") from None
        first = len(self.stored)
        return row.select([(at,) if first + at in used else () for at in range(len(values))])


def _value_kind(field: t.StructField) -> ValueKind:
    for types, kind in _VALUE_KINDS:
        if isinstance(field.dataType, types):
            return kind
    raise AnalysisException(
        f"the partition column {field.name!r} cannot be of type {field.dataType.simpleString()}"
    )


def check_partition_column(field: t.StructField) -> None:
    _value_kind(field)


class FileSource:
    def __init__(
        self, listing: Listing, reader: Reader, given: t.StructType | None, conf: RuntimeConfig
    ) -> None:
        names = conf._names
        infer = conf._is_on("spark.sql.sources.partitionColumnTypeInference.enabled")
        declared = {names.key(field.name): field for field in given or ()}
        folders = t.StructType()
        for index, (name, _, ddl) in enumerate(listing.table.columns):
            inferred = t.StructField(name, t.DataType.fromDDL(ddl) if infer else t.StringType())
            folders.add(declared.get(names.key(name), inferred))
            listing.table.set_kind(index, _value_kind(folders.fields[-1]))
        stored = reader.infer_schema(listing) if given is None else given
        names.check_distinct(stored, f"the schema of {listing.name}")
        folder_of = {names.key(name): at for at, name in enumerate(folders.names)}
        if given is not None:
            stored = t.StructType(f for f in given if names.key(f.name) not in folder_of)
        reader.check(stored)
        if given is not None:
            reader.look_at(listing, stored)
        self._listing = listing
        self._layout = _Layout(reader, stored.toNullable(), folders.toNullable(), conf._zone)
        self.schema = t.StructType([*self._layout.stored, *self._layout.folders])
        #: The table's columns in `schema`. As in Spark, a partition column that is in the files
        #: too keeps its place, but has its folder's value.
        self.order = [
            len(stored) + folder_of.pop(key) if (key := names.key(name)) in folder_of else at
            for at, name in enumerate(stored.names)
        ] + [len(stored) + at for at in folder_of.values()]

    def scan(self, query: Query) -> RDD[Batch]:
        table = self._listing.table
        if query.condition and self._layout.folders:
            table = table.pruned(self._folder_filter(query.condition))
        pieces = self._listing.pieces(self._layout.reader, table)
        return then(pieces, self._layout.scan, query)

    def _folder_filter(self, condition: Condition) -> _native.Filter:
        """A folder's name is compared as it is, so a column that changes it is left out."""
        changed: tuple[type, ...] = (t.FloatType, t.DecimalType)
        changed += (t.TimestampType,) * (_zones.find(self._layout.zone) != UTC)
        names = {
            operand: self.schema.fields[at].name
            for operand, at in condition.plain_columns(self.schema).items()
            if at >= len(self._layout.stored)
            and not isinstance(self.schema.fields[at].dataType, changed)
        }
        return _native.Filter(rename(condition.tree, names))


class Writer(Protocol):
    """A format with its options, for one schema. It is pickled for tasks."""

    extension: str
    compression: _native.Compression

    def write(self, batches: Iterable[Batch], out: Callable[[Any], None]) -> None:
        """Passes the bytes of one file to `out`."""
