"""The inputs of pyspark_operations.py, and the facts about them that its answers are checked by."""

import gzip
import tempfile
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from pyspark import RDD, SparkContext
from pyspark.sql import DataFrame, SparkSession

PARTITIONS = 4
KEYS: dict[str, Callable[[int], Any]] = {
    "int": int,
    "short": str,
    "long": "/archive/catalogue/items/by-number/{}/index.html".format,
    "struct": lambda number: (number // 100, number % 100, 0.5),
}
RECORD_BYTES = 16
SMALL_FILES, SMALL_FILE_LINES = 10_000, 10
SCHEMA = "id long, shop string, price double"
#: Each run of this many rows has each price once, and starts with zero.
PRICES = 10_000


def span(records: int, partition: int) -> range:
    return range(records * partition // PARTITIONS, records * (partition + 1) // PARTITIONS)


def draw_keys(records: int, skewed: bool, partition: int) -> Any:
    """Numbers below a tenth of `records`. Skewed, they follow Zipf's law."""
    drawn = np.random.default_rng(partition).random(len(span(records, partition)))
    return ((records // 10) ** drawn if skewed else records // 10 * drawn).astype(np.int64)


def make_pairs(records: int, keys: str, skewed: bool, partition: int) -> Iterator[tuple[Any, int]]:
    numbers = draw_keys(records, skewed, partition).tolist()
    return zip(map(KEYS[keys], numbers), span(records, partition), strict=True)


def make_row(number: int) -> tuple[int, str, float]:
    return number, f"shop {number % 7}", number * 7919 % PRICES / 100


def filled(rdd: RDD[Any]) -> RDD[Any]:
    rdd.cache().count()
    return rdd


class Data:
    """Record n is (key, n). Each member is made when first used; no engine computes the facts."""

    def __init__(self, sc: SparkContext, records: int, keys: str, skewed: bool) -> None:
        self.sc, self.records, self.keys, self.skewed = sc, records, keys, skewed
        self.total = records * (records - 1) // 2
        self.key_range = records // 10
        self._scratch = tempfile.TemporaryDirectory()

    def close(self) -> None:
        for member in vars(self).values():
            if isinstance(member, RDD | DataFrame):
                member.unpersist(blocking=True)
        self._scratch.cleanup()

    @cached_property
    def pairs(self) -> RDD[tuple[Any, int]]:
        make = partial(make_pairs, self.records, self.keys, self.skewed)
        return filled(self.sc.range(PARTITIONS, numSlices=PARTITIONS).flatMap(make))

    @cached_property
    def numbers(self) -> RDD[int]:
        return filled(self.sc.range(self.records, numSlices=PARTITIONS))

    @cached_property
    def evens(self) -> RDD[tuple[Any, int]]:
        """The other side of joins: (key, 1) for every second key."""
        key_of = KEYS[self.keys]
        return filled(self.sc.range(0, self.key_range, 2, PARTITIONS).map(lambda n: (key_of(n), 1)))

    @property
    def pair_list(self) -> list[tuple[Any, int]]:
        make = partial(make_pairs, self.records, self.keys, self.skewed)
        return [pair for partition in range(PARTITIONS) for pair in make(partition)]

    @cached_property
    def spark(self) -> SparkSession:
        builder = SparkSession.builder.config("spark.sql.execution.arrow.pyspark.enabled", "true")
        return builder.getOrCreate()

    @cached_property
    def rows(self) -> RDD[tuple[int, str, float]]:
        self.spark  # noqa: B018 (only a session gives RDDs their toDF)
        return filled(self.sc.range(self.records, numSlices=PARTITIONS).map(make_row))

    @property
    def row_list(self) -> list[tuple[int, str, float]]:
        return list(map(make_row, range(self.records)))

    @cached_property
    def table(self) -> DataFrame:
        table = self.rows.toDF(SCHEMA).cache()
        table.count()
        return table

    @property
    def pandas_table(self) -> Any:
        import pandas as pd

        return pd.DataFrame(self.row_list, columns=["id", "shop", "price"])

    @cached_property
    def saved(self) -> dict[str, str]:
        """Where the table lies in each format."""
        folder = self.new_path
        paths = {form: f"{folder}/{form}" for form in ("parquet", "csv", "json")}
        for form, path in paths.items():
            self.table.write.save(path, form)
        return paths

    @property
    def halves(self) -> dict[Any, float]:
        return dict.fromkeys(map(KEYS[self.keys], range(self.key_range)), 0.5)

    @property
    def new_path(self) -> str:
        return tempfile.mkdtemp(dir=self._scratch.name) + "/out"

    def _write(self, files: Iterator[bytes], suffix: str = "") -> str:
        folder = tempfile.mkdtemp(dir=self._scratch.name)
        for index, content in enumerate(files):
            Path(folder, f"{index:05}{suffix}").write_bytes(content)
        return folder

    def _texts(self) -> Iterator[bytes]:
        """The values, as lines of RECORD_BYTES."""
        for partition in range(PARTITIONS):
            numbers = span(self.records, partition)
            yield b"%15d\n" * len(numbers) % tuple(numbers)

    @cached_property
    def text(self) -> str:
        return self._write(self._texts())

    @cached_property
    def gzipped(self) -> str:
        return self._write((gzip.compress(text, 1) for text in self._texts()), ".gz")

    @cached_property
    def pickles(self) -> str:
        self.pairs.saveAsPickleFile(path := self.new_path)
        return path

    @cached_property
    def small_files(self) -> str:
        return self._write(b"%15d\n" % n * SMALL_FILE_LINES for n in range(SMALL_FILES))

    @cached_property
    def key_numbers(self) -> Any:
        return np.concatenate([draw_keys(self.records, self.skewed, p) for p in range(PARTITIONS)])

    @cached_property
    def counts(self) -> Any:
        """Of each key's records, by its number; so too `sums`."""
        return np.bincount(self.key_numbers, minlength=self.key_range)

    @cached_property
    def sums(self) -> Any:
        values = np.arange(self.records)
        return np.bincount(self.key_numbers, values, self.key_range).astype(np.int64)

    @property
    def first_key(self) -> Any:
        return KEYS[self.keys](int(self.key_numbers[0]))

    @property
    def distinct(self) -> int:
        return int(np.count_nonzero(self.counts))

    @property
    def matched(self) -> int:
        """The sum of the values whose keys are in `evens`."""
        return int(self.sums[::2].sum())
