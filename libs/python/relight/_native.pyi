"""The extension module. Its sources, in libs/python/src, document each part."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from enum import Enum
from typing import Any, Literal, Self, overload

version: str

def decode(data: memoryview, /) -> Iterator[Any]: ...
def portable_hash(x: object, /) -> int: ...
def new_finder_of_equal_parts() -> Callable[[Any], Any]: ...
def digest(data: bytes, /) -> int: ...
def fix_hash_of_none() -> None: ...

class Row(tuple[Any, ...]):
    """A tuple with named fields: `Row(name="Ada")`, or `Row("name")("Ada")`."""

    __fields__: list[str]
    def __new__(cls, *args: Any, **kwargs: Any) -> Self: ...
    def __call__(self, *values: Any) -> Row: ...
    def __getattr__(self, name: str) -> Any: ...
    def __getitem__(self, item: Any) -> Any: ...
    def asDict(self, recursive: bool = False) -> dict[str, Any]: ...

# Steps of a pipeline.
def map(f: Callable[[Any], Any], records: Iterable[Any], /) -> Iterator[Any]: ...
def map_values(f: Callable[[Any], Any], records: Iterable[Any], /) -> Iterator[Any]: ...
def key_by(f: Callable[[Any], Any], records: Iterable[Any], /) -> Iterator[Any]: ...
def pick(index: int, records: Iterable[Any], /) -> Iterator[Any]: ...
def pair_with(value: object, records: Iterable[Any], /) -> Iterator[Any]: ...
def first_two(unused: None, records: Iterable[Any], /) -> Iterator[Any]: ...
def filter(f: Callable[[Any], Any], records: Iterable[Any], /) -> Iterator[Any]: ...
def flat_map(f: Callable[[Any], Any], records: Iterable[Any], /) -> Iterator[Any]: ...
def flat_map_values(f: Callable[[Any], Any], records: Iterable[Any], /) -> Iterator[Any]: ...
def in_any_order(records: Iterable[Any], /) -> Iterable[Any]: ...
def count(records: Iterable[Any], /) -> tuple[int]: ...
def as_groups(group_class: type, records: Iterable[Any], /) -> Iterator[Any]: ...
def chain(parts: Iterable[Iterable[Any]], /) -> Iterator[Any]: ...
def map_partition(function: Callable[..., Any], /, *arguments_and_records: Any) -> Any: ...
def fold(function: Callable[[Any, Any], Any], initial: Any, records: Iterable[Any], /) -> Any: ...

# The driver.
class NodeKind(Enum):
    data = 0
    shuffle = 1
    result = 2

class Mapping(Enum):
    same = 0
    shifted = 1
    grouped = 2
    quotient = 3
    remainder = 4
    shuffle = 5

class Settings:
    app_name: str
    planner: str
    slots: int
    program_directories: list[str]
    default_parallelism: int
    max_result_size: int
    checkpoint_dir: str
    progress: bool
    max_failures: int
    speculation: bool
    def set_resources(self, conf: dict[bytes, bytes]) -> None: ...
    def set_s3(self, conf: dict[bytes, bytes]) -> None: ...

class SettingClass(Enum):
    honoured = ...
    harmless = ...
    refused = ...

s3_settings_variable: str
fork_variable: str
driver_path_variable: str

def setting_rules() -> list[tuple[SettingClass, str]]: ...
def classify_setting(name: bytes, value: bytes) -> SettingClass: ...
def check_setting(name: bytes, value: bytes) -> None: ...
def is_secret_setting(name: bytes) -> bool: ...
def submitted_settings() -> dict[bytes, bytes]: ...
def settings_of_submit_arguments(words: list[bytes], /) -> dict[bytes, bytes]: ...
def runs_on_executor() -> bool: ...

class Blob:
    id: bytes
    def __buffer__(self, flags: int, /) -> memoryview: ...

class BlobWriter:
    """A binary file in memory, which Session.share_written() takes over without a copy."""

    def getvalue(self) -> bytes: ...
    def write(self, data: bytes, /) -> None: ...
    def write_records(self, records: Iterable[Any], /) -> None:
        """For decode()."""

class Node:
    id: int
    code: bytes
    checkpointed: bool
    checkpoint_path: str
    def describe(self) -> bytes: ...

class Job:
    number: int
    def wait(self) -> Iterator[Any]: ...
    def next_run(self) -> tuple[bool, Iterator[Any], bool]:
        """Whether the earlier records are void; the next records; and whether they are the last."""

    def cancel(self) -> None: ...

class StepReport:
    """How a function has run. Its str() says that in words."""

    node: int
    index: int
    def add(self, other: StepReport, /) -> None: ...

class Session:
    app: str
    default_parallelism: int
    def __init__(
        self,
        settings: Settings,
        files: list[tuple[str, str]],
        extension: str,
        launchers: list[str],
        arguments: list[str],
        environment: list[str],
        interactive: bool,
    ) -> None: ...
    def stop(self) -> None: ...
    def check_process(self) -> None: ...
    def share(self, data: bytes, /) -> Blob: ...
    def share_written(self, writer: BlobWriter, /) -> Blob: ...
    def share_partitions(
        self, count: int, records_of: Callable[[int], Iterable[Any]], /
    ) -> tuple[list[tuple[bytes, bool, int, int]], list[Blob]]:
        """Encodes each for decode(). Returns where each is, as a _Slice, and the blobs."""

    def share_file(self, path: str, /) -> Blob: ...
    def add(
        self,
        kind: NodeKind,
        partitions: int,
        segments: int,
        parents: Sequence[tuple[Node | None, Mapping, int]],
        preamble: bytes,
        code: bytes,
        blobs: Sequence[Blob],
        name: str,
        call_site: str,
        splittable: bool,
        reads_all: bool,
        fused_steps: Sequence[tuple[str, str, bytes]],
        /,
    ) -> Node: ...
    def set_name(self, node: Node, name: bytes, /) -> None: ...
    def web_url(self) -> str: ...
    def nodes(self) -> list[Node]: ...
    def revise(self, node: Node, preamble: bytes, code: bytes, /) -> None: ...
    def set_barrier(self, node: Node, /) -> None: ...
    def set_resources(
        self,
        node: Node,
        cpus: int,
        executor_memory: int,
        executor_cores: int,
        amounts: dict[str, float],
        /,
    ) -> None: ...
    def set_cached(self, node: Node, cached: bool, /) -> None: ...
    def checkpoint(self, node: Node, name: str, /) -> None: ...
    def local_checkpoint(self, node: Node, /) -> None: ...
    def set_checkpoint_dir(self, path: str, /) -> None: ...
    def set_s3(self, settings: Settings, /) -> None: ...
    def add_accumulator(self) -> int: ...
    def remove_accumulator(self, number: int, /) -> None: ...
    def take_updates(self) -> list[tuple[int, bytes]]: ...
    def take_step_reports(self) -> list[StepReport]: ...
    def submit(
        self,
        result: Node,
        partitions: Sequence[int] | None,
        description: str,
        group: str,
        pool: str,
        describe_imports: Callable[[], str],
        /,
    ) -> Job: ...
    def cancel_group(self, group: str, /) -> None: ...
    def cancel_all(self) -> None: ...

def parse_bytes(text: str, /) -> int: ...
def current_user() -> str: ...
def usable_cores() -> int: ...
def set_log_level(level: str, /) -> None: ...

# Planning.
class PlanInput:
    def __init__(self, partitions: int, has_partitioner: bool, same_as_first: bool, /) -> None: ...

class Edge:
    parent: int
    mapping: Mapping
    argument: int

class Plan:
    partitions: int
    edges: list[Edge]
    partitioner_of: int | None

class HyperLogLog:
    def __init__(self, relative_error: float, /) -> None: ...
    def add_all(self, records: Iterable[Any], /) -> None: ...
    def encode(self) -> bytes: ...
    def merge(self, encoded: bytes, /) -> None: ...
    def estimate(self) -> int: ...

def check_partitions(count: int, /) -> int: ...
def plan_union(inputs: list[PlanInput], /) -> Plan: ...
def plan_cartesian(left: int, right: int, /) -> Plan: ...
def plan_coalesce(partitions: int, wanted: int, /) -> Plan: ...
def plan_shuffle(inputs: list[PlanInput], default_parallelism: int, /) -> Plan: ...
def tree_fan_in(partitions: int, depth: int, /) -> int: ...
def bound_positions(samples: int, partitions: int, /) -> list[int]: ...

# Files.
class FileFormat(Enum):
    lines = 0
    whole_text = 1
    whole_binary = 2
    records = 3
    pickles = 4
    offsets_and_lines = 5

class Compression(Enum):
    none = 0
    gzip = 1
    zstd = 2
    deflate = 3
    bzip2 = 4
    xz = 5
    snappy = 6
    lz4 = 7

class SaveMode(Enum):
    error_if_exists = 0
    replace_parts = 1
    overwrite = 2
    append = 3
    overwrite_partitions = 4

class OutputJob:
    ticket: bytes
    def __init__(self, directory: str, mode: SaveMode, compression: Compression, /) -> None: ...
    def publish(self, staged_names: list[bytes], /) -> None: ...
    def publish_named_files(self, receipts: list[bytes], /) -> None: ...

def resolve_path(path: str, /) -> str: ...
def make_files_folder(parent: bytes, /) -> bytes: ...
def address_of(path: str, /) -> str: ...
def plan_files(
    paths: list[str],
    form: FileFormat,
    size: int,
    min_bytes: int,
    max_bytes: int,
    skip_missing: bool,
    skip_corrupt: bool,
    /,
) -> tuple[bytes, int]: ...

# Tables. A value is None, or a bool, int, Decimal, float, date, datetime without a zone, or str.
class ValueKind(Enum):
    null = 0
    boolean = 1
    integer = 2
    decimal = 3
    real = 4
    date = 5
    timestamp = 6
    text = 7

class Filter:
    def __init__(self, tree: tuple[Any, ...], /) -> None:
        """From ("and" or "or", tree...), ("not", tree), ("null", column), ("in", column, value...)
        and ("<", "<=", ">" or ">=", column, value). A constant that is no value prunes nothing.
        """

    def may_keep_rows(self, bounds: dict[str, tuple[Any, Any, bool, bool]], /) -> bool:
        """Given, for some columns: min and max or None, may_have_nulls and may_have_values."""

    def keeps_all_rows(self, bounds: dict[str, tuple[Any, Any, bool, bool]], /) -> bool: ...

class FileInfo:
    """One version of a file. It can be pickled."""

    path: str
    size: int
    def skip_or_raise(self, error: Exception, /) -> None:
        """Warns if the file may be skipped for this MissingFileError or CorruptFileError."""

class TableFiles:
    files: list[FileInfo]
    #: The name, kind and inferred DDL type of each partition column.
    columns: list[tuple[str, ValueKind, str]]
    def __init__(
        self, paths: list[str], base_path: str, name_pattern: str, find_partitions: bool, /
    ) -> None: ...
    def set_kind(self, column: int, kind: ValueKind, /) -> None: ...
    def set_skip_rules(self, missing: bool, corrupt: bool, /) -> None: ...
    def pruned(self, where: Filter, /) -> TableFiles: ...
    def plan(self, slots: int, min_partitions: int, cut_files: bool, /) -> tuple[bytes, int]:
        """Encoded splits of even size, and their count."""

class RangeReader:
    """Any thread may call it. It releases the GIL while it waits."""

    def __init__(self, file: FileInfo, /) -> None: ...
    def read(self, offset: int, size: int, /) -> bytes:
        """Fewer bytes only at the file's end."""

    def will_read(self, ranges: list[tuple[int, int]], /) -> None:
        """Each range is a begin and an end."""

class TableOutput:
    ticket: bytes
    def __init__(
        self,
        directory: str,
        mode: SaveMode,
        partition_by: list[str],
        compression: Compression,
        extension: str,
        /,
    ) -> None: ...
    def publish(self, receipts: list[bytes], /) -> None: ...

class TaskFiles:
    """One file is open at a time: group (folder, bytes) pairs with Task.group(), which spills."""

    def __init__(self, task: Task, ticket: bytes, /) -> None: ...
    def start(self, place: str, /) -> None:
        """Finishes the last file. `place` is from partition_folder(), or a named file's path."""

    def write(self, data: bytes | memoryview, /) -> None: ...
    def finish(self) -> bytes:
        """The receipt."""

def path_exists(path: str, /) -> bool: ...
def partition_values(path: str, columns: list[tuple[str, ValueKind]], /) -> list[Any]: ...
def partition_folder(columns: list[str], values: Sequence[Any], /) -> str: ...

# Batches of rows. A type is (kind, name, nullable, precision, scale, its parts). A zone is None
# for UTC, or gives the offset at an instant, both in seconds.
_Type = tuple[Any, ...]
_Path = Sequence[int]
_Zone = Callable[[int], int] | None

class Batch:
    """Columns in Arrow's layout. It can be pickled."""

    def __init__(self, encoded: bytes, /) -> None: ...
    def encode(self) -> bytes: ...
    def __len__(self) -> int: ...
    def byte_size(self) -> int: ...
    @staticmethod
    def empty(row: _Type, /) -> Batch: ...
    @staticmethod
    def of_size(size: int, /) -> Batch:
        """Rows without columns."""

    @staticmethod
    def concatenate(batches: list[Batch], /) -> Batch: ...
    @staticmethod
    def from_arrow(row: _Type, arrow: object, /) -> Batch:
        """Shares the memory of anything that has `__arrow_c_array__`."""

    def to_capsules(self, row: _Type, zone: str, /) -> tuple[object, object]: ...
    def select(self, paths: Sequence[_Path], /) -> Batch:
        """The empty path gives a column that is left empty."""

    def where(
        self,
        where: Filter,
        operands: dict[str, tuple[tuple[int, ...], _Type]],
        zone: _Zone,
        paths: Sequence[_Path],
        /,
    ) -> Batch:
        """These columns of the rows that the filter keeps."""

    def slice(self, start: int, stop: int, /) -> Batch: ...
    def with_constants(self, row: Batch, /) -> Batch:
        """Adds the columns of a batch of one row, to every row."""

    def split_by(self, keys: Batch, /) -> tuple[Batch, list[Batch]]:
        """The distinct rows of `keys`, and for each of them the rows that go with it."""

    def numbers(self, column: int, /) -> tuple[bytes, bytes]:
        """The values as they are stored, and a byte for each that says if it is null, or none."""

    def values(self, row: _Type, column: int, /) -> list[Any]: ...

class TextOptions:
    """A source is a piece of a file, as Task.pieces() gives it, or an iterator of strings."""

    def __init__(self, members: dict[str, Any], /) -> None: ...
    def read(self, source: Any, row: _Type, /) -> Iterator[Batch]: ...
    def infer(self, source: Any, /) -> _Type: ...
    def first_records(self, source: Any, count: int, /) -> list[tuple[bytes, list[str]]]:
        """The text and the fields of each record of CSV."""

    def parse_time(self, text: str, as_type: _Type, /) -> int | None:
        """Days or microseconds since 1970."""

    def write(self, row: _Type, batch: Batch, /) -> bytes: ...
    def cells(self, row: _Type, batch: Batch, /) -> list[list[str | None]]: ...

def widen(rows: Iterable[_Type], /) -> _Type: ...
def rows_of(
    row: _Type,
    shared_names: dict[tuple[str, ...], bytes],
    used: list[int] | None,
    batches: Iterable[Batch],
    /,
) -> Iterator[Row]: ...
def batches_of(
    row: _Type, zone: _Zone | Literal["local"], records: Iterable[Any], /
) -> Iterator[Batch]: ...

# The worker.
class Output: ...

class Task:
    id: int
    stage: int
    partition: int
    attempt: int
    scratch_directory: str
    is_piece: bool
    def start_own_turn(self, source: Iterable[Any], /) -> int: ...
    def write_turn(self, records: Iterable[Any], may_change: bool, output: Output, /) -> None: ...
    def read_pieces(self, node: int, /) -> Iterator[Any] | None: ...
    def grant(self) -> tuple[int, dict[str, list[str]], list[str]]:
        """Its cores, its resources, and in a barrier stage the address of each task."""

    def all_gather(self, message: str, /) -> list[str]: ...
    def edges(self, node: int, partition: int, /) -> list[tuple[int, bool, int, int]]: ...
    def read(self, node: int, partition: int, /) -> Iterator[Any]: ...
    def blob(self, blob_id: bytes, /) -> memoryview: ...
    def broadcast(self, blob_id: bytes, decode: Callable[[memoryview], Any], /) -> Any: ...
    def merge(self, entries: Iterable[Any], f: Callable[[Any, Any], Any], /) -> Iterator[Any]: ...
    def group(self, entries: list[Iterable[Any]], /) -> Iterator[Any]: ...
    def join(
        self, left: Iterable[Any], right: Iterable[Any], keep_left: bool, keep_right: bool, /
    ) -> Iterator[Any]: ...
    def gather(self, values: Iterable[Any], /) -> Collection[Any]: ...
    def sort(self, entries: Iterable[Any], ascending: bool, /) -> Iterator[Any]: ...
    def read_files(
        self,
        splits: bytes,
        partition: int,
        form: FileFormat,
        size: int,
        as_text: bool,
        delimiter: bytes,
        /,
    ) -> Iterator[Any]: ...
    def pieces(
        self, splits: bytes, partition: int, has_footers: bool, /
    ) -> list[tuple[FileInfo, int, int]]:
        """The file, begin and end of each piece of a split. They count as the task's input.

        Opening one on S3 fetches the starts of the next, or with `has_footers` their ends.
        """

    def write_text(self, ticket: bytes, records: Iterable[Any], /) -> bytes: ...
    def write_pickles(
        self, ticket: bytes, pickles: Iterable[bytes | Iterator[bytes]], /
    ) -> bytes: ...

class LazyValues:
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Any]: ...

class PairSink:
    @overload
    def __init__(self, task: Task, /) -> None: ...
    @overload
    def __init__(
        self, task: Task, output: Output, segments: int, f: Callable[[Any], int] | None, /
    ) -> None: ...
    def add_pairs(self, pairs: Iterable[Any], for_table: bool, /) -> None: ...
    def add_combined(
        self,
        pairs: Iterable[Any],
        create: Callable[[Any], Any] | None,
        merge_value: Callable[[Any, Any], Any],
        /,
    ) -> None: ...
    def finish(self) -> Any: ...

def write_records(records: Iterable[Any], output: Output, /) -> None: ...
def group_aside(index: int, /) -> Collection[Any]: ...
def call_with_groups_aside(
    f: Callable[[Any], Any], argument: Any, groups: Sequence[Collection[Any]], /
) -> tuple[Any, list[Collection[Any]]]: ...
def forget_broadcasts() -> None: ...

class Compiling(Enum):
    never = ...
    when_it_pays = ...
    always = ...

def leave_fork_server(
    executor: int, can_fork: bool, any_directory: bool, sources: Callable[[], list[bytes]]
) -> bytes | None: ...
def serve(
    runner: type,
    take_updates: Callable[[], list[tuple[int, bytes]]],
    compiling: Compiling,
    package: bytes,
    /,
) -> int: ...
def compiled_builtins() -> list[tuple[str, str]]: ...
