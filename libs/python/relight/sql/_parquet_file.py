"""One Parquet file as pyarrow reads it: its row groups, their statistics, and batches of them."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from decimal import Decimal
from operator import sub
from typing import Any, NamedTuple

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
#: What a batch should take once it is decoded, and from which size on it is cut.
_BATCH_BYTES = 4 << 20
_MAX_BATCH_BYTES = 16 << 20
#: What pyarrow may decode at once, as far as a file lets that be foreseen.
_MAX_DECODED_BYTES = 64 << 20
_MAX_ROWS_OF_UNKNOWN_SIZE = 1024
_SHARES_PREFIXES = "DELTA_BYTE_ARRAY"
_DELTA_TEXT_ENCODINGS = {_SHARES_PREFIXES, "DELTA_LENGTH_BYTE_ARRAY"}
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


class _Plan(NamedTuple):
    """How a row group is decoded."""

    first_rows: int
    most_rows: int
    #: The leaves that stay indices into their dictionaries until a batch is cut to size.
    indexed: set[int]


class ParquetFile:
    """An open Parquet file. Its leaves are the columns as they are stored, none of them nested."""

    def __init__(self, file: FileInfo) -> None:
        self.path = file.path
        self._input = _Input(file)
        self._file = pa.PythonFile(self._input, "r")
        with Naming(_DAMAGE, lambda: f"{file.path} is damaged, cut off or not Parquet"):
            self._parquet = self._open()
            self.metadata = self._parquet.metadata
            self.arrow_schema = self._parquet.schema_arrow
            self.notes: dict[bytes, bytes] = self.metadata.metadata or {}
            #: The leaves of each column.
            self.leaves: dict[str, list[int]] = {}
            for leaf, path in enumerate(self._parquet.reader.column_paths):
                self.leaves.setdefault(path[0], []).append(leaf)

    def _open(self, **options: Any) -> Any:
        return pq.ParquetFile(
            self._file,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",
            page_checksum_verification=True,
            **options,
        )

    def _reader(self, indexed: set[int]) -> Any:
        """One that gives these leaves as DictionaryArrays."""
        if not indexed:
            return self._parquet.reader
        return self._open(metadata=self.metadata, read_dictionary=list(indexed)).reader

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
                plan = self._plan(index, group.num_rows, dict(zip(leaves, of_group, strict=True)))
                for batch in self._batches(index, leaves, plan):
                    count += batch.num_rows
                    yield batch
            if count != group.num_rows:
                raise CorruptFileError(
                    f"{self.path} is damaged: row group {index} has {count} rows, "
                    f"not {group.num_rows}"
                )

    def _plan(self, group: int, rows: int, chunks: dict[int, Any]) -> _Plan:
        """A few stored bytes can stand for many values, or long ones, so their size says little."""
        usual, most = 1, BATCH_ROWS
        for leaf, chunk in chunks.items():
            width = max(8, self.metadata.schema.column(leaf).length or 0)
            size = max(chunk.total_uncompressed_size, chunk.num_values * width)
            usual += size
            # Lists may have all their items in a few rows.
            has_large_lists = chunk.num_values > rows and size > _MAX_DECODED_BYTES
            if has_large_lists or _hides_lengths(chunk):
                most = _MAX_ROWS_OF_UNKNOWN_SIZE
        longest = {leaf: self._longest_entry(group, leaf, chunk) for leaf, chunk in chunks.items()}

        def worst(leaf: int, batch_rows: int) -> int:
            return int(longest[leaf] * (max(0, chunks[leaf].num_values - rows) + batch_rows))

        few = min(rows, _MAX_ROWS_OF_UNKNOWN_SIZE)
        plain = sorted(chunks, key=lambda leaf: worst(leaf, few))
        indexed = set()
        while sum(worst(leaf, few) for leaf in plain) > _MAX_DECODED_BYTES:
            indexed.add(plain.pop())
        if per_row := sum(longest[leaf] for leaf in plain):
            room = _MAX_DECODED_BYTES - sum(worst(leaf, 0) for leaf in plain)
            most = max(1, min(most, room // per_row))
        if any(_SHARES_PREFIXES in chunk.encodings for chunk in chunks.values()):
            return _Plan(1, most, indexed)
        return _Plan(max(1, min(most, rows * _BATCH_BYTES // usual)), most, indexed)

    def _batches(self, group: int, leaves: list[int], plan: _Plan) -> Iterator[Any]:
        size, indexed = plan.first_rows, set(plan.indexed)
        given: list[int] = []
        dictionary_bytes: dict[int, int] = {}
        reader = self._reader(indexed)
        batches = reader.iter_batches(size, [group], leaves, False)
        while (batch := next(batches, None)) is not None:
            taken = _decoded_bytes(batch, bool(plan.indexed))
            for part in _cut(batch, taken, bool(plan.indexed)):
                given.append(part.num_rows)
                yield part
            # Lists and texts may be longer in some parts of a row group than in others.
            size = max(1, min(plan.most_rows, batch.num_rows * _BATCH_BYTES // taken))
            if grown := indexed and indexed & _grown(batch, leaves, dictionary_bytes):
                # The writer gave up these dictionaries, and pyarrow would gather all later texts in
                # them. It cannot seek, so another reader gets here in steps known to be small.
                indexed -= grown
                reader = self._reader(indexed)
                batches = reader.iter_batches(given[0], [group], leaves, False)
                for rows in given:
                    reader.set_batch_size(rows)
                    next(batches, None)
            reader.set_batch_size(size)

    def _longest_entry(self, group: int, leaf: int, chunk: Any) -> int:
        """No text in the chunk's dictionary is longer than this. Zero if Arrow gives none."""
        has_dictionary = _DICTIONARY_ENCODINGS.intersection(chunk.encodings)
        if chunk.physical_type != "BYTE_ARRAY" or not has_dictionary or _hides_lengths(chunk):
            return 0
        if self.metadata.schema.column(leaf).logical_type.type == "DECIMAL":
            return 0
        if chunk.total_uncompressed_size * chunk.num_values <= _BATCH_BYTES:
            return int(chunk.total_uncompressed_size)
        reader = pq.ParquetReader()
        reader.open(self._file, metadata=self.metadata, read_dictionary=[leaf], pre_buffer=False)
        with self._input.keeping():
            # The first value comes with all of the dictionary.
            for batch in reader.iter_batches(1, [group], [leaf], False):
                for array in _leaf_arrays(batch.columns):
                    if isinstance(array, pa.DictionaryArray) and len(array.dictionary):
                        return _longest_text(array.dictionary)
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


def _hides_lengths(chunk: Any) -> bool:
    """Whether its texts may be far longer than they are stored, with no dictionary to tell."""
    encodings = set(chunk.encodings)
    is_mixed = encodings & _DICTIONARY_ENCODINGS and encodings & _DELTA_TEXT_ENCODINGS
    return _SHARES_PREFIXES in encodings or bool(is_mixed)


def _leaf_arrays(arrays: Iterable[Any]) -> Iterator[Any]:
    for array in arrays:
        if isinstance(array, pa.StructArray):
            yield from _leaf_arrays(map(array.field, range(array.type.num_fields)))
        elif isinstance(array, pa.ExtensionArray):
            yield from _leaf_arrays([array.storage])
        elif array.type.num_fields:
            yield from _leaf_arrays([array.values])
        else:
            yield array


def _decoded_bytes(batch: Any, looks_up: bool) -> int:
    """Texts in dictionaries count only if it `looks_up` the length of each."""
    size = batch.get_total_buffer_size()
    for array in _leaf_arrays(batch.columns):
        if isinstance(array, pa.DictionaryArray):
            size -= array.dictionary.get_total_buffer_size()
            if looks_up:
                from pyarrow import compute

                lengths = compute.binary_length(array.dictionary).take(array.indices)
                size += compute.sum(lengths, min_count=0).as_py()
    return int(max(1, size))


def _cut(batch: Any, size: int, looks_up: bool) -> Iterator[Any]:
    """Parts of a batch that takes `size` bytes, each of them small or a single row."""
    if size <= _MAX_BATCH_BYTES or batch.num_rows <= 1:
        yield batch
        return
    rows = max(1, batch.num_rows * _BATCH_BYTES // size)
    for begin in range(0, batch.num_rows, rows):
        # A mere slice of lists would keep the items of all of them.
        columns = [pa.concat_arrays([column.slice(begin, rows)]) for column in batch.columns]
        part = pa.RecordBatch.from_arrays(columns, schema=batch.schema)
        yield from _cut(part, _decoded_bytes(part, looks_up), looks_up)


def _grown(batch: Any, leaves: list[int], first_bytes: dict[int, int]) -> set[int]:
    """The leaves whose dictionaries have grown much since they were noted in `first_bytes`."""
    grown = set()
    for leaf, array in zip(leaves, _leaf_arrays(batch.columns), strict=False):
        if isinstance(array, pa.DictionaryArray) and len(array.dictionary):
            size = array.dictionary.get_total_buffer_size()
            if size > first_bytes.setdefault(leaf, size) + _BATCH_BYTES:
                grown.add(leaf)
    return grown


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
