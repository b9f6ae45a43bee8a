"""`df.write`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple, Self

from relight import _native
from relight._file_settings import FileSettings
from relight._native import Batch, SaveMode
from relight._types import PathName
from relight.errors import AnalysisException
from relight.rdd import RDD, shuffle
from relight.sql import _zones
from relight.sql._files import Writer, check_partition_column
from relight.sql._options import HasOptions, format_named, listed
from relight.sql._schemas import Path, to_native
from relight.sql._sources import joined
from relight.sql._text import TextWriter
from relight.sql.conf import RuntimeConfig
from relight.sql.types import StructType
from relight.taskcontext import current_task

_MODES = {"append": SaveMode.append, "overwrite": SaveMode.overwrite} | dict.fromkeys(
    ("error", "errorifexists", "default", "ignore"), SaveMode.error_if_exists
)
#: Rows are split by folder in batches of this many, so that each folder's share is not too small.
_SPLIT_ROWS = 1 << 16


def _numbered(batches: Iterable[Batch], max_rows: int) -> Iterator[tuple[int, Batch]]:
    """Cuts batches into files of `max_rows`, and gives each the number of its file."""
    done = 0
    for batch in batches:
        start = 0
        while start < len(batch):
            part = batch.slice(start, start + max_rows - done % max_rows)
            yield done // max_rows, part
            start, done = start + len(part), done + len(part)


class _Save(NamedTuple):
    """What each task does."""

    writer: Writer
    #: The columns that go into files, and those that go into the names of folders.
    stored: list[Path]
    keys: list[Path]
    key_schema: StructType
    zone: str
    max_rows: int

    def run(self, ticket: bytes, partition: int, batches: Iterable[Batch]) -> list[bytes]:
        files = _native.TaskFiles(current_task(), ticket)
        is_empty = True
        for folder, rows in self._by_folder(batches) if self.keys else [("", batches)]:
            for _, parts in groupby(_numbered(rows, self.max_rows), itemgetter(0)):
                files.start(folder)
                self.writer.write(map(itemgetter(1), parts), files.write)
                is_empty = False
        if is_empty and partition == 0 and not self.keys:  # So that the schema can be read back.
            files.start("")
            self.writer.write([], files.write)
        return [files.finish()]

    def _by_folder(self, batches: Iterable[Batch]) -> Iterator[tuple[str, Iterable[Batch]]]:
        """Groups as groupByKey does, which spills. So only one file is open at a time."""
        entries = shuffle.spool(shuffle.FOR_GROUPING, self._split(batches))
        for folder, encoded in current_task().group([entries]):
            yield folder, map(Batch, encoded)

    def _split(self, batches: Iterable[Batch]) -> Iterator[tuple[str, bytes]]:
        spelling = _native.TextOptions({"zone": _zones.offsets(self.zone)})
        row, names = to_native(self.key_schema), self.key_schema.names
        for batch in joined(_SPLIT_ROWS, batches):
            keys, parts = batch.select(self.stored).split_by(batch.select(self.keys))
            for values, part in zip(spelling.cells(row, keys), parts, strict=True):
                yield _native.partition_folder(names, values), part.encode()


class DataFrameWriter(HasOptions):
    def __init__(self, batches: RDD[Batch], schema: StructType, conf: RuntimeConfig) -> None:
        self._batches = batches
        self._schema = schema
        self._conf = conf
        super().__init__(conf.get("spark.sql.sources.default"))
        self._mode = "error"
        self._partition_by: list[str] = []

    def mode(self, saveMode: str | None) -> Self:
        if saveMode is not None and saveMode.lower() not in _MODES:
            raise ValueError(f"the mode cannot be {saveMode!r}: use one of {', '.join(_MODES)}")
        self._mode = (saveMode or self._mode).lower()
        return self

    def partitionBy(self, *cols: Any) -> Self:
        self._partition_by = listed(cols)
        return self

    def parquet(
        self,
        path: PathName,
        mode: str | None = None,
        partitionBy: str | list[str] | None = None,
        compression: str | None = None,
    ) -> None:
        self.save(path, "parquet", mode, partitionBy, compression=compression)

    def csv(
        self,
        path: PathName,
        mode: str | None = None,
        compression: str | None = None,
        sep: str | None = None,
        **options: Any,
    ) -> None:
        self.save(path, "csv", mode, compression=compression, sep=sep, **options)

    def json(
        self,
        path: PathName,
        mode: str | None = None,
        compression: str | None = None,
        **options: Any,
    ) -> None:
        self.save(path, "json", mode, compression=compression, **options)

    def text(
        self, path: PathName, compression: str | None = None, lineSep: str | None = None
    ) -> None:
        self.save(path, "text", compression=compression, lineSep=lineSep)

    def save(
        self,
        path: PathName | None = None,
        format: str | None = None,
        mode: str | None = None,
        partitionBy: str | list[str] | None = None,
        **options: Any,
    ) -> None:
        """The directory changes only once every task has succeeded."""
        self.mode(mode).format(format or self._format).options(**options)
        if partitionBy is not None:
            self.partitionBy(partitionBy)
        if not (directory := self._options.text("path") if path is None else os.fspath(path)):
            raise ValueError("save needs a path")
        FileSettings(self._batches.ctx)
        save, save_mode = self._plan(), self._save_mode()
        if save_mode == SaveMode.error_if_exists and _native.path_exists(directory):
            if self._mode == "ignore":
                return
            raise AnalysisException(
                f"{directory} already exists; use mode('overwrite') or mode('append')"
            )
        batches = self._batches
        if batches.getNumPartitions() == 0:
            batches = batches.context.parallelize([], 1)
        output = _native.TableOutput(
            directory,
            save_mode,
            save.key_schema.names,
            save.writer.compression,
            save.writer.extension,
        )
        try:
            output.publish(batches._run(save.run, output.ticket, indexed=True))
        finally:
            del output  # This removes unpublished files; a traceback would keep them.

    def _save_mode(self) -> SaveMode:
        default = self._conf.get("spark.sql.sources.partitionOverwriteMode")
        scope = self._options.choice("partitionOverwriteMode", ("static", "dynamic"), default)
        if self._mode == "overwrite" and scope == "dynamic" and self._partition_by:
            return SaveMode.overwrite_partitions
        return _MODES[self._mode]

    def _plan(self) -> _Save:
        conf, options, fields = self._conf, self._options, self._schema.fields
        conf._names.check_distinct(self._schema, "the DataFrame")
        keys = [conf._names.position(self._schema, name) for name in self._partition_by]
        key_schema = StructType(fields[index] for index in keys)
        conf._names.check_distinct(key_schema, "partitionBy")
        for field in key_schema:
            check_partition_column(field)
        if not (stored := [index for index in range(len(fields)) if index not in keys]):
            raise AnalysisException("no column is left to write into the files")
        schema = StructType(fields[index] for index in stored)
        writer: Writer
        if (name := format_named(self._format, "DataFrameWriter")) == "parquet":
            from relight.sql._parquet import ParquetWriter

            writer = ParquetWriter(schema, options, conf)
        else:
            writer = TextWriter(name, schema, options, conf)
        max_rows = options.parsed(
            "maxRecordsPerFile", int, conf.get("spark.sql.files.maxRecordsPerFile")
        )
        return _Save(
            writer,
            [(index,) for index in stored],
            [(index,) for index in keys],
            key_schema,
            options.text("timeZone", conf._zone),
            max_rows if max_rows > 0 else 1 << 62,
        )
