"""C++ against the files that pyarrow and DuckDB write and read. scripts/test-parquet runs it."""

import itertools
import json
import os
import random
import re
import shutil
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from subprocess import PIPE

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import BIN, BUILD, ROOT, Cluster, descendants, finish, need, run

SALE = ["shop", "cents"]
CODECS = ["none", "snappy", "gzip", "zstd", "lz4", "brotli"]
MODES = ["error", "ignore", "overwrite", "append", "overwrite_partitions"]
ITEM = pa.struct([("sku", pa.string()), ("count", pa.int64())])
NESTED = ["id", "best{sku,count}", "items{sku,count}", "words", "scores", "point"]
SCALARS = pa.table(
    {
        "flag": [True, False, None],
        "tiny": pa.array([-128, 127, None], pa.int8()),
        "huge": pa.array([2**64 - 1, 0, None], pa.uint64()),
        "ratio": pa.array([0.5, float("inf"), None], pa.float32()),
        "price": pa.array([Decimal("-0.05"), Decimal("9999999.99"), None], pa.decimal128(9, 2)),
        "wide": pa.array([Decimal(-(10**27)), Decimal("1e-10"), None], pa.decimal128(38, 10)),
        "day": [date(1, 1, 1), date(2024, 2, 29), None],
        "time": [
            datetime(1969, 12, 31, 23, 59, 59, 5, UTC),
            datetime(9999, 1, 1, tzinfo=UTC),
            None,
        ],
        "clock": [datetime(1500, 1, 2, 3), datetime(2024, 1, 1), None],
        "note": ["é\n", "", None],
    }
)


class Job:
    def __init__(self, process, folder, cluster=None):
        self.cluster = cluster
        self.process = process
        self.outputs = (folder / f"out-{number}" for number in itertools.count())

    def ask(self, kind, source, columns, to=None, **more):
        """Returns where it wrote, and the error or None."""
        to = to or next(self.outputs)
        request = {"type": kind, "from": str(source), "columns": columns, "to": str(to), **more}
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return to, json.loads(self.process.stdout.readline())

    def copy(self, *request, **more):
        to, error = self.ask(*request, **more)
        assert error is None
        return to

    def rows(self, *request, **more):
        return rows_of(self.copy(*request, **more))

    def error(self, *request, **more):
        return self.ask(*request, **more)[1]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """On a cluster whose workers have little memory."""
    folder = tmp_path_factory.mktemp("parquet")
    cluster = Cluster(folder / "cluster", slot_memory="8MiB")
    process = cluster.start("parquet-job", stdin=PIPE)
    try:
        yield Job(process, folder, cluster)
        finish(process)
    finally:
        cluster.down()


@pytest.fixture
def write(tmp_path):
    def write_table(table, name="in.parquet", **options):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(table), tmp_path / name, **options)
        return tmp_path / name

    return write_table


def rows_of(path):
    files = sorted(path.glob("*.parquet")) if path.is_dir() else [path]
    return [tuple(row.values()) for file in files for row in pq.read_table(file).to_pylist()]


def query(sql, folder):
    source = f"read_parquet('{folder}/**/*.parquet', hive_types_autocast = false)"
    return duckdb.sql(sql.replace("TABLE", source)).fetchall()


@pytest.mark.parametrize("codec", CODECS)
def test_scalars_in_every_codec(job, write, codec):
    source = write(SCALARS, compression=codec)
    out = job.copy("scalars", source, SCALARS.column_names, codec=CODECS.index(codec))
    assert pq.read_table(out).equals(SCALARS)
    [(used,)] = duckdb.sql(
        f"select distinct compression from parquet_metadata('{out}/p*')"
    ).fetchall()
    assert used == {"none": "UNCOMPRESSED", "lz4": "LZ4_RAW"}.get(codec, codec.upper())
    assert query("select min(price), max(huge), max(day) from TABLE", out) == [
        (Decimal("-0.05"), 2**64 - 1, date(2024, 2, 29))
    ]


@pytest.mark.parametrize(
    "options", [{"use_deprecated_int96_timestamps": True}, {"store_decimal_as_integer": True}]
)
def test_values_are_spelled_as_in_spark(job, write, options):
    out = job.copy("scalars", write(SCALARS, **options), SCALARS.column_names, as_text=True)
    assert (
        (out / "part-00000")
        .read_text()
        .startswith(
            f"(true,-128,{2**64 - 1},0.5,-0.05,-{10**27}.0000000000,0001-01-01,"
            "1969-12-31 23:59:59.000005,1500-01-02 03:00:00,é\n)\n"
        )
    )


def test_csv_becomes_parquet(job, tmp_path):
    (tmp_path / "in.csv").write_text(
        ",".join(SCALARS.column_names) + "\n,,,,1.5,,2024-02-29,,2024-01-01 10:00:00.5,x\n"
    )
    [row] = job.rows("scalars", tmp_path / "in.csv", SCALARS.column_names)
    assert row[4::2] == (Decimal("1.50"), date(2024, 2, 29), datetime(2024, 1, 1, 10, 0, 0, 500000))


def nested_table(seed, rows):
    pick = random.Random(seed)

    def maybe(make):
        return None if pick.random() < 0.2 else make()

    def some(make):
        size = 5000 if pick.random() < 0.0005 else pick.randrange(4)
        return maybe(lambda: [maybe(make) for _ in range(size)])

    def word():
        return "w" * pick.randrange(3) + str(pick.randrange(10**6))

    def item():
        return {"sku": maybe(word), "count": maybe(lambda: pick.randrange(99))}

    def scores():
        return [(key, some(lambda: pick.randrange(9))) for key in "abc"[: pick.randrange(4)]]

    def column(make, kind):
        return pa.array([make() for _ in range(rows)], kind)

    return pa.table(
        {
            "id": range(rows),
            "best": column(lambda: maybe(item), ITEM),
            "items": column(lambda: some(item), pa.list_(ITEM)),
            "words": column(lambda: some(lambda: some(word)), pa.list_(pa.list_(pa.string()))),
            "scores": column(lambda: maybe(scores), pa.map_(pa.string(), pa.list_(pa.int64()))),
            "point": column(lambda: [1.5, pick.randrange(9)], pa.list_(pa.float32())),
        }
    )


@pytest.mark.parametrize("seed", range(4))
def test_nested_columns_across_pages_and_row_groups(job, write, seed):
    options = {"use_dictionary": seed % 2 == 0, "data_page_version": f"{1 + seed // 2}.0"}
    source = write(nested_table(seed, 9000), row_group_size=4000, data_page_size=3000, **options)
    assert job.rows("nested", source, NESTED, partitions=5) == rows_of(source)


def test_duckdb_reads_and_writes_nested_columns(job, write, tmp_path):
    source = write(nested_table(9, 500), "in/a.parquet")
    duckdb.read_parquet(str(source)).write_parquet(str(tmp_path / "duck.parquet"))
    plain = [name.partition("{")[0] for name in NESTED]
    out = job.copy("nested", tmp_path / "duck.parquet", plain, saved_columns=NESTED)
    assert query("from TABLE", out) == query("from TABLE", source.parent)
    expected = [(row[1] or {}).get("count") for row in rows_of(source)]
    assert job.rows("long", source, ["BEST.count"]) == [(count,) for count in expected]


def test_files_are_matched_by_name_and_converted_exactly(job, write, tmp_path):
    write({"shop": ["a"], "cents": pa.array([1], pa.int16())}, "t/1.parquet")
    write({"x": [0], "CENTS": [Decimal("2.0")], "shop": pa.array(["b"]).dictionary_encode()}, "t/2")
    assert job.rows("sale", tmp_path / "t", SALE) == [("a", 1), ("b", 2)]
    write({"cents": [3]}, "t/3.parquet")
    write({"shop": [None], "cents": [4]}, "t/4.parquet")
    assert 't/3.parquet: it has no column "shop"' in job.error("sale", tmp_path / "t", SALE)
    assert job.rows("item", tmp_path / "t", SALE, merge_schema=True)[2:] == [(None, 3), (None, 4)]
    error = job.error("item", tmp_path / "t", ["shops", "cents"], merge_schema=True)
    assert 'no file has a column "shops"' in error


def test_a_struct_whose_fields_move_is_not_misread(job, write, tmp_path):
    table = nested_table(1, 50)
    write(table, "t/1.parquet")
    turned = pa.struct([ITEM[1], ("more", pa.bool_()), ITEM[0]])
    write(table.set_column(1, "best", pa.array(table["best"].to_pylist(), turned)), "t/2.parquet")
    rows = job.rows("nested", tmp_path / "t", ["id", "best", *NESTED[2:]], saved_columns=NESTED)
    assert rows == 2 * rows_of(tmp_path / "t/1.parquet")


def test_the_dates_of_spark_2_keep_their_names(job, write):
    days = pa.array([-719164, -141428, -141427], pa.date32())
    table = pa.table(
        {"day": days, "clock": [datetime(1500, 1, 2)] * 3},
        metadata={"org.apache.spark.version": "2.4.8"},
    )
    found = [row[0].date() for row in job.rows("time", write(table), ["day"])]
    assert found == [date(1, 1, 1), date(1582, 10, 4), date(1582, 10, 15)]
    assert job.rows("time", write(table), ["clock"])[0][0].date() == date(1500, 1, 2)


@pytest.mark.parametrize(
    ("kind", "values", "cause"),
    [
        ("long", ["1"], "holds text, but its field is an integer of 64 bits"),
        ("long", [1.0], "holds a double, but"),
        ("long", pa.array([2**63], pa.uint64()), f"holds {2**63} as"),
        ("long", [Decimal("1.5")], "holds 1.5 as"),
        ("long", [[1]], "holds a list, but"),
        ("double", [2**53 + 1], f"holds {2**53 + 1} as"),
        ("time", pa.array([1], pa.timestamp("ns")), "holds 1 as a timestamp"),
        ("text", [date(2024, 1, 1)], "holds a date"),
    ],
)
def test_a_value_that_does_not_fit(job, write, kind, values, cause):
    source = write({"x": values})
    assert f'{source}: column "x" {cause}' in job.error(kind, source, ["x"])


def test_null_needs_an_optional_or_a_filter(job, write):
    source = write({"shop": ["a", None], "cents": [1, 2]})
    assert f'{source}: column "shop" is null' in job.error("sale", source, SALE)
    assert job.rows("sale", source, SALE, where=["not", ["null", "shop"]]) == [("a", 1)]
    assert job.rows("sale", source, SALE, where=["not null", "shop"]) == [("a", 1)]


def damage_last_row_group(path, column):
    chunk = (
        (metadata := pq.read_metadata(path)).row_group(metadata.num_row_groups - 1).column(column)
    )
    content = bytearray(path.read_bytes())
    content[(chunk.dictionary_page_offset or chunk.data_page_offset) + 60] ^= 0xFF
    path.write_bytes(content)


def test_damage_is_named_and_what_is_not_wanted_is_not_read(job, write, tmp_path):
    table = {"shop": ["a"] * 200, "cents": range(200)}
    source = write(table, "t/day=1/f", row_group_size=100, write_page_checksum=True)
    damage_last_row_group(source, 1)
    assert f'{source}: cannot read column "cents": ' in job.error("sale", source, SALE)
    assert len(job.rows("text", source, ["shop"])) == 200
    (cut := tmp_path / "t/day=2").mkdir()
    (cut / "f").write_bytes(source.read_bytes()[:-20])
    assert f"cannot read {cut}/f as Parquet" in job.error("text", tmp_path / "t", ["shop"])
    where = ["and", ["<", "day", 2], ["<", "cents", 50]]
    assert len(job.rows("sale", tmp_path / "t", SALE, where=where)) == 50


def test_a_corrupt_file_is_skipped_on_request(job, write, tmp_path):
    write({"shop": ["a"], "cents": [1]}, "t/2")
    (tmp_path / "t/1").write_text("not Parquet")
    request = {"type": "sale", "from": f"{tmp_path}/t", "columns": SALE, "to": f"{tmp_path}/out"}
    conf = "--conf=spark.sql.files.ignoreCorruptFiles=true"
    process = job.cluster.start("relight", "submit", conf, BIN / "parquet-job", stdin=PIPE)
    answer, warnings = process.communicate(json.dumps(request))
    assert (answer, rows_of(tmp_path / "out")) == ("null\n", [("a", 1)])
    assert f"skipped the rest of a corrupt file: cannot read {tmp_path}/t/1" in warnings


CONSTANTS = {
    "id": [-1, 150, 299.5, 300, "450"],
    "real": [0, 0.25, 2, "NaN"],
    "word": ["", "b", "é"],
    "price": [1, 1.25, "2.005"],
    "day": ["2024-01-02", "2024-01-04"],
    "time": ["2024-01-01 00:00:02", "2024-01-01 00:00:03.5"],
    "flag": [True, False],
    "part": [1, 2],
}


def random_condition(pick, depth):
    """As the program's tree, and as SQL."""
    op = pick.choice(["<", "<=", "=", "!=", ">", ">=", "in", "null"] + ["and", "or", "not"] * depth)
    if op in ("and", "or", "not"):
        (a, a_sql), (b, b_sql) = (
            random_condition(pick, depth - 1),
            random_condition(pick, depth - 1),
        )
        return (
            ([op, a], f"not ({a_sql})")
            if op == "not"
            else ([op, a, b], f"({a_sql}) {op} ({b_sql})")
        )
    name = pick.choice(list(CONSTANTS))
    values = pick.sample(CONSTANTS[name], 2 if op == "in" else 1)
    sql = ", ".join("2.005" if value == "2.005" else repr(value) for value in values)
    return [op, name, *values], f"{name} is null" if op == "null" else f"{name} {op} ({sql})"


def test_conditions_agree_with_duckdb(job, write, tmp_path):
    pick = random.Random(5)

    def column(values, kind=None):
        runs = [pick.sample([*values, None], 2) for _ in range(8)]
        return pa.array([pick.choice(runs[row // 25]) for row in range(200)], kind)

    parts = []
    for number, part in enumerate([1, 2, None]):
        table = {
            "id": range(200 * number, 200 * number + 200),
            "real": column([-0.0, 0.25, 3.0, float("nan")]),
            "word": column(["", "a", "b", "z", "é"]),
            "price": column([Decimal(text) for text in ("1", "1.25", "2.01")], pa.decimal128(5, 2)),
            "day": column([date(2024, 1, day) for day in range(1, 6)]),
            "time": column([datetime(2024, 1, 1, 0, 0, s) for s in range(5)], pa.timestamp("ns")),
            "flag": column([True, False]),
        }
        write(table, f"t/part={part or '__HIVE_DEFAULT_PARTITION__'}/f", row_group_size=25)
        parts.append(pa.table(table | {"part": pa.array([part] * 200, pa.int32())}))
    database = duckdb.connect()
    database.from_arrow(pa.concat_tables(parts)).create("whole")
    database.execute("pragma disable_optimizer")
    for _ in range(150):
        where, sql = random_condition(pick, 2)
        expected = database.sql(f"select id from whole where {sql} order by id").fetchall()
        assert job.rows("long", tmp_path / "t", ["id"], where=where) == expected, sql
    error = job.error("long", tmp_path / "t", ["id"], where=["=", "word", 1])
    assert 'column "word" holds text, which does not compare with 1' in error


def test_partition_folders_and_modes(job, write, tmp_path):
    out = tmp_path / "out"

    def save(mode, shops, cents):
        source = write({"shop": shops, "cents": cents})
        job.copy("item", source, SALE, out, partition_by=["shop"], mode=MODES.index(mode))
        return sorted(job.rows("item", out, SALE), key=lambda row: row[1])

    first = [("007", 1), ("a/b é", 2), (None, 3)]
    assert save("error", *zip(*first, strict=True)) == first
    assert set(pq.read_table(out)["shop"].to_pylist()) == {"007", "a/b é", None}
    assert save("ignore", ["x"], [4]) == first
    assert save("append", ["007"], [5]) == [*first, ("007", 5)]
    assert save("overwrite_partitions", ["007"], [6]) == [*first[1:], ("007", 6)]
    assert query("select shop from TABLE where cents = 2", out) == [("a/b é",)]
    assert save("overwrite", ["007"], [7]) == [("007", 7)]


def test_every_type_can_name_a_folder(job, write):
    names = SCALARS.column_names
    out = job.copy("scalars", write(SCALARS), names, partition_by=names[:-1])
    assert (out / "flag=false/tiny=127/huge=0/ratio=Infinity/price=9999999.99").is_dir()
    assert sorted(job.rows("scalars", out, names), key=repr) == sorted(
        rows_of(write(SCALARS)), key=repr
    )


def test_many_folders_and_more_rows_than_memory(job, write):
    rows = range(160_000)
    table = {"shop": [f"{row:01000}" for row in rows], "cents": [row % 1500 for row in rows]}
    out = job.copy("sale", write(table, compression="zstd"), SALE, partition_by=["cents"])
    check = (
        "select count(*), count(distinct cents), bool_and(shop::int % 1500 = cents::int) from TABLE"
    )
    assert query(check, out) == [(160_000, 1500, True)]


@pytest.mark.parametrize("shops", [3, 5000])
def test_keys_from_dictionaries_are_summed_like_any_others(job, write, shops):
    """Each row group has a dictionary in another order. Many shops overflow the worker's table."""
    pick = random.Random(shops)
    sales = [
        (pick.choice(["", "a", f"shop {pick.randrange(shops) + row // 5000 * shops}"]), row % 1000)
        for row in range(400_000)
    ]
    expected = Counter()
    for shop, cents in sales:
        expected["elsewhere" if cents == 999 else shop if cents % 2 else shop[:2]] += cents
    table = dict(zip(SALE, zip(*sales, strict=True), strict=True))
    source = write(table, row_group_size=9000, dictionary_pagesize_limit=30_000)
    assert sorted(job.rows("sums", source, SALE)) == sorted(expected.items())


def test_long_texts_that_share_their_prefixes_take_bounded_memory(job, write):
    shops = pa.chunked_array([pa.array(["x" * 250_000] * 64)] * 32)
    encoding = {"use_dictionary": False, "column_encoding": {"shop": "DELTA_BYTE_ARRAY"}}
    source = write({"shop": shops, "cents": [2] * 2048}, **encoding)
    assert job.rows("sums", source, SALE) == [("xx", 4096)]
    workers = [pid for executor in job.cluster.pids("executor") for pid in descendants(executor)]
    states = "".join(Path(f"/proc/{pid}/status").read_text() for pid in workers)
    assert max(map(int, re.findall(r"VmHWM:\s*(\d+) kB", states))) < 400_000


def test_bytes_are_written_only_as_binary(job, write):
    source = write({"x": [b"\xff"]})
    assert 'column "x": its text is not UTF-8' in job.error("text", source, ["x"])
    assert job.rows("text", source, ["x"], binary=["x"]) == [(b"\xff",)]


def test_a_table_without_rows_keeps_its_schema(job, write):
    out = job.copy("sale", write({"shop": ["a"], "cents": [1]}), SALE, where=["<", "cents", 0])
    assert pq.read_table(out).column_names == SALE
    assert job.rows("sale", out, SALE) == []


def test_workers_load_the_arrow_that_the_program_sent(job, write):
    job.copy("long", write({"x": [1]}), ["x"])
    workers = [pid for executor in job.cluster.pids("executor") for pid in descendants(executor)]
    maps = "".join(Path(f"/proc/{pid}/maps").read_text() for pid in workers)
    assert "libarrow" in maps
    assert os.environ["RELIGHT_ARROW"] not in maps


def test_an_outside_project_compiles_the_library(tmp_path):
    cmake = need("cmake")
    run(cmake, "--install", BUILD, "--prefix", prefix := tmp_path / "the prefix")
    page = (ROOT / "docs/cpp-parquet.md").read_text()
    code, lists = (re.search(f"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("cpp", "cmake"))
    (tmp_path / "sales.cpp").write_text(code)
    start = "cmake_minimum_required(VERSION 3.25)\nproject(sales CXX)\n"
    (tmp_path / "CMakeLists.txt").write_text(start + lists)
    run(cmake, "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run(cmake, "--build", tmp_path / "build", timeout=900)
    assert run(tmp_path / "build/sales", cwd=tmp_path).stdout == "Oslo 1250\n"


def test_only_programs_that_use_parquet_load_arrow():
    assert "libarrow" in run(shutil.which("ldd"), BIN / "parquet-job").stdout
    for program in ("relight", "relight-executor", "relight-example-wordcount"):
        assert "libarrow" not in run(shutil.which("ldd"), BIN / program).stdout
