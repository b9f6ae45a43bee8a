"""Parquet and Arrow. Debian has no pyarrow, so scripts/test-newest-python runs these."""

import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from relight import JobError, _native
from relight.errors import AnalysisException, FatalError
from relight.sql.functions import col

from harness import need, run

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")
ParquetFile = pytest.importorskip("relight.sql._parquet_file").ParquetFile

EVERY_TYPE = (
    "z boolean, b byte, h short, i int, l long, f float, d double, m decimal(5,2), "
    "big decimal(38,10), s string, x binary, day date, t timestamp, n timestamp_ntz, "
    "span interval day to second, a array<struct<k:string,v:array<int>>>, map map<int,string>"
)
NOON = datetime(2024, 1, 31, 12, 0, 0, 7)
ROW = (
    *(True, -1, 2, 3, 1 << 40, 0.5, 0.1, Decimal("-1.25"), Decimal(10**27), "é", b"\0\xff"),
    *(date(1, 1, 1), NOON.replace(tzinfo=UTC), NOON, timedelta(-1, 5)),
    *([("k", [1, None]), None, (None, [])], {1: None, 2: "b"}),
)


def duckdb(sql):
    """The rows of the result, with each cell as DuckDB prints it."""
    printed = run(need("duckdb"), "-list", "-noheader", "-c", sql).stdout
    return [line.split("|") for line in printed.splitlines()]


def damage(path, column, group=0):
    """Overwrites the end of a column's last page."""
    chunk = pq.read_metadata(path).row_group(group).column(column)
    with open(path, "r+b") as file:
        file.seek(chunk.dictionary_page_offset + chunk.total_compressed_size - 8)
        file.write(b"\xff" * 8)


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "zstd", "lz4", "brotli"])
def test_every_type_reads_back_and_others_read_it_too(spark, tmp_path, codec):
    df = spark.createDataFrame([ROW, [None] * len(ROW)] * 3, EVERY_TYPE)
    df.write.parquet(tmp_path / "t", compression=codec)
    back = spark.read.parquet(tmp_path / "t")
    assert (back.schema, back.collect()) == (df.schema, df.collect())
    assert pq.read_table(tmp_path / "t").to_pylist() == df.toArrow().to_pylist()
    query = f"select m, big, s, x, day, n, map, epoch_us(t) from '{tmp_path}/t/*.parquet'"
    numbers, times = ["-1.25", f"{10**27}.{0:010}"], ["0001-01-01", str(NOON)]
    cells = [*numbers, "é", r"\x00\xFF", *times, "{1=NULL, 2=b}", "1706702400000007"]
    assert duckdb(query)[0] == cells


def test_folders_go_to_and_from_duckdb(spark, tmp_path):
    rows = (
        "select i, uuid() u, date '2024-01-01' + (i % 2)::int d, 'a/' || i % 3 k from range(6) t(i)"
    )
    duckdb(f"copy ({rows}) to '{tmp_path}/in' (format parquet, partition_by (d, k))")
    df = spark.read.parquet(tmp_path / "in")
    assert df.dtypes == [("i", "bigint"), ("u", "binary"), ("d", "date"), ("k", "string")]
    df.where(df.d == date(2024, 1, 2)).write.partitionBy("k").parquet(tmp_path / "out")
    found = duckdb(f"select i, k from '{tmp_path}/out/*/*.parquet' order by i")
    assert found == [["1", "a/1"], ["3", "a/0"], ["5", "a/2"]]


def test_a_file_is_split_between_row_groups(spark, tmp_path):
    pq.write_table(pa.table({"n": range(200_000)}), tmp_path / "a", row_group_size=7000)
    spark.conf.set("spark.sql.files.maxPartitionBytes", "200k")
    df = spark.read.parquet(tmp_path / "a")
    parts = df.rdd.map(lambda row: row.n).glom().collect()
    assert len(parts) > 4 and all(parts)
    assert [n for part in parts for n in part] == list(range(200_000))
    assert df.count() == 200_000


def test_only_the_columns_and_row_groups_that_are_needed_are_read(spark, tmp_path):
    table = pa.table({"n": range(300), "s": [f"{n:03}" for n in range(300)]})
    pq.write_table(table, path := tmp_path / "a", row_group_size=100, write_page_checksum=True)
    damage(path, column=1, group=1)
    df = spark.read.parquet(path)
    assert df.select("n").rdd.keys().sum() == sum(range(300))
    assert len(df.where(~df.n.between(100, 199)).collect()) == 200
    assert df.where("s in ('007', '250') or n is null").collect() == [(7, "007"), (250, "250")]
    with pytest.raises(JobError, match=r"/a is damaged in column 's' of row group 1: .*checksum"):
        df.collect()


def test_statistics_never_skip_a_row(spark, tmp_path):
    seed = random.randrange(1 << 32)
    print("seed", seed)
    rng, nan = random.Random(seed), float("nan")
    choices = {
        pa.int8(): [-128, 0, 127],
        pa.uint32(): [0, 5, 2**32 - 1],
        pa.float32(): [-0.0, 0.0, 0.1, nan],
        pa.float64(): [-1.5, 2.0, nan, float("inf")],
        pa.string(): ["", "a", "é", "😀"],
        pa.binary(): [b"", b"a", b"\xff"],
        pa.bool_(): [False, True],
        pa.decimal128(20, 2): [Decimal("-1.5"), Decimal(0), Decimal(10**17)],
        pa.date32(): [date(1, 1, 1), date(1970, 1, 1), date(2024, 1, 31)],
        pa.timestamp("ms", "UTC"): [datetime(year, 1, 1, tzinfo=UTC) for year in (1960, 2024)],
        pa.timestamp("ns"): [datetime(1960, 1, 1), NOON],
    }
    arrays = [pa.array(rng.choices([*values, None], k=40), t) for t, values in choices.items()]
    names = [f"c{n}" for n in range(len(arrays))]
    pq.write_table(pa.table([range(40), *arrays], ["n", *names]), tmp_path / "a", row_group_size=2)
    df, whole = spark.read.parquet(tmp_path / "a"), spark.read.parquet(tmp_path / "a").cache()
    for name, values in zip(names, choices.values(), strict=True):
        c, value = col(name), rng.choice(values)
        for condition in (c < value, c > value, c == value, c != value, c.isNull()):
            found = [frame.where(condition).select("n").collect() for frame in (df, whole)]
            assert found[0] == found[1], condition


def test_the_statistics_of_relights_own_files_skip_no_row(spark, tmp_path):
    spark.createDataFrame([ROW], EVERY_TYPE).write.parquet(tmp_path / "t")
    df = spark.read.parquet(tmp_path / "t")
    for name, value in zip(df.columns[:-2], ROW, strict=False):
        assert [df.where(c).count() for c in (df[name] == value, df[name] != value)] == [1, 0], name


@pytest.mark.parametrize("as_integer", [False, True])
@pytest.mark.parametrize("digits", [5, 15, 25])
def test_the_statistics_of_decimals_skip_just_the_right_row_groups(
    spark, tmp_path, digits, as_integer
):
    prices = [Decimal(cents).scaleb(-2) for cents in range(-150, 150)]
    table = pa.table({"price": pa.array(prices, pa.decimal128(digits, 2)), "n": range(300)})
    options = {"row_group_size": 100, "write_page_checksum": True}
    pq.write_table(table, path := tmp_path / "a", store_decimal_as_integer=as_integer, **options)
    damage(path, column=1, group=1)
    df = spark.read.parquet(path)
    found = df.where((df.price < Decimal("-1.48")) | (df.price == Decimal("0.5"))).collect()
    assert found == [(Decimal("-1.5"), 0), (Decimal("-1.49"), 1), (Decimal("0.5"), 200)]


LONG = "x" * 100_000


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (lambda: repeated([None, "a", LONG], [20_000, 20_000, 1500]), {}),
        (lambda: in_lists(repeated([LONG], [1500]), empty=20_000), {}),
        (lambda: pa.array([LONG] * 1500), {"column_encoding": "DELTA_BYTE_ARRAY"}),
        (lambda: pa.FixedSizeListArray.from_arrays(pa.repeat(0, 12_000_000), 8000), {}),
        (lambda: in_lists(repeated(["y" * 1000], [100_000]), empty=200_000, length=100), {}),
        (lambda: in_lists(pa.repeat(0, 10_000_000), empty=200_000, length=10_000), {}),
    ],
    ids=["dictionary", "in lists", "shared prefixes", "runs", "late texts", "late numbers"],
)
def test_a_small_file_of_large_values_comes_in_small_batches(spark, tmp_path, values, options):
    def sizes(batches):
        yield from (pa.record_batch({"rows": [b.num_rows], "bytes": [b.nbytes]}) for b in batches)

    table = pa.table({"v": values()})
    pq.write_table(table, tmp_path / "a", store_schema=False, use_dictionary=not options, **options)
    assert (tmp_path / "a").stat().st_size < 500_000
    found = spark.read.parquet(tmp_path / "a").mapInArrow(sizes, "rows long, bytes long").collect()
    assert sum(row.rows for row in found) == table.num_rows
    assert max(row.bytes for row in found) <= 17 << 20


@pytest.mark.parametrize("distinct", [10, 100_000], ids=["in the dictionary", "beyond it"])
def test_one_huge_text_leaves_the_other_batches_large(spark, tmp_path, distinct):
    def text(n):
        return "x" * 8_000_000 if n == 0 else None if n % 7 == 0 else f"{n % distinct:0200}"

    def check(batches):
        for batch in batches:
            yield pa.record_batch(
                {
                    "rows": [batch.num_rows],
                    "right": [
                        all(r["s"] == text(r["n"]) == r["m"][0][1] for r in batch.to_pylist())
                    ],
                    "sum": [sum(batch["n"].to_pylist())],
                }
            )

    texts = pa.array(map(text, numbers := range(100_000)))
    maps = pa.MapArray.from_arrays(range(len(texts) + 1), pa.repeat("k", len(texts)), texts)
    table = pa.table({"n": numbers, "s": texts, "m": maps})
    pq.write_table(table, tmp_path / "a", dictionary_pagesize_limit=9_000_000)
    df = spark.read.parquet(tmp_path / "a")
    rows, right, sums = zip(
        *df.mapInArrow(check, "rows long, right boolean, sum long").collect(), strict=True
    )
    assert (sum(rows), all(right), sum(sums)) == (len(numbers), True, sum(numbers))
    # Small batches are joined on the way to mapInArrow, so those of the file are counted here.
    file = ParquetFile(info := _native.TableFiles([str(tmp_path / "a")], "", "", True).files[0])
    batches = list(file.read(list(file.row_groups(0, info.size)), table.column_names))
    assert len(batches) < 50
    assert max(batch.get_total_buffer_size() for batch in batches) < 40 << 20


def repeated(texts, counts):
    indices = [at for at, count in enumerate(counts) for _ in range(count)]
    known = [None if texts[at] is None else at for at in indices]
    return pa.DictionaryArray.from_arrays(known, [text or "" for text in texts])


def in_lists(items, empty, length=1):
    return pa.ListArray.from_arrays([0] * empty + list(range(0, len(items) + 1, length)), items)


def test_a_bad_file_is_named_with_the_cause(spark, tmp_path):
    pq.write_table(pa.table({"n": [1]}), tmp_path / "1.parquet")
    pq.write_table(pa.table({"n": [1 << 40]}), other := tmp_path / "2.parquet")
    with pytest.raises(JobError, match=r"2.parquet: column 'n' does not fit int: .*1099511627776"):
        spark.read.schema("n int").parquet(tmp_path).collect()
    pq.write_table(pa.table({"n": ["1"]}), other)
    with pytest.raises(
        JobError, match=r"2.parquet: column 'n' does not fit bigint: it holds string"
    ):
        spark.read.parquet(tmp_path).where("n > 5").count()
    with pytest.raises(AnalysisException, match=r"2.parquet: column 'n' has string where"):
        spark.read.parquet(tmp_path, mergeSchema=True)
    other.write_bytes(other.read_bytes()[:-9])
    with pytest.raises(JobError, match=r"2.parquet is damaged, cut off or not Parquet"):
        spark.read.parquet(tmp_path).count()
    with pytest.raises(FatalError, match=r"2.parquet is damaged, cut off or not Parquet"):
        spark.read.parquet(other)


def test_times_that_would_change_are_refused(spark, tmp_path):
    pq.write_table(pa.table({"t": pa.array([1000, 1001], pa.timestamp("ns"))}), tmp_path / "ns")
    with pytest.raises(JobError, match=r"column 't' does not fit timestamp_ntz: .*lose data"):
        spark.read.parquet(tmp_path / "ns").collect()
    table = pa.table({"new": [date(1583, 1, 1)], "old": [[date(1000, 1, 1)]]})
    notes = {"org.apache.spark.version": "2.4.8"}
    pq.write_table(table.replace_schema_metadata(notes), tmp_path / "julian")
    df = spark.read.parquet(tmp_path / "julian")
    assert df.select("new").first() == (date(1583, 1, 1),)
    with pytest.raises(JobError, match="julian: column 'old' has a date before 1582"):
        df.collect()


def test_many_schemas_are_merged_by_name(spark, tmp_path):
    for n in range(20):
        pq.write_table(
            pa.table({f"c{n % 3}": [n], "N" if n % 2 else "n": [n]}), tmp_path / f"{n:02}"
        )
    df = spark.read.option("mergeSchema", "true").parquet(tmp_path)
    assert df.columns == ["c0", "n", "c1", "c2"]
    assert df.where(df.c2.isNotNull()).take(2) == [(None, 2, None, 2), (None, 5, None, 5)]


def test_a_files_struct_fields_go_by_name_and_are_null_where_it_lacks_them(spark, tmp_path):
    pq.write_table(pa.table({"v": [{"c": 3, "A": 1}]}), tmp_path / "a")
    df = spark.read.schema("v struct<a:long,b:long,c:long>").parquet(tmp_path)
    assert df.collect() == [((1, None, 3),)]


def test_an_empty_table_keeps_its_schema(spark, tmp_path):
    df = spark.createDataFrame(spark.sparkContext.emptyRDD(), EVERY_TYPE)
    df.write.parquet(tmp_path / "t")
    back = spark.read.parquet(tmp_path / "t")
    assert (back.schema, back.count(), back.toArrow().num_rows) == (df.schema, 0, 0)
    assert list(back.toPandas().columns) == df.columns


def test_arrows_slices_are_taken_as_they_are(spark):
    def halves(batches):
        for batch in batches:
            assert batch.num_rows <= 4
            yield from (batch.slice(0, 1), batch.slice(1))

    spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 4)
    df = spark.createDataFrame([ROW, [None] * len(ROW), ROW] * 7, EVERY_TYPE)
    twice = df.mapInArrow(halves, df.schema).mapInArrow(halves, df.schema)
    assert twice.collect() == twice.rdd.collect() == df.collect()
    assert spark.createDataFrame(df.toArrow().slice(1), EVERY_TYPE).collect() == df.collect()[1:]


def test_a_result_that_does_not_fit_its_schema_is_an_error(spark):
    def of(*values):
        return lambda batches: [pa.record_batch({"v": values})]

    df = spark.range(1, numPartitions=1)
    assert df.mapInArrow(of(1.0, None), "v int").collect() == [(1,), (None,)]
    for values, schema, cause in [
        ([1.5], "v int", "column 'v' does not fit int"),
        ([1, None], "v int not null", 'column "v" holds a null'),
        ([{"a": 1, "c": 2}], "v struct<a:int,b:int>", "column 'v' .* lacks the field 'b'"),
        ([[{"c": 2}]], "v array<struct<b:int>>", "column 'v' .* lacks the field 'b'"),
        ([1], "v int, w int", "has 1 columns, and the schema 2"),
    ]:
        with pytest.raises(JobError, match=cause):
            df.mapInArrow(of(*values), schema).collect()


def test_bad_files_are_skipped_on_request(spark, tmp_path, capfd):
    (tmp_path / "0.parquet").write_text("not Parquet")
    for number in (1, 2):
        pq.write_table(pa.table({"n": [number]}), tmp_path / f"{number}.parquet")
    reader = spark.read.option("ignoreCorruptFiles", True)
    strict = reader.parquet(tmp_path)
    lenient = reader.option("ignoreMissingFiles", True).parquet(tmp_path)
    (tmp_path / "2.parquet").unlink()
    assert lenient.collect() == [(1,)]
    assert f"skipped a missing file: {tmp_path}/2.parquet" in capfd.readouterr().err
    with pytest.raises(JobError, match="has gone"):
        strict.collect()
