"""One Parquet file as pyarrow reads it: its row groups, their statistics, and batches of them."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from decimal import Decimal
from operator import sub
from typing import Any

from relight import _native
from relight._native import FileInfo
from relight.errors import CorruptFileError, FatalError
from relight.sql import _arrow
from relight.sql import types as t
from relight.sql._arrow import pa

import pyarrow.parquet as pq  # isort: skip (_arrow says what to do if pyarrow is missing)

_DAMAGE = (pa.ArrowException, OSError, UnicodeError)
_EPOCH = datetime(1970, 1, 1)

BATCH_ROWS = 32_768
#: What a batch should take once it is decoded, and what its text may take at worst.
_BATCH_BYTES = 4 << 20
_MAX_TEXT_BYTES = 64 << 20
_MAX_ROWS_OF_UNKNOWN_SIZE = 1024
_SHARES_PREFIXES = "DELTA_BYTE_ARRAY"
_DICTIONARY_ENCODINGS = {"PLAIN_DICTIONARY", "RLE_DICTIONARY"}


class _Input(io.RawIOBase):
    def __init__(self, file: FileInfo) -> None:
        self.ranges = _native.RangeReader(file)
        self._size = file.size
        self._position = 0
        self._keeps = False
        self._kept: dict[tuple[int, int], bytes] = {}

    @contextmanager
    def keeping(self) -> Iterator[None]:
        """What is read meanwhile stays in memory until it is read again."""
        self._keeps = True
        try:
            yield
        finally:
            self._keeps = False

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = (0, self._position, self._size)[whence] + offset
        return self._position

    def read(self, size: int = -1) -> bytes:
        wanted = self._position, self._size if size < 0 else size
        data = self._kept.pop(wanted, None) or self.ranges.read(*wanted)
        if self._keeps:
            self._kept[wanted] = data
        self._position += len(data)
        return data


class Naming:
    """A `with` block that puts a place in front of these errors, and makes them fatal."""

    def __init__(self, errors: tuple[type[Exception], ...], place: Callable[[], str]) -> None:
        self._errors = errors
        self._place = place

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, self._errors) and not isinstance(error, MemoryError):
            fatal = CorruptFileError if self._errors == _DAMAGE else FatalError
            raise fatal(f"{self._place()}: {str(error).strip()}") from None


class ParquetFile:
    """An open Parquet file. Its leaves are the columns as they are stored, none of them nested."""

    def __init__(self, file: FileInfo) -> None:
        self.path = file.path
        self._input = _Input(file)
        self._file = pa.PythonFile(self._input, "r")
        with Naming(_DAMAGE, lambda: f"{file.path} is damaged, cut off or not Parquet"):
            self._parquet = pq.ParquetFile(
                self._file,
                pre_buffer=False,
                coerce_int96_timestamp_unit="us",
                page_checksum_verification=True,
            )
            self.metadata = self._parquet.metadata
            self.arrow_schema = self._parquet.schema_arrow
            self.notes: dict[bytes, bytes] = self.metadata.metadata or {}
            #: The leaves of each column.
            self.leaves: dict[str, list[int]] = {}
            for leaf, path in enumerate(self._parquet.reader.column_paths):
                self.leaves.setdefault(path[0], []).append(leaf)

    def row_groups(self, begin: int, end: int) -> Iterator[tuple[int, Any]]:
        """Those whose middle is in this range of bytes."""
        for index in range(self.metadata.num_row_groups):
            group = self.metadata.row_group(index)
            middle = 0
            if group.num_columns and (begin, end) != (0, self._input._size):
                ends = _bytes_of(group.column(0)), _bytes_of(group.column(group.num_columns - 1))
                middle = min(max((ends[0][0] + ends[1][1]) // 2, 0), self._input._size - 1)
            if begin <= middle < end and group.num_rows:
                yield index, group

    def read(self, groups: list[tuple[int, Any]], columns: list[str]) -> Iterator[Any]:
        """RecordBatches of these columns."""
        leaves = [leaf for name in columns for leaf in self.leaves[name]]
        chunks = [[group.column(leaf) for leaf in leaves] for _, group in groups]
        ranges = [_bytes_of(chunk) for of_group in chunks for chunk in of_group]
        self._input.ranges.will_read(
            [(b, e) for b, e in ranges if 0 <= b <= e <= self._input._size]
        )
        for (index, group), of_group in zip(groups, chunks, strict=True):
            count = 0
            with Naming(_DAMAGE, lambda: self._damaged_column(index, columns)):  # noqa: B023
                for batch in self._batches(index, group.num_rows, leaves, of_group):
                    count += batch.num_rows
                    yield batch
            if count != group.num_rows:
                raise CorruptFileError(
                    f"{self.path} is damaged: row group {index} has {count} rows, "
                    f"not {group.num_rows}"
                )

    def _batches(
        self, group: int, rows: int, leaves: list[int], chunks: list[Any]
    ) -> Iterator[Any]:
        """A few stored bytes can stand for many values, or long ones, so their size says little."""
        usual = worst = 1
        for leaf, chunk in zip(leaves, chunks, strict=True):
            width = max(8, self.metadata.schema.column(leaf).length or 0)
            usual += max(chunk.total_uncompressed_size, chunk.num_values * width)
            worst += chunk.num_values * self._longest_entry(group, leaf, chunk)
        most = max(1, min(BATCH_ROWS, rows * _MAX_TEXT_BYTES // worst))
        size = max(1, min(most, rows * _BATCH_BYTES // usual))
        if any(_SHARES_PREFIXES in chunk.encodings for chunk in chunks):
            most, size = min(most, _MAX_ROWS_OF_UNKNOWN_SIZE), 1
        reader = self._parquet.reader
        for batch in reader.iter_batches(size, [group], leaves, False):
            # Lists and texts may be longer in some parts of a row group than in others.
            shared = sum(d.get_total_buffer_size() for d in _dictionaries(batch.columns))
            taken = max(1, batch.get_total_buffer_size() - shared)
            reader.set_batch_size(max(1, min(most, batch.num_rows * _BATCH_BYTES // taken)))
            yield batch

    def _longest_entry(self, group: int, leaf: int, chunk: Any) -> int:
        """No text in the chunk's dictionary is longer than this."""
        encodings = set(chunk.encodings)
        if chunk.physical_type != "BYTE_ARRAY" or not encodings & _DICTIONARY_ENCODINGS:
            return 0
        if encodings & {_SHARES_PREFIXES, "DELTA_LENGTH_BYTE_ARRAY"}:
            # Arrow gives no dictionary of such a chunk.
            return _MAX_TEXT_BYTES // _MAX_ROWS_OF_UNKNOWN_SIZE
        if chunk.total_uncompressed_size * chunk.num_values <= _BATCH_BYTES:
            return int(chunk.total_uncompressed_size)
        if self.metadata.schema.column(leaf).logical_type.type == "DECIMAL":
            return 0
        reader = pq.ParquetReader()
        reader.open(self._file, metadata=self.metadata, read_dictionary=[leaf], pre_buffer=False)
        with self._input.keeping():
            # The first value comes with all of the dictionary.
            for batch in reader.iter_batches(1, [group], [leaf], False):
                for texts in filter(len, _dictionaries(batch.columns)):
                    return _longest_text(texts)
                reader.set_batch_size(min(2 * batch.num_rows, _MAX_ROWS_OF_UNKNOWN_SIZE))
        return 0

    def _damaged_column(self, group: int, columns: list[str]) -> str:
        for name in columns:
            try:
                for _ in self._parquet.reader.iter_batches(1024, [group], self.leaves[name], False):
                    pass
            except (pa.ArrowException, OSError):
                return f"{self.path} is damaged in column {name!r} of row group {group}"
        return f"{self.path} is damaged in row group {group}"

    def bounds(self, group: Any, column: str) -> tuple[Any, Any, bool, bool] | None:
        """What a row group's statistics say of a column, as _native.Filter takes it."""
        arrow = self.arrow_schema.field(self.arrow_schema.names.index(column)).type
        if arrow.num_fields or (found := group.column(self.leaves[column][0]).statistics) is None:
            return None
        nulls = found.null_count if found.has_null_count else None
        least = most = None
        with suppress(OverflowError):
            least, most = _extremes(found, arrow) if found.has_min_max else (None, None)
        return least, most, nulls != 0, nulls != group.num_rows


def _dictionaries(arrays: Iterable[Any]) -> Iterator[Any]:
    for array in arrays:
        if isinstance(array, pa.DictionaryArray):
            yield array.dictionary
        elif isinstance(array, pa.StructArray):
            yield from _dictionaries(map(array.field, range(array.type.num_fields)))
        elif isinstance(array, pa.ExtensionArray):
            yield from _dictionaries([array.storage])
        elif array.type.num_fields:
            yield from _dictionaries([array.values])


def _longest_text(texts: Any) -> int:
    is_large = texts.type in (pa.large_string(), pa.large_binary())
    offsets = memoryview(texts.buffers()[1]).cast("B").cast("q" if is_large else "i")
    return int(max(map(sub, offsets[1 : len(texts) + 1], offsets)))


def _bytes_of(chunk: Any) -> tuple[int, int]:
    begin = chunk.data_page_offset
    if chunk.has_dictionary_page and 0 < chunk.dictionary_page_offset < begin:
        begin = chunk.dictionary_page_offset
    return begin, begin + chunk.total_compressed_size


def _extremes(statistics: Any, arrow: Any) -> tuple[Any, Any]:
    least, most = raw = statistics.min_raw, statistics.max_raw
    if pa.types.is_signed_integer(arrow) or pa.types.is_boolean(arrow):
        return raw
    if arrow in (pa.float32(), pa.float64()):
        return least if least == least else None, None  # NaN is greater, but does not count.
    if isinstance(_arrow.plain_type(_arrow.stored_type(arrow)), t.StringType | t.BinaryType):
        return least.decode(errors="surrogateescape"), most.decode(errors="surrogateescape")
    if pa.types.is_decimal(arrow) and isinstance(least, int):
        return Decimal(f"{least}E{-arrow.scale}"), Decimal(f"{most}E{-arrow.scale}")
    if pa.types.is_decimal(arrow):
        return statistics.min, statistics.max
    if pa.types.is_date(arrow):
        return _EPOCH + timedelta(least), _EPOCH + timedelta(most)
    if pa.types.is_timestamp(arrow) and statistics.physical_type == "INT64":
        unit = json.loads(statistics.logical_type.to_json()).get("timeUnit")
        if nanos := {"milliseconds": 10**6, "microseconds": 1000, "nanoseconds": 1}.get(unit):
            micros = least * nanos // 1000, -(-most * nanos // 1000)
            return _EPOCH + timedelta(microseconds=micros[0]), _EPOCH + timedelta(
                microseconds=micros[1]
            )
    return None, None
