"""The methods of SparkContext that make an RDD, each beside what its tasks read with."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from relight import _native, _pickle_files
from relight._context_protocol import Context
from relight._file_settings import FileSettings
from relight._native import FileFormat
from relight._plan import Node
from relight._table import Table
from relight._types import PathName, T
from relight.rdd import RDD
from relight.taskcontext import current_task

_MAX_BATCH = 1024

#: Where a partition of parallelized data is: the bytes or their blob's id, and a range of them.
_Slice = tuple[bytes, bool, int, int]


def empty_rdd(self: Context) -> RDD[Any]:
    """An RDD with no partitions."""
    return RDD(Node(0), self)


def _read_range(inputs: object, partition: int, numbers: range, count: int) -> Iterable[int]:
    size = len(numbers)
    part = numbers[partition * size // count : (partition + 1) * size // count]
    if max(abs(part.start), abs(part.stop), abs(part.step)) > sys.maxsize:
        return part
    return _native.iterate_range(part.start, part.step, len(part))


def range_(
    self: Context,
    start: int,
    end: int | None = None,
    step: int = 1,
    numSlices: int | None = None,
) -> RDD[int]:
    """The numbers of Python's `range`; as there, a single argument is the end."""
    numbers = range(0, start, step) if end is None else range(start, end, step)
    return parallelize(self, numbers, numSlices)


def _read_slice(inputs: object, partition: int, slices: list[_Slice]) -> Iterator[Any]:
    data, in_blob, begin, end = slices[partition]
    whole = current_task().blob(data) if in_blob and begin < end else memoryview(data)
    return _native.decode(whole[begin:end])


def parallelize(self: Context, c: Iterable[T], numSlices: int | None = None) -> RDD[T]:
    """Cuts a collection into `numSlices` partitions, in order. It is copied now."""
    count = self.defaultParallelism if numSlices is None else int(numSlices)
    _native.check_partitions(count)
    if isinstance(c, range):
        return RDD(Node(count, read=(_read_range, (c, count))), self)

    records: Sequence[T] = c if type(c) is list else list(c)
    # PySpark deals out batches rather than records, which decides where partitions end.
    batch = max(1, min(len(records) // count, self._batch_size or _MAX_BATCH))
    batches = -(-len(records) // batch)
    cuts = [p * batches // count * batch for p in range(count + 1)]
    payload = self._jobs.new_payload()
    with payload:
        slices, blobs = self._jobs.session.share_partitions(
            count, lambda p: records[cuts[p] : cuts[p + 1]]
        )
    table = Table(self, slices, count)
    node = Node(count, read=(_read_slice, (table,)), blobs=payload.blobs + blobs + table.blobs)
    rdd: RDD[T] = RDD(node, self)
    rdd._batch = batch
    return rdd


def _read_files(
    inputs: object,
    partition: int,
    splits: bytes,
    form: FileFormat,
    record_length: int,
    as_text: bool,
    delimiter: bytes,
) -> Iterator[Any]:
    records = current_task().read_files(splits, partition, form, record_length, as_text, delimiter)
    return _pickle_files.load(records) if form == form.pickles else records


def files(
    context: Context,
    paths: Iterable[PathName],
    form: FileFormat,
    size: int,
    as_text: bool = False,
    delimiter: str = "",
    settings: FileSettings | None = None,
) -> RDD[Any]:
    """An RDD of files. `size` is minPartitions, or for fixed records their length.

    `delimiter` ends each record of the `lines` format; if it is empty, any line break does. With a
    `size` of zero, lines are cut as by Hadoop's newer API.
    """
    is_fixed = form == FileFormat.records
    if not is_fixed and (size != 0 or form != FileFormat.offsets_and_lines):
        _native.check_partitions(size)
    names = [os.fspath(path) for path in paths]
    settings = settings or FileSettings(context)
    splits, count = _native.plan_files(
        names, form, size, *settings.split_bounds(), *settings.skip_rules()
    )
    # minPartitions stays out of the node: it may follow the cluster's size while the splits do not.
    record_length = size if is_fixed else 0
    table = Table(context, splits, count)
    arguments = (table, form, record_length, as_text, delimiter.encode(errors="surrogateescape"))
    rdd: RDD[Any] = RDD(Node(count, read=(_read_files, arguments), blobs=table.blobs), context)
    rdd._batch = 1
    return rdd.setName(",".join(names))


def text_file(
    self: Context, name: PathName, minPartitions: int | None = None, use_unicode: bool = True
) -> RDD[str]:
    """The lines of files, directories or globs, separated by commas; compressed ones are unpacked.

    Bytes that are not UTF-8 become U+FFFD. Without `use_unicode`, lines are bytes.
    """
    min_partitions = minPartitions or self.defaultMinPartitions
    delimiter = FileSettings(self).record_delimiter()
    return files(self, [name], FileFormat.lines, min_partitions, use_unicode, delimiter)


def whole_text_files(
    self: Context, path: PathName, minPartitions: int | None = None, use_unicode: bool = True
) -> RDD[tuple[str, str]]:
    """A pair of address and text for each file."""
    min_partitions = minPartitions or self.defaultMinPartitions
    return files(self, [path], FileFormat.whole_text, min_partitions, use_unicode)


def binary_files(
    self: Context, path: PathName, minPartitions: int | None = None
) -> RDD[tuple[str, bytes]]:
    """A pair of address and content for each file."""
    min_partitions = max(minPartitions or 0, self.defaultParallelism)
    return files(self, [path], FileFormat.whole_binary, min_partitions)


def binary_records(self: Context, path: PathName, recordLength: int) -> RDD[bytes]:
    """Files cut into records of `recordLength` bytes."""
    if not 1 <= recordLength < 2**32:
        raise ValueError(f"recordLength must be positive and below 4 GiB, not {recordLength}")
    return files(self, [path], FileFormat.records, recordLength)


def pickle_file(self: Context, name: PathName, minPartitions: int | None = None) -> RDD[Any]:
    """What Relight's RDD.saveAsPickleFile wrote."""
    return files(self, [name], FileFormat.pickles, minPartitions or self.defaultMinPartitions)
