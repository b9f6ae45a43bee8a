"""DataFrames without pyarrow. test_differential.py compares many more cases with PySpark."""

import csv
import json
import random
import time
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from relight import JobError, NotSupportedError, Row
from relight.errors import AnalysisException, ParseException
from relight.sql import SparkSession
from relight.sql.functions import col

SEED = random.randrange(1 << 32)
PIECES = ["a", "é", "日", "😀", " ", ",", ";", '"', "'", "\\", "\n", "\t", "#", "{", "null", "1"]


@pytest.fixture
def rng():
    print("seed", SEED)
    return random.Random(SEED)


def text(rng):
    return "".join(rng.choices(PIECES, k=rng.randint(1, 6)))


def random_rows(rng, count):
    def row(n):
        time = datetime(1900, 1, 1, tzinfo=UTC) + timedelta(milliseconds=rng.randrange(1 << 42))
        number = rng.choice([rng.random(), rng.uniform(-1e30, 1e30), 5e-324])
        values = (
            text(rng),
            number,
            Decimal(rng.randrange(-(10**20), 10**20)) / 1000,
            time.date(),
            time,
        )
        return n, *(None if rng.random() < 0.1 else value for value in values)

    return [row(n) for n in range(count)]


FLAT = "n long, s string, x double, m decimal(20,3), d date, t timestamp"
EXACT = {"multiLine": True, "ignoreLeadingWhiteSpace": False, "ignoreTrailingWhiteSpace": False}


@pytest.mark.parametrize(
    ("form", "options"),
    [
        ("json", {"timeZone": "America/Sao_Paulo", "compression": "zstd"}),
        ("csv", EXACT | {"header": True, "timeZone": "Europe/Amsterdam"}),
        ("csv", EXACT | {"escape": '"', "sep": "|~", "compression": "gzip"}),
    ],
)
def test_what_is_written_reads_back(spark, rng, tmp_path, form, options):
    df = spark.createDataFrame(random_rows(rng, 10_000), FLAT)
    df.write.save(tmp_path / "t", form, **options)
    assert spark.read.load(tmp_path / "t", form, FLAT, **options).collect() == df.collect()


def test_the_files_of_pythons_own_modules_are_read(spark, rng, tmp_path):
    rows = [[text(rng), text(rng)] for _ in range(2000)]
    with open(tmp_path / "a.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)
    found = spark.read.csv(tmp_path / "a.csv", escape='"', multiLine=True).collect()
    assert list(map(list, found)) == rows
    objects = [{"l": row, "o": {"k": row[0]}} for row in rows]
    (tmp_path / "a.json").write_text(json.dumps(objects, indent=1))
    found = spark.read.json(tmp_path / "a.json", multiLine=True).collect()
    assert [row.asDict(True) for row in found] == objects


def test_files_are_cut_and_errors_name_their_line(spark, tmp_path):
    lines = ["id,v"] + [f"{n},{'x' if n == 70_000 else n}" for n in range(80_000)]
    (path := tmp_path / "a.csv").write_text("\r\n".join(lines))
    spark.conf.set("spark.sql.files.maxPartitionBytes", "100k")
    df = spark.read.csv(path, header=True, inferSchema=True)
    assert df.dtypes == [("id", "int"), ("v", "string")]
    assert df.rdd.getNumPartitions() > 5
    assert df.rdd.map(lambda row: row.id).collect() == list(range(80_000))
    typed = spark.read.schema("id int, v int").option("header", True)
    assert typed.csv(path, mode="DROPMALFORMED").select("id").count() == 79_999
    with pytest.raises(JobError, match=r'a.csv:70002: column "v" has "x", which does not fit'):
        typed.csv(path, mode="FAILFAST").count()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a;b\n1,5;2\n", "separated by ';'"),
        ("a\tb\n1\t2\n", "separated by '\\t'"),
        ("Sales 2024\na,b\n1,2\n3,4\n", "a title, 'Sales 2024',"),
        ("Sales 2024,,\n,,\na,b,c\n1,2,3\n", "a title, 'Sales 2024',"),
        ('a,b\n"5"" nails",2\n', "double the quotes"),
        ("a, b\n1, 2\n", "a space after each separator"),
        ("sep=;\na;b\n1;2\n", "Excel's line"),
        ("a,b\ncafé,2\n", "not to be UTF-8"),
        ("a,b\n1,\n2,x;y\n", None),
        ("name\nx\ny\n", None),
    ],
)
def test_a_file_that_sparks_defaults_would_misread_gets_a_warning(
    spark, tmp_path, capsys, content, cause
):
    (tmp_path / "a.csv").write_text(content, "latin-1")
    spark.read.csv(tmp_path / "a.csv", header=True)
    warning = capsys.readouterr().err
    assert cause in warning if cause else warning == ""
    spark.read.csv(tmp_path / "a.csv", "x string", header=True)
    assert capsys.readouterr().err == warning


@pytest.mark.parametrize(
    ("form", "content", "cause"),
    [
        ("csv", "n,day\n1,31.01.2024\n", ':2: column "day" has "31.01.2024", which does not fit'),
        ("csv", 'n,day\n1,\n"1,200",\n', ':3: column "n" has "1,200", which does not fit'),
        ("csv", "n,day\n1\n", ':2: the row has 1 ","-separated fields for 2 columns'),
        ("json", '{"n": 1}\n{"n": "n/a"}\n', ':2: column "n" has "n/a", which does not fit'),
    ],
)
def test_a_value_that_becomes_null_gets_a_warning_unless_the_mode_was_chosen(
    spark, tmp_path, capfd, form, content, cause
):
    (tmp_path / "a").write_text(content)
    reader = spark.read.format(form).schema("n int, day date").option("header", True)
    rows = reader.load(tmp_path / "a").collect()
    assert f"{tmp_path}/a{cause}" in capfd.readouterr().err
    assert reader.option("mode", "PERMISSIVE").load(tmp_path / "a").collect() == rows
    assert capfd.readouterr().err == ""


def test_moved_columns_and_stray_lines_get_a_warning(spark, tmp_path, capsys):
    (tmp_path / "a.csv").write_text("to,from\nOslo,Rome\n")
    spark.read.csv(tmp_path / "a.csv", "`from` string, `to` string", header=True)
    assert "has the header ['to', 'from']; as in Spark, columns go by" in capsys.readouterr().err
    (tmp_path / "a.json").write_text('// exported today\n{"a": 1}\n')
    spark.read.json(tmp_path / "a.json")
    assert "has malformed records, which are in the column _corrupt" in capsys.readouterr().err


def test_records_that_span_lines_get_a_warning(spark, tmp_path, capsys):
    (tmp_path / "a.csv").write_text('1,"two\nlines"\n')
    (tmp_path / "a.json").write_text('{\n"a": 1\n}\n')
    for form in ("csv", "json"):
        assert spark.read.load(tmp_path / f"a.{form}", form).count() > 1
        assert "set multiLine=True" in capsys.readouterr().err


def test_a_lone_null_is_not_lost_in_csv(spark, tmp_path):
    spark.createDataFrame([(1,), (None,)], "a int").write.csv(tmp_path / "t")
    assert spark.read.csv(tmp_path / "t", "a int").collect() == [(1,), (None,)]


def test_a_filter_skips_folders(spark, tmp_path):
    rows = [(n, date(2024, 1, 1 + n % 3), "a/b" if n % 2 else None) for n in range(12)]
    spark.createDataFrame(rows, ["n", "day", "k"]).write.partitionBy("day", "k").json(
        tmp_path / "t"
    )
    df = spark.read.json(tmp_path / "t")
    for file in (tmp_path / "t").glob("day=2024-01-01/*/part*"):
        file.unlink()
    kept = df.where(df.day > "2024-01-01").where("k = 'a/b' and n > 1").select("n")
    assert sorted(kept.collect()) == [(5,), (7,), (11,)]
    with pytest.raises(JobError, match="day=2024-01-01"):
        df.count()


def test_many_folders_need_little_memory(cramped, tmp_path):
    spark = SparkSession(cramped)
    rows = cramped.range(150_000, numSlices=1).map(lambda n: (n % 300, f"{n:01000}"))
    rows.toDF("k int, v string").write.partitionBy("k").text(tmp_path / "t", compression="zstd")
    assert len(list((tmp_path / "t").glob("k=*/part-*.txt.zst"))) == 300
    found = spark.read.text(tmp_path / "t").where("k = 7").rdd.map(lambda row: int(row.value))
    assert found.collect() == list(range(7, 150_000, 300))


def test_a_failed_write_leaves_the_table_as_it_was(spark, tmp_path):
    spark.range(3).write.json(path := tmp_path / "t")
    bad = spark.sparkContext.parallelize([(1,), ("x",)], 2).toDF()
    for mode in ("append", "overwrite"):
        with pytest.raises(JobError, match="column \"_1\" cannot take 'x'"):
            bad.write.json(path, mode)
    with pytest.raises(AnalysisException, match="already exists"):
        bad.write.json(path)
    assert spark.read.json(path).collect() == [(0,), (1,), (2,)]


def test_arranging_keeps_the_rows(spark, rng):
    df = spark.createDataFrame(random_rows(rng, 1003), FLAT)
    spread = df.repartition(7)
    sizes = spread.rdd.glom().map(len).collect()
    assert len(sizes) == 7 and max(sizes) - min(sizes) <= 2
    assert sorted(spread.coalesce(2).collect()) == df.collect()
    keyed = spark.createDataFrame([(n, n % 5) for n in range(50)], ["n", "k"]).select("k", "n")
    keys = keyed.repartition(3, "k").rdd.glom().flatMap(lambda rows: {row.k for row in rows})
    assert sorted(keys.collect()) == [0, 1, 2, 3, 4]


def test_a_cached_table_is_read_once(spark, tmp_path):
    (path := tmp_path / "a.json").write_text('{"a":1,"b":[{"c":"x"},null]}\n{"a":2}\n')
    df = spark.read.json(path).cache()
    assert df.count() == 2
    path.unlink()
    assert df.where("a = 1").select("b").rdd.collect() == [([Row(c="x"), None],)]
    with pytest.raises(JobError, match=r"a\.json"):
        df.unpersist().count()


def test_timestamps_are_in_the_local_time_of_the_process(spark, monkeypatch):
    # Clocks in Oslo showed 02:30 twice on that day.
    instants = [(datetime(2024, 10, 27, hour, 30, tzinfo=UTC),) for hour in (0, 1)]
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Europe/Oslo")
        time.tzset()
        rows = spark.createDataFrame(instants, ["t"]).collect()
        again = spark.createDataFrame(rows).where(col("t") > rows[0].t).count()
    time.tzset()
    assert [(row.t.hour, row.t.fold) for row in rows] == [(2, 0), (2, 1)]
    assert again == 1


def test_text_is_parsed_only_in_rows_that_are_still_in_question(spark):
    df = spark.createDataFrame([("n/a",), (" 7",), ("3",)], ["v"])
    assert df.where(df.v != "n/a").where(df.v > 5).collect() == [(" 7",)]


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda s: s.read.csv("/no/such/file"), AnalysisException, "/no/such/file"),
        (lambda s: s.read.schema("a integer b"), ParseException, "found 'b'"),
        (lambda s: s.read.schema("a variant"), ParseException, "found 'variant'"),
        (lambda s: s.read.csv(__file__, header="yes"), ValueError, "header cannot be 'yes'"),
        (lambda s: s.read.csv(__file__, dateFormat="YYYY"), ValueError, "has YYYY"),
        (lambda s: s.read.csv(__file__, encoding="utf-16"), NotSupportedError, "iconv"),
        (lambda s: s.read.text(__file__, modifiedAfter="x"), NotSupportedError, "modifiedAfter"),
        (lambda s: s.read.format("delta").load("x"), NotSupportedError, "'delta'"),
        (lambda s: s.range(1).select("di"), AnalysisException, r"'di' among \['id'\]"),
        (lambda s: s.range(1).where("id + 1 > 2"), NotSupportedError, "found '\\+'"),
        (lambda s: s.range(1).where(col("id") > col("id")), NotSupportedError, "with another"),
        (lambda s: s.range(1).withColumn, NotSupportedError, r"withColumn.*\.rdd.*mapInArrow"),
        (lambda s: s.range(1).write.partitionBy("id").csv("x"), AnalysisException, "no column"),
        (lambda s: s.conf.set("spark.sql.session.timeZone", "Oslo"), ValueError, "'Oslo'"),
        (lambda s: s.conf.set("spark.sql.timestampType", "TIMESTAMP_NTZ"), ValueError, "refused"),
        (lambda s: s._jsc.hadoopConfiguration().set("novelty", "1"), ValueError, "refused"),
    ],
)
def test_what_cannot_be_done_says_why(spark, use, error, message):
    with pytest.raises(error, match=message):
        use(spark)


def test_the_lines_with_which_scripts_begin(cluster, script, tmp_path):
    (tmp_path / "in").write_text("a;b")
    program = script("""
        import sys
        from pyspark import SparkContext, SQLContext
        from pyspark.sql import HiveContext, Row, SparkSession
        from pyspark.sql.functions import *
        from pyspark.sql.types import *
        from pyspark.sql.utils import AnalysisException

        sc = SparkContext(appName="old style")
        sqlContext = SQLContext(sc)
        sqlContext.setConf("spark.sql.shuffle.partitions", "5")
        builder = SparkSession.builder.config("spark.sql.caseSensitive", True)
        spark = builder.enableHiveSupport().getOrCreate()
        spark.conf.set("spark.sql.adaptive.enabled", True)
        hadoop = sc._jsc.hadoopConfiguration()
        hadoop.set("fs.s3a.impl", "org.apache.hadoop.fs.s3a.S3AFileSystem")
        hadoop.set("textinputformat.record.delimiter", ";")
        log4j = spark._jvm.org.apache.log4j
        log4j.LogManager.getLogger("org").setLevel(log4j.Level.ERROR)
        log4j.LogManager.getRootLogger().setLevel(log4j.Level.WARN)
        logger = log4j.LogManager.getLogger("mine")
        logger.info("unseen")
        logger.warn("seen")

        rows = sc.textFile(sys.argv[1]).map(lambda text: Row(v=text, V=1))
        df = HiveContext(sc).createDataFrame(rows).where(col("v") > "a")
        print(df.collect(), spark.conf.get("spark.sql.shuffle.partitions"))
    """)
    ended = cluster.run("relight", "submit", program, tmp_path / "in")
    assert (ended.stdout, ended.stderr) == ("[Row(v='b', V=1)] 5\n", "WARN mine: seen\n")


def test_corrupt_files_are_skipped_on_request(spark, tmp_path):
    spark.createDataFrame([(1,)], "n int").write.csv(tmp_path / "t", compression="bzip2")
    (tmp_path / "t/a.csv.gz").write_text("junk")
    spark.conf.set("spark.sql.files.ignoreCorruptFiles", True)
    assert spark.read.csv(tmp_path / "t", inferSchema=True).collect() == [(1,)]
    with pytest.raises(JobError, match="cannot decompress"):
        spark.read.option("ignoreCorruptFiles", False).text(tmp_path / "t").collect()


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("s <= DATE '2024-01-31'", [1]),
        ("s >= TIMESTAMP '2024-01-31 10:00:00'", [2]),
        ("d < TIMESTAMP '2024-01-31 10:00:00'", [1]),
    ],
)
def test_a_typed_constant_decides_how_a_column_is_compared(spark, condition, kept):
    rows = [(1, "2024-01-31T09:00:00", date(2024, 1, 31)), (2, "2024-02-01", date(2024, 2, 1))]
    table = spark.createDataFrame(rows, "n int, s string, d date")
    assert [row.n for row in table.where(condition).collect()] == kept


@pytest.mark.parametrize("key", ["pair", "items"])
def test_equal_nested_keys_meet(spark, key):
    rows = [((n % 7, "a"), [n % 7] * (n % 7)) for n in range(200)]
    table = spark.createDataFrame(rows, "pair struct<n:int,s:string>, items array<int>")
    parts = table.repartition(5, key).rdd.map(lambda row: row.pair.n).glom().collect()
    assert sorted(n for part in parts for n in set(part)) == list(range(7))
    assert sum(map(bool, parts)) > 1


@pytest.mark.parametrize("name", ["fs.s3a.secret.key", "parquet.encryption.column.keys"])
def test_options_for_hadoop_are_refused(spark, name):
    with pytest.raises(NotSupportedError, match=name) as raised:
        spark.read.option(name, "hush")
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize("like_arrow", ["true", "false"])
def test_pandas_reads_the_same_through_arrow_as_by_rows(spark, like_arrow):
    pd = pytest.importorskip("pandas")
    spark.conf.set("spark.sql.execution.arrow.pyspark.enabled", like_arrow)
    columns = {"small": pd.Series([1, -2, 3], dtype="int8"), 7: [True, False, True]}
    columns |= {"real": pd.Series([0.5, None, 2], dtype="float32"), "text": ["é", None, ""]}
    columns |= {"object": pd.Series(["a", float("nan"), None], dtype=object)}
    plain = spark.createDataFrame(pd.DataFrame(columns))
    by_rows = spark.createDataFrame(pd.DataFrame(columns | {"list": [[1]] * 3})).drop("list")
    assert plain.schema == by_rows.schema
    assert repr(plain.collect()) == repr(by_rows.collect())
